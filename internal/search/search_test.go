package search_test

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/internal/search"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/explain"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/sim"
	"github.com/commitgap/commitgap/strategies/catalog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newFactory(name string) driver.EnvironmentFactory {
	return must(sim.NewFactory(must(catalog.Find(name))))
}

func parse(text string) scenarios.Scenario { return must(scenarios.Parse("test", []byte(text)))[0] }

func runScenario(t *testing.T, strategy, text string) *models.History {
	return must(runner.RunOnce(t.Context(), newFactory(strategy), parse(text)))
}

// findEventTime returns the time of the first event of a type, for an operation unless that is 0.
func findEventTime(t *testing.T, h *models.History, kind models.EventType, op int32) time.Duration {
	t.Helper()
	i := slices.IndexFunc(h.Events, func(e models.Event) bool { return e.Type == kind && (op == 0 || e.Op == op) })
	if i < 0 {
		t.Fatalf("no %s event for operation %d", kind, op)
	}
	return h.Events[i].At
}

func TestClientWaitsForDeliveryUnlessItIsEager(t *testing.T) {
	for text, waits := range map[string]bool{"workload: {eager: false}": true, "workload: {eager: true}": false} {
		h := runScenario(t, "outbox", text)
		if actual := findEventTime(t, h, models.Invoked, 2) > findEventTime(t, h, models.Delivered, 1); actual != waits {
			t.Errorf("%s: waited: %t", text, actual)
		}
	}
}

func TestOperationsAtARateDoNotWait(t *testing.T) {
	h := runScenario(t, "outbox", "workload: {operations: 11, rate: 100}\nfaults: [{do: hold, before: db.commit, for: 1s}]")
	if duration := findEventTime(t, h, models.Invoked, 11) - findEventTime(t, h, models.Invoked, 1); duration != 100*time.Millisecond {
		t.Errorf("the last began after %s", duration)
	}
}

func TestHoldLastsUntilItsOperationRespondsOrBlocks(t *testing.T) {
	const hold = "\nfaults: [{do: hold, before: db.commit, until: 2, for: 30ms}]"
	h := runScenario(t, "outbox", "workload: {keys: 2}"+hold)
	if after := findEventTime(t, h, models.FaultEnded, 0) - findEventTime(t, h, models.Answered, 2); after != 30*time.Millisecond {
		t.Errorf("released %s after the response", after)
	}
	h = runScenario(t, "outbox", "workload: {keys: 1}"+hold)
	if findEventTime(t, h, models.Committed, 2) < findEventTime(t, h, models.FaultEnded, 0) {
		t.Error("the second operation did not wait for the key's lock")
	}
}

func TestHoldDuringStartDoesNotWaitForThatProcess(t *testing.T) {
	h := runScenario(t, "outbox/resend-on-start", "faults: [{do: kill, after: db.commit}, {do: hold, after: db.read, until: 2}]")
	if findEventTime(t, h, models.Invoked, 2) < 400*time.Millisecond {
		t.Error("the hold did not fire during the start")
	}
}

func TestKillWaitsAndThenKeepsItsProcessDown(t *testing.T) {
	h := runScenario(t, "outbox", "faults: [{do: kill, before: db.commit, wait: 300ms, for: 2s}]")
	fired, killed := findEventTime(t, h, models.FaultFired, 0), findEventTime(t, h, models.Killed, 0)
	if killed-fired != 300*time.Millisecond || findEventTime(t, h, models.FaultEnded, 0)-killed != 2*time.Second {
		t.Errorf("fired at %s, killed at %s", fired, killed)
	}
	if slices.ContainsFunc(h.Events, func(e models.Event) bool { return e.Type == models.Committed && e.Op == 1 }) {
		t.Error("the held commit was not discarded")
	}
}

func TestLastingDropMatchesEveryRetry(t *testing.T) {
	h := runScenario(t, "outbox", "faults: [{do: drop, process: relay, before: broker.send, for: 500ms}]")
	if findEventTime(t, h, models.Delivered, 0) < findEventTime(t, h, models.FaultEnded, 0) {
		t.Error("a retry was delivered before the fault ended")
	}
}

func TestUnfiredFaultDoesNotAffectProbes(t *testing.T) {
	c := must(explain.NewCase(runScenario(t, "outbox", "workload: {operations: 1}\nfaults: [{do: kill, after: db.commit, nth: 2}]")))
	if c.Verdict != models.Inconclusive || c.Faults[0].Fired {
		t.Errorf("%s; %+v", c.Verdict, c.Faults)
	}
}

func TestBacklogExtendsRecoveryDeadline(t *testing.T) {
	h := runScenario(t, "kafka-sync/consume-idempotent", "workload: {operations: 3000, clients: 50, eager: true}")
	if c := must(explain.NewCase(h)); c.Verdict != models.Pass || findEventTime(t, h, models.Delivered, 3000) < 3*time.Duration(h.Timers.Deadline) {
		t.Errorf("%s with %v, the last delivered at %s", c.Verdict, c.Counts, findEventTime(t, h, models.Delivered, 3000))
	}
}

