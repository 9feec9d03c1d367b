package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// maxRacyAttempts is how often a racy scenario is run on real servers before it counts as passed.
const maxRacyAttempts = 5

// A Job is one scenario on one subject.
type Job struct {
	Factory  driver.EnvironmentFactory
	Scenario scenarios.Scenario
}

// Run runs each job and returns their cases, in the order of jobs. If ctx ends or an error occurs, the result has the
// cases that were finished by then.
func Run(ctx context.Context, jobs []Job, o Options) (*models.Result, error) {
	startedAt := time.Now()
	var queue []int
	jobs = slices.Clone(jobs)
	for i := range jobs {
		if err := ResolveScenario(jobs[i].Factory.Subject(), &jobs[i].Scenario); err != nil {
			return nil, err
		}
		if o.Owns(i) {
			queue = append(queue, i)
		}
	}
	slices.SortStableFunc(queue, func(a, b int) int { return cmp.Compare(jobs[b].estimateDuration(), jobs[a].estimateDuration()) })

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var factory driver.EnvironmentFactory // a service's jobs all have the same
	if len(jobs) > 0 {
		factory = jobs[0].Factory
	}
	cases := make([]atomic.Pointer[models.Case], len(jobs))
	var doneCount, runCount, roundTrips, unconfirmedCount atomic.Int64
	err := RunEach(ctx, o.CountWorkers(factory, len(queue)), len(queue), func(ctx context.Context, w *Worker, position int) error {
		job := &jobs[queue[position]]
		r := w.UseFactory(job.Factory)
		c, stats, err := r.runCase(ctx, &job.Scenario)
		runCount.Add(int64(stats.Runs))
		roundTrips.Add(int64(stats.Steps))
		unconfirmedCount.Add(int64(r.TakeUnconfirmedCount()))
		if err != nil {
			return fmt.Errorf("%s on %s: %w", job.Scenario.Name, r.subject.Name, err)
		}
		c.Order = queue[position]
		if o.FailFast && c.EffectiveVerdict() == models.Fail && (o.IsKnown == nil || !o.IsKnown(&c)) {
			stop(ErrFailFast)
		}
		cases[c.Order].Store(&c)
		o.ReportProgress(Progress{What: "cases", Done: int(doneCount.Add(1)), Total: len(queue)})
		return nil
	})

	result := &models.Result{Format: models.Format, Command: "run", Cases: []models.Case{}}
	for i := range cases {
		if c := cases[i].Load(); c != nil {
			result.Cases = append(result.Cases, *c)
		}
	}
	if remainingCount := len(queue) - len(result.Cases); remainingCount > 0 {
		result.Incomplete = fmt.Sprintf("%s with %d of %d cases not run", DescribeStop(ctx), remainingCount, len(queue))
	}
	err = cmp.Or(IgnoreContextError(ctx, err), addAudit(ctx, result, factory))
	NoteUnconfirmedRuns(result, int(unconfirmedCount.Load()))
	result.Stats = models.Stats{Runs: int(runCount.Load()), Steps: int(roundTrips.Load()), Seconds: time.Since(startedAt).Seconds()}
	result.Finalize()
	return result, err
}

// addAudit adds a factory's audit to the result of Run. A late run replaces its scenario's passing case.
func addAudit(ctx context.Context, result *models.Result, factory driver.EnvironmentFactory) error {
	audit, err := RunAudit(ctx, factory)
	ApplyAudit(&audit, result)
	for _, late := range audit.LateRuns {
		c, err := NewLateCase(&late)
		if err != nil {
			return err
		}
		c.ApplyExpectations(findExpectations(&late.Scenario, c.Subject))
		if i := slices.IndexFunc(result.Cases, func(old models.Case) bool { return old.Scenario == c.Scenario && old.Verdict == models.Pass }); i >= 0 {
			c.Order, c.Seconds = result.Cases[i].Order, result.Cases[i].Seconds
			result.Cases[i] = c
		} else if !slices.ContainsFunc(result.Cases, func(old models.Case) bool { return old.Scenario == c.Scenario && old.Broken() == c.Broken() }) {
			result.Cases = append(result.Cases, c)
		}
	}
	return err
}

// estimateDuration estimates how long a job takes in real time, so that the longest can start first.
func (j *Job) estimateDuration() (duration time.Duration) {
	if j.Factory.World() != models.Live {
		return 0
	}
	for _, f := range j.Scenario.Faults {
		duration += f.Length() + time.Second
	}
	subject := j.Factory.Subject()
	if expect, _ := findExpectations(&j.Scenario, subject.Name); expect.Has(models.Lost) {
		duration += 3 * time.Duration(j.Scenario.Timers.Resolved(subject.Broker).Deadline)
	}
	return duration
}

func findExpectations(s *scenarios.Scenario, subject string) (expect, may models.Kinds) {
	subject = strings.ToLower(subject)
	return s.Expect[subject], s.May[subject]
}

// runCase runs a scenario and applies its expectations.
func (r *Runner) runCase(ctx context.Context, s *scenarios.Scenario) (c models.Case, stats models.Stats, err error) {
	startedAt, attemptCount := time.Now(), 1
	if s.Racy && r.factory.World() == models.Live {
		attemptCount = maxRacyAttempts
	}
	for stats.Runs < attemptCount && c.Verdict != models.Fail {
		h, err := r.RunUntilFired(ctx, s)
		if err != nil {
			return c, stats, err
		}
		stats.Runs++
		stats.Steps += h.Costs.RoundTrips
		if c, err = r.NewCase(h, s); err != nil {
			return c, stats, err
		}
	}
	c.ApplyExpectations(findExpectations(s, c.Subject))
	if c.World == models.Live {
		c.Seconds = time.Since(startedAt).Seconds()
	}
	if stats.Runs > 1 {
		c.Notes = append(c.Notes, fmt.Sprintf("This scenario depends on timing; this is try %d of at most %d.", stats.Runs, attemptCount))
	}
	if c.Verdict == models.Pass {
		c.Logs = nil
	}
	return c, stats, nil
}
