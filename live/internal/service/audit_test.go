package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
)

const oneOperation = "{name: plain, workload: {operations: 1}}"

func (s fakeService) runAudit(ctx context.Context) driver.Audit {
	s.t.Helper()
	audit, err := s.Audit(ctx)
	requireNoError(s.t, err)
	return audit
}

func checkAppliedTwice(t *testing.T, audit driver.Audit) {
	t.Helper()
	if len(audit.LateRuns) != 1 || !new(checker.Checker).Check(audit.LateRuns[0].History).Violations.Has(models.AppliedTwice) {
		t.Errorf("LateRuns = %+v, expected one run with %s", audit.LateRuns, models.AppliedTwice)
	}
}

func checkOneGap(t *testing.T, audit driver.Audit, phrase string) {
	t.Helper()
	if len(audit.Gaps) != 1 || !strings.Contains(audit.Gaps[0], phrase) {
		t.Errorf("Gaps = %q, expected one with %q", audit.Gaps, phrase)
	}
}

func TestAuditFindsARowThatCommitsAfterItsRun(t *testing.T) {
	s := loadFakeService(t, "late-commit")
	s.requireViolations(oneOperation)
	checkAppliedTwice(t, s.runAudit(t.Context()))
}

func TestAuditAfterTheTimeLimitJudgesWhatHasArrived(t *testing.T) {
	s := loadFakeService(t, "late-commit")
	s.requireViolations(oneOperation)
	d := s.workers.idle[0].active
	requireNoError(t, poll.Until(t.Context(), retryInterval, func() (bool, error) {
		return len(s.database.List()) == 2*len(d.registry.list()), nil
	}))
	ctx, cancel := context.WithDeadline(t.Context(), time.Now())
	defer cancel()
	audit := s.runAudit(ctx)
	checkAppliedTwice(t, audit)
	if len(audit.Gaps) > 0 || !strings.Contains(strings.Join(audit.Unchecked, " "), "time limit cut short the check of 1 run") {
		t.Errorf("Gaps = %q and Unchecked = %q, expected no gap and the time limit", audit.Gaps, audit.Unchecked)
	}
}

func TestRunWithoutAFullAuditIsAGap(t *testing.T) {
	t.Run("interrupted", func(t *testing.T) {
		s := loadFakeService(t, "dual-write")
		s.requireViolations(oneOperation)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		checkOneGap(t, s.runAudit(ctx), "late records and rows of 1 run")
	})
	t.Run("deployment aborted", func(t *testing.T) {
		s := loadFakeService(t, "dual-write")
		s.requireViolations(oneOperation)
		_ = s.workers.idle[0].abort(t.Context(), errors.New("collision with another copy"))
		checkOneGap(t, s.runAudit(t.Context()), "late records and rows of 1 run")
	})
}

func TestLossInTheWarmUpIsAGapUntilARunReproducesIt(t *testing.T) {
	s := loadFakeService(t, "lose-second")
	s.requireViolations(oneOperation)
	checkOneGap(t, s.runAudit(t.Context()), "failed with no fault injected")

	s.workers.idle[0].isStale = true // the next deployment has no operation that is known to work, and still needs a canary
	s.requireViolations(oneOperation, models.Lost)
	if gaps := s.runAudit(t.Context()).Gaps; len(gaps) > 0 {
		t.Errorf("Gaps = %q, expected none", gaps)
	}
}

func TestCanceledClassificationLeavesItsTopicsUnclassified(t *testing.T) {
	s := loadFakeService(t, "dual-write")
	s.requireViolations(oneOperation)
	s.evidence.addSentTopic("invoices")
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := s.workers.idle[0].active.classifyNewTopics(ctx)
	if topics := s.evidence.takeUnclassifiedTopics(); !errors.Is(err, context.Canceled) || !slices.Equal(topics, []string{"invoices"}) {
		t.Errorf("error %v and unclassified topics %q, expected a cancellation and invoices", err, topics)
	}
}
