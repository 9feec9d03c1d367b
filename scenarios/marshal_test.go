package scenarios

import (
	"flag"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
)

const canonicalScenario = `format: 1
name: crash-after-commit
description: The app dies after its commit, and the relay's link is slow.
strategies: [half-message, kafka-sync/consume]
workload: {operations: 4, messages: 2, rollback: [3], instances: {app: 2}}
faults:
  - {do: kill, after: db.commit, operation: 2}
  - {do: slow, process: relay, before: broker.send, for: 1m}
  - {do: kill-server, at: 0s, to: db, for: 1.5s}
contract: {order: per-key}
timers: stock
expect:
  kafka-sync/consume: [lost, applied-twice]
`

func TestMarshalWritesCanonicalYAML(t *testing.T) {
	if got := string(parseOne(t, canonicalScenario).Marshal()); got != canonicalScenario {
		t.Errorf("got\n%s\nexpected\n%s", got, canonicalScenario)
	}
}

func TestMarshalRoundTrips(t *testing.T) {
	seedProperties(t)
	rapid.Check(t, func(t *rapid.T) {
		expected := drawAnyScenario(t)
		if err := expected.Validate(); err != nil {
			t.Fatal(err)
		}
		if got := parseOne(t, string(expected.Marshal())); !reflect.DeepEqual(got, expected) {
			t.Fatalf("%s\ngot  %#v\nexpected %#v", expected.Marshal(), got, expected)
		}
	})
}

// seedProperties makes rapid deterministic, unless -rapid.seed is given.
func seedProperties(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		if err := seed.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
}

// drawAnyScenario generates every valid structure, realistic or not, including names that need quoting.
func drawAnyScenario(t *rapid.T) Scenario {
	text := rapid.OneOf(rapid.StringN(1, 12, -1), rapid.StringMatching(`[a-z][a-z .,:#'"\\{}\[\]\n\t-]{0,12}`),
		rapid.SampledFrom([]string{"null", "true", "~", "007", "1e3", "<<", "---", "a - b"}))
	name := rapid.Map(text, strings.ToLower)
	s := Scenario{
		Name: text.Draw(t, "name"), Description: drawOrZero(t, text),
		Database: rapid.SampledFrom([]models.Database{models.Postgres, models.MySQL}).Draw(t, "database"),
		Seed:     rapid.Uint64().Draw(t, "seed"), Racy: rapid.Bool().Draw(t, "racy"),
		Contract: models.Contract{Delivery: drawOrZero(t, rapid.Just(models.ExactlyOnce)), Order: drawOrZero(t, rapid.Just(models.PerKey))},
	}
	s.Service = drawOrZero(t, text)
	if s.Service == "" {
		s.Strategies = drawOrZero(t, rapid.SliceOfNDistinct(name, 1, 3, rapid.ID))
		s.World = models.World(rapid.IntRange(0, 2).Draw(t, "world"))
	}
	operations := rapid.IntRange(2, limits.Operations).Draw(t, "operations")
	s.Workload = Workload{
		Operations: operations, Keys: drawOrZero(t, rapid.IntRange(1, limits.Keys)), Clients: drawOrZero(t, rapid.IntRange(1, limits.Clients)),
		Messages:  drawOrZero(t, rapid.SliceOfN(rapid.IntRange(1, limits.Messages), 1, 3)),
		Rollback:  drawOrZero(t, rapid.SliceOfN(rapid.IntRange(1, operations), 1, 3)),
		Instances: drawOrZero(t, rapid.MapOfN(name, rapid.IntRange(1, limits.Instances), 1, 3)),
		Eager:     rapid.Bool().Draw(t, "eager"), Rate: drawOrZero(t, rapid.IntRange(1, limits.Rate)),
		Requests: drawOrZero(t, rapid.SliceOfN(name, 1, 3)),
	}
	for range rapid.IntRange(0, 4).Draw(t, "faults") {
		s.Faults = append(s.Faults, drawAnyFault(t, name, operations))
	}
	timer := func() faults.Duration { return faults.Duration(drawOrZero(t, anyDuration)) }
	s.Timers = drawOrZero(t, rapid.Just(models.StockTimers()))
	if s.Timers.Poll == 0 {
		s.Timers = models.Timers{Poll: timer(), Send: timer(), Lease: timer(), Transaction: timer(), Check: timer(), Deadline: timer()}
		s.Timers.Checks = drawOrZero(t, rapid.IntRange(1, limits.Checks))
	}
	kinds := func(allowed models.Kinds) map[string]models.Kinds {
		set := rapid.Map(rapid.Uint16(), func(bits uint16) models.Kinds { return models.Kinds(bits) & allowed })
		return drawOrZero(t, rapid.MapOfN(name, set, 1, 3))
	}
	may := models.KindsOf(models.Early, models.Stalled)
	s.Expect, s.May = kinds(s.Contract.Forbids()&^may), kinds(may)
	return s
}

var anyDuration = rapid.Custom(func(t *rapid.T) time.Duration {
	unit := rapid.SampledFrom([]time.Duration{1, time.Millisecond, time.Minute, time.Hour}).Draw(t, "unit")
	return unit * time.Duration(rapid.Int64Range(1, int64(limits.Duration/unit)).Draw(t, "count"))
})

func drawAnyFault(t *rapid.T, name *rapid.Generator[string], operations int) faults.Fault {
	f := faults.Fault{Do: rapid.SampledFrom(faults.Kinds()).Draw(t, "do"), For: anyDuration.Draw(t, "for")}
	hasOption := func(option string) bool { return slices.Contains(faultOptions[f.Do], option) }
	f.Process, f.Operation = drawOrZero(t, name), rapid.IntRange(1, operations-1).Draw(t, "operation")
	if f.Do != faults.Drop && f.Do != faults.Hold && rapid.Bool().Draw(t, "timed") {
		f.At = drawOrZero(t, anyDuration)
	} else {
		f.Step = faults.Step(rapid.IntRange(int(faults.DBRead), int(faults.BrokerCheck)).Draw(t, "step"))
		if f.Step == faults.DBRead || rapid.Bool().Draw(t, "after") {
			f.Phase = faults.After
		}
		f.Nth = drawOrZero(t, rapid.IntRange(1, limits.Nth))
	}
	if hasOption("wait") && f.Step != 0 {
		f.Wait = drawOrZero(t, anyDuration)
	}
	if hasOption("until") {
		f.Until = drawOrZero(t, rapid.IntRange(f.Operation+1, operations))
	}
	if hasOption("to") {
		f.To = rapid.SampledFrom([]faults.Server{faults.DB, faults.Broker}).Draw(t, "to")
	}
	if hasOption("direction") {
		f.Direction = faults.Direction(rapid.IntRange(0, 2).Draw(t, "direction"))
	}
	if hasOption("delay") {
		f.Delay = drawOrZero(t, anyDuration)
	}
	return f
}

func drawOrZero[T any](t *rapid.T, g *rapid.Generator[T]) (value T) {
	if rapid.Bool().Draw(t, "set") {
		return g.Draw(t, "value")
	}
	return value
}
