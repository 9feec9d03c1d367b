// Package runner runs and checks scenarios on a pool of workers, each with its own environment.
package runner

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/models/explain"
	"github.com/commitgap/commitgap/scenarios"
)

// A Runner is one worker's environment, driver and checker.
type Runner struct {
	factory          driver.EnvironmentFactory
	env              driver.Environment
	subject          driver.Subject
	driver           *driver.Driver
	checker          checker.Checker
	progressReporter progressReporter // nil in real time
	isRunning        atomic.Bool
	unconfirmedCount int
}

// New acquires an environment. Close the runner after use.
func New(factory driver.EnvironmentFactory) *Runner {
	r := &Runner{factory: factory, env: factory.Acquire(), subject: factory.Subject()}
	r.driver = driver.New(r.env, factory.World(), r.subject)
	r.progressReporter, _ = r.env.(progressReporter)
	return r
}

// Close releases the environment.
func (r *Runner) Close() { r.env.Close() }

// Reset gives the next run a state that no fault has affected.
func (r *Runner) Reset() { r.env.Reset() }

// Check checks a history. The result is valid until the next call or run.
func (r *Runner) Check(h *models.History) *checker.Result { return r.checker.Check(h) }

// Subject is the subject of the runner's environment.
func (r *Runner) Subject() *driver.Subject { return &r.subject }

func (r *Runner) runOnce(ctx context.Context, s *scenarios.Scenario) (*models.History, error) {
	r.isRunning.Store(true)
	defer r.isRunning.Store(false)
	for {
		if h, err := r.driver.Run(ctx, s); !errors.Is(err, driver.ErrRepeatRun) {
			return h, err
		}
	}
}

// RunOnce resolves and runs one scenario, and returns its history.
func RunOnce(ctx context.Context, factory driver.EnvironmentFactory, s scenarios.Scenario) (*models.History, error) {
	if err := ResolveScenario(factory.Subject(), &s); err != nil {
		return nil, err
	}
	r := New(factory)
	defer r.Close()
	return r.Run(ctx, &s)
}

// NewCase explains the last run. One that did not pass gets a witness.
func (r *Runner) NewCase(h *models.History, s *scenarios.Scenario) (models.Case, error) {
	c, err := explain.NewCase(r.driver.DetachHistory())
	c.Description = s.Description
	c.Logs = r.env.Logs()
	// Any other scenario shows a split key only by chance.
	if partitioning, ok := PartitioningScenario(r.subject, *s); ok && c.Broken() == models.KindsOf(models.Reordered) && HasSplitKey(h) {
		s = &partitioning
	}
	if c.Verdict != models.Pass {
		c.WitnessText = FormatWitness(h, *s, r.subject.IsService)
	}
	return c, err
}

// FormatWitness returns the scenario file for s, with the subject and timers of h, and with no expectations.
func FormatWitness(h *models.History, s scenarios.Scenario, isService bool) string {
	s.Expect, s.May, s.Timers, s.Database = nil, nil, h.Timers, h.Database
	s.Strategies = []string{h.Subject}
	if isService {
		s.Strategies, s.Service = nil, h.Subject
	}
	return string(s.Marshal())
}

// ShowsAnomaly reports whether a run broke its contract with a kind of anomaly, on valid evidence.
func ShowsAnomaly(result *checker.Result, kind models.Kind) bool {
	return result.Verdict() == models.Fail && result.Violations.Has(kind)
}
