package search

import (
	"context"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/internal/shrink"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// A PropertyRunner checks scenarios that rapid or Go's fuzzer draws, one at a time in one environment.
type PropertyRunner struct {
	searcher *searcher
	runner   *runner.Runner
	Space    scenarios.Space // what to draw from
}

// NewPropertyRunner discovers the steps of a subject. Close the runner after use.
func NewPropertyRunner(ctx context.Context, factory driver.EnvironmentFactory, config Config) (*PropertyRunner, error) {
	s, err := newSearcher("fuzz", factory, config, func(error) {})
	if err != nil {
		return nil, err
	}
	space, err := s.buildSpace(ctx)
	return &PropertyRunner{searcher: s, Space: space}, err
}

// RunScenario returns the case of a scenario that does not pass, or nil. A failure in the simulator is shrunk.
func (p *PropertyRunner) RunScenario(ctx context.Context, s scenarios.Scenario) (*models.Case, error) {
	var failure *models.Case
	err := runner.RunEach(ctx, 1, 1, func(ctx context.Context, w *runner.Worker, _ int) error {
		r := w.Adopt(p.runner, p.searcher.factory)
		p.runner = nil
		h, result, err := (&searchWorker{searcher: p.searcher, runner: r}).runScenario(ctx, &s)
		if err != nil {
			return err
		}
		var c models.Case
		switch verdict := result.VerdictIgnoringUnfired(); {
		case verdict == models.Pass:
			p.runner = w.Detach()
			return nil
		case verdict == models.Fail && h.World == models.Sim:
			c, _, err = shrink.Minimize(ctx, r, p.searcher.constraints(), s, result.Violations.List()[0])
		default:
			c, err = r.NewCase(h, &s)
		}
		failure = &c
		return err
	})
	if err != nil {
		return nil, err
	}
	return failure, nil
}

// Close releases the environment.
func (p *PropertyRunner) Close() {
	if p.runner != nil {
		p.runner.Close()
		p.runner = nil
	}
}
