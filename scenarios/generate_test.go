package scenarios

import (
	"math"
	"reflect"
	"testing"

	"github.com/commitgap/commitgap/faults"
)

func newTestSpace() Space {
	sites := []faults.Site{{Step: faults.DBCommit, Nth: 1}, {Step: faults.BrokerSend, Process: "relay", Nth: 3}}
	return Space{Sites: sites, Kinds: faults.Kinds(), MaxFaults: 3}
}

func TestGenerateDependsOnlyOnSeed(t *testing.T) {
	space := newTestSpace()
	first, other, repeated := space.Generate(1), space.Generate(2), space.Generate(1)
	if !reflect.DeepEqual(first, repeated) {
		t.Errorf("seed 1 gave %+v, and then %+v", first, repeated)
	}
	if reflect.DeepEqual(first, other) {
		t.Errorf("seeds 1 and 2 both gave %+v", first)
	}
}

// The fuzz command and property tests must search the same mix of scenarios.
func TestGenerateApproximatesRapidDistribution(t *testing.T) {
	const sampleSize = 20_000
	space := newTestSpace()
	generator := space.Generator()
	addCounts := func(totals map[string]float64, s Scenario) {
		totals["operations"] += float64(s.Workload.Operations)
		totals["keys"] += float64(s.Workload.Keys)
		totals["clients"] += float64(s.Workload.Clients)
		totals["faults"] += float64(len(s.Faults))
		if s.Seed == 0 {
			totals["default schedules"]++
		}
	}
	expected, actual := map[string]float64{}, map[string]float64{}
	for seed := range sampleSize {
		addCounts(expected, generator.Example(seed))
		addCounts(actual, space.Generate(uint64(seed)))
	}
	for name, total := range expected {
		if math.Abs(actual[name]/total-1) > 0.1 {
			t.Errorf("Generate drew %.0f %s, expected within 10%% of rapid's %.0f", actual[name], name, total)
		}
	}
}