func TestSlowLinkDelayExtendsRecoveryDeadline(t *testing.T) {
	h := runScenario(t, "outbox", "workload: {operations: 1}\nfaults: [{do: slow, process: relay, after: db.read, to: broker, delay: 9s, for: 10ms}]\ntimers: {send: 1m, deadline: 2s}")
	if c := must(explain.NewCase(h)); c.Verdict != models.Pass {
		t.Errorf("%s with %v", c.Verdict, c.Counts)
	}
}

func TestShrinkerFindsExactMinimum(t *testing.T) {
	for strategy, c := range map[string]struct{ large, small string }{
		"dual-write": {`
workload: {operations: 40, keys: 3, clients: 2, messages: [2, 1], rollback: [5]}
seed: 9
timers: {poll: 20ms}
faults:
  - {do: slow, before: db.write, operation: 3, delay: 5ms, for: 1s}
  - {do: kill, after: db.commit, operation: 31, for: 3s}`,
			"workload: {operations: 1}\nfaults: [{do: kill, after: db.commit}]"},
		"outbox/id-cursor": {`
workload: {operations: 9, keys: 3}
seed: 4
faults: [{do: hold, before: db.commit, operation: 6, for: 13s}]`,
			"workload: {operations: 2, keys: 2}\nfaults: [{do: hold, before: db.commit, for: 600ms}]"},
	} {
		properties := must(search.NewPropertyRunner(t.Context(), newFactory(strategy), search.Config{}))
		failed := must(properties.RunScenario(t.Context(), parse(c.large)))
		actual, expected := parse(failed.WitnessText), parse(c.small)
		if !reflect.DeepEqual(actual.Workload, expected.Workload) || !slices.Equal(actual.Faults, expected.Faults) || actual.Seed != 0 || actual.Racy {
			t.Errorf("%s shrank to\n%s", strategy, failed.WitnessText)
		}
	}
}

func TestShrinkerMakesRaceDeterministicWithHold(t *testing.T) {
	properties := must(search.NewPropertyRunner(t.Context(), newFactory("outbox/id-cursor"), search.Config{}))
	defer properties.Close()
	s := parse("workload: {operations: 6, keys: 3, clients: 3, eager: true}\ntimers: {poll: 5ms}")
	for s.Seed = 1; s.Seed < 1000; s.Seed++ {
		if failed := must(properties.RunScenario(t.Context(), s)); failed != nil {
			if w := parse(failed.WitnessText); w.Seed != 0 || w.World != 0 || len(w.Faults) != 1 || w.Faults[0].Do != faults.Hold {
				t.Errorf("the witness is\n%s", failed.WitnessText)
			}
			return
		}
	}
	t.Error("no schedule showed the race")
}

func TestInterruptedExploreListsUntriedSites(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config := search.Config{Options: runner.Options{Progress: func(p runner.Progress) {
		if p.Done > 100 {
			cancel()
		}
	}}}
	result := must(search.Explore(ctx, newFactory("outbox"), config))
	s := result.Searches[0]
	if result.Verdict != models.Inconclusive || len(s.Untried) == 0 || s.SitesTried+len(s.Untried) != s.SitesKnown || !strings.Contains(result.Incomplete, fmt.Sprintf("interrupted after %d of %d runs", s.Runs, s.RunsPlanned)) {
		t.Errorf("%s, %q, %+v", result.Verdict, result.Incomplete, s)
	}
}

func TestEveryExploredFaultFires(t *testing.T) {
	for _, s := range catalog.Main() {
		result := must(search.Explore(t.Context(), newFactory(s.Name), search.Config{}))
		if found := result.Searches[0]; found.Unfired > 0 || found.SitesTried != found.SitesKnown || found.SitesKnown == 0 {
			t.Errorf("%+v", found)
		}
	}
}

func TestGeneratedScenariosAreValidAndWithinOutageLimit(t *testing.T) {
	factory := newFactory("half-message")
	space := must(search.NewPropertyRunner(t.Context(), factory, search.Config{Faults: 4, Outage: time.Second})).Space
	rapid.Check(t, func(rt *rapid.T) {
		s := space.Generator().Draw(rt, "scenario")
		h, err := runner.RunOnce(t.Context(), factory, s)
		if err != nil {
			rt.Fatal(err)
		}
		var total time.Duration
		for _, f := range s.Faults {
			total += scenarios.Outage(f, h.Timers)
		}
		if total > time.Second || h.Timers.CheckBudget() < 2900*time.Millisecond {
			rt.Fatalf("%s of faults, and a budget of %s", total, h.Timers.CheckBudget())
		}
	})
}

func TestFailFastStopsAtFirstFinding(t *testing.T) {
	config := search.Config{Options: runner.Options{FailFast: true}}
	whole, stopped := must(search.Explore(t.Context(), newFactory("dual-write"), search.Config{})), must(search.Explore(t.Context(), newFactory("dual-write"), config))
	if stopped.Verdict != models.Fail || len(stopped.Cases) != 1 || len(whole.Cases) < 2 || !strings.Contains(stopped.Incomplete, runner.ErrFailFast.Error()) {
		t.Errorf("%s with %d of %d findings, incomplete %q", stopped.Verdict, len(stopped.Cases), len(whole.Cases), stopped.Incomplete)
	}
	if correct := must(search.Explore(t.Context(), newFactory("outbox"), config)); correct.Verdict != models.Pass {
		t.Errorf("a correct strategy is %s: %s", correct.Verdict, correct.Incomplete)
	}
}
