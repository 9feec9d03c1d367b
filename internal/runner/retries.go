package runner

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

const (
	// maxSuspension is the longest stop of commitgap that a run tolerates. The proxies stop too, so to the subject it is
	// an outage that no scenario planned.
	maxSuspension = time.Second
	// MaxAttempts is how often a run on real servers is made if the machine's timing may have decided its outcome.
	MaxAttempts = 3
)

// Run runs a resolved scenario. The history is valid until the next run.
//
// On a busy machine a correct service may miss its recovery timeout once. So a run of a service that is only stalled,
// or inconclusive, counts unless it then passes twice from a clean state.
func (r *Runner) Run(ctx context.Context, s *scenarios.Scenario) (*models.History, error) {
	h, err := r.runUnsuspended(ctx, s)
	if err != nil || !r.subject.IsService || s.Racy || !r.mayDependOnLoad(h) {
		return h, err
	}
	for range MaxAttempts - 1 {
		r.Reset()
		if h, err = r.runUnsuspended(ctx, s); err != nil || r.Check(h).VerdictIgnoringUnfired() != models.Pass {
			return h, err
		}
	}
	r.unconfirmedCount++
	return h, nil
}

func (r *Runner) mayDependOnLoad(h *models.History) bool {
	// A process that survived its kill or bypassed its proxy would affect the repeats too.
	if slices.ContainsFunc(h.Events, func(e models.Event) bool { return e.Type == models.Unsound }) {
		return false
	}
	result := r.Check(h)
	return result.VerdictIgnoringUnfired() == models.Inconclusive || result.Violations == models.KindsOf(models.Stalled)
}

// TakeUnconfirmedCount returns how many outcomes [Runner.Run] has discarded since the last call.
func (r *Runner) TakeUnconfirmedCount() int {
	count := r.unconfirmedCount
	r.unconfirmedCount = 0
	return count
}

// NoteUnconfirmedRuns says in a result that some outcomes were discarded.
func NoteUnconfirmedRuns(result *models.Result, count int) {
	if count > 0 {
		result.Unchecked = append(result.Unchecked, fmt.Sprintf("A stall or an inconclusive outcome in %s did not recur in %d more attempts, "+
			"so it was attributed to load.", format.Count(count, "run"), MaxAttempts-1))
	}
}

// runUnsuspended repeats a run that commitgap's own suspension may have made fail.
func (r *Runner) runUnsuspended(ctx context.Context, s *scenarios.Scenario) (*models.History, error) {
	for attempt := 1; ; attempt++ {
		h, err := r.runOnce(ctx, s)
		suspendedTime := r.driver.SuspendedTime()
		if suspendedTime < maxSuspension || ctx.Err() != nil || err == nil && r.Check(h).VerdictIgnoringUnfired() == models.Pass {
			return h, err
		}
		if attempt == MaxAttempts {
			note := fmt.Sprintf("commitgap itself was suspended or starved of CPU in %d attempts, last for %s", attempt, format.Duration(suspendedTime))
			h.AddEvent(models.Event{Type: models.Unsound, Note: note})
			return h, err
		}
		r.Reset()
	}
}

// RunUntilFired repeats a run on real servers whose fault never fired, since their steps vary from run to run.
func (r *Runner) RunUntilFired(ctx context.Context, s *scenarios.Scenario) (*models.History, error) {
	for attempt := 1; ; attempt++ {
		h, err := r.Run(ctx, s)
		if err != nil || h.World != models.Live || attempt == MaxAttempts {
			return h, err
		}
		if result := r.Check(h); len(result.Unfired) == 0 || result.VerdictIgnoringUnfired() != models.Pass {
			return h, nil
		}
	}
}
