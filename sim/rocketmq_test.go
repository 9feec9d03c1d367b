package sim_test

import (
	"slices"
	"testing"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// runUntilEvent runs a scenario and returns its history, truncated before the first event of type end.
func runUntilEvent(t *testing.T, end models.EventType, strategy, scenario string, seed uint64) *models.History {
	s := must(scenarios.Parse("test.yaml", []byte(scenario)))[0]
	s.Seed = seed
	h := must(runner.RunOnce(t.Context(), newFactory(strategy), s))
	h.Events = h.Events[:slices.IndexFunc(h.Events, func(e models.Event) bool { return e.Type == end })]
	return h
}

// countMatchingSeeds returns how many of the seeds 1 to 100 satisfy predicate.
func countMatchingSeeds(predicate func(seed uint64) bool) (n int) {
	for seed := range uint64(100) {
		if predicate(seed + 1) {
			n++
		}
	}
	return n
}

func TestHeldReplyDoesNotBlockLaterRequests(t *testing.T) {
	h := runUntilEvent(t, models.FaultEnded, "half-message",
		"{workload: {operations: 2, keys: 2, clients: 2}, faults: [{do: hold, after: broker.send, for: 500ms}]}", 0)
	sends := slices.DeleteFunc(h.Events, func(e models.Event) bool { return e.Type != models.StepBefore || e.Step != faults.BrokerSend })
	if len(sends) != 2 {
		t.Errorf("got %d half messages sent while the first reply was held, expected 2", len(sends))
	}
}

func TestBrokerCrashCanLosePendingCommit(t *testing.T) {
	isLost := func(seed uint64) bool {
		return countEvents(runUntilEvent(t, models.ServerUp, "half-message",
			"{workload: {operations: 1}, faults: [{do: kill-server, after: broker.commit, to: broker}]}", seed), models.Delivered) == 0
	}
	if n := countMatchingSeeds(isLost); !isLost(0) || n == 0 || n == 100 {
		t.Errorf("lost in the default schedule: %t, and in %d of 100 others", isLost(0), n)
	}
}

func TestDecisionRacesWithNextRequest(t *testing.T) {
	n := countMatchingSeeds(func(seed uint64) bool {
		h := runUntilEvent(t, models.FaultEnded, "half-message/commit-inside",
			"{workload: {operations: 1}, faults: [{do: kill, before: broker.commit}]}", seed)
		return slices.ContainsFunc(h.Events, func(e models.Event) bool { return e.Step == faults.DBCommit })
	})
	if n == 0 || n == 100 {
		t.Errorf("COMMIT was sent before the decision in %d of 100 schedules", n)
	}
}
