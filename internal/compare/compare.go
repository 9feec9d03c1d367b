// Package compare compares strategies. Every guarantee comes from exploration and every cost from a run; only the
// operational requirements are declared by the strategy itself.
package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/internal/search"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// A Subject is a strategy to compare, with the environments to run it in.
type Subject struct {
	Needs string // operational requirements
	Sim   driver.EnvironmentFactory
	// Live, if set, uses real servers with durable settings, and bypasses the proxies in fault-free runs.
	Live driver.EnvironmentFactory
}

// Options configure a comparison.
type Options struct {
	Contract models.Contract
	Jobs     int                   // concurrent strategies; timed runs on real servers are always sequential
	Progress func(runner.Progress) // may be called from any goroutine
	Sampling Sampling              // for real servers; the zero Sampling selects the default
}

// An evaluation holds the results for one strategy. Only one goroutine uses it at a time.
type evaluation struct {
	Subject
	models.StrategyResult
	contract      models.Contract
	publisherRole string // the role that sends to the broker
	simulated     bool   // every simulator phase has completed

	cases        []models.Case
	searchTotals models.Search
	stats        models.Stats
}

// Run compares the subjects. The result's cases are the witnesses. Anomalies are expected here, so the result passes
// unless a run was inconclusive. After an error or cancellation, it holds the strategies completed until then.
func Run(ctx context.Context, subjects []Subject, o Options) (*models.Result, error) {
	startTime := time.Now()
	evaluations := make([]*evaluation, len(subjects))
	for i, subject := range subjects {
		info := subject.Sim.Subject()
		evaluations[i] = &evaluation{
			Subject: subject, contract: o.Contract,
			StrategyResult: models.StrategyResult{Name: info.Name, Needs: subject.Needs, Broker: info.Broker},
		}
	}
	comparison := &models.Comparison{Contract: o.Contract, Strategies: []models.StrategyResult{}}
	err := evaluateInSimulator(ctx, evaluations, &o)
	if err == nil && slices.ContainsFunc(subjects, func(s Subject) bool { return s.Live != nil }) {
		comparison.Load, err = measureLiveCosts(ctx, evaluations, &o)
	}

	result := &models.Result{Command: "compare", Comparison: comparison}
	for _, ev := range evaluations {
		if !ev.simulated {
			continue
		}
		result.Cases = append(result.Cases, ev.cases...)
		comparison.Strategies = append(comparison.Strategies, ev.StrategyResult)
		result.Searches = append(result.Searches, ev.searchTotals)
		result.Stats.Add(ev.stats)
	}
	result.Stats.Seconds = time.Since(startTime).Seconds()
	if err != nil {
		result.Incomplete = "stopped by an error"
		if ctx.Err() != nil {
			result.Incomplete, err = "interrupted", nil
		}
	}
	result.Finalize()
	return result, err
}

func evaluateInSimulator(ctx context.Context, evaluations []*evaluation, o *Options) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(o.Jobs, 1))
	reportDone := o.newProgressCounter("strategies explored", len(evaluations))
	for _, ev := range evaluations {
		group.Go(func() error {
			for _, phase := range []func(context.Context) error{ev.exploreFaults, ev.findOutageTolerance, ev.measureSimulatedCosts} {
				if err := phase(ctx); err != nil {
					return fmt.Errorf("comparing %s: %w", ev.Name, err)
				}
			}
			ev.simulated = true
			reportDone()
			return nil
		})
	}
	return group.Wait()
}

// newProgressCounter returns a function that reports the completion of one of total work items.
func (o *Options) newProgressCounter(label string, total int) func() {
	var done atomic.Int64
	return func() {
		if n := done.Add(1); o.Progress != nil {
			o.Progress(runner.Progress{What: label, Done: int(n), Total: total})
		}
	}
}

// recordResult adds r's statistics to the evaluation, and keeps the first inconclusive case.
func (ev *evaluation) recordResult(ctx context.Context, r *models.Result, err error) (*models.Result, error) {
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	if r.Incomplete != "" {
		return nil, errors.New(r.Incomplete)
	}
	ev.stats.Add(r.Stats)
	for _, c := range r.Cases {
		if c.Verdict == models.Inconclusive && !ev.Inconclusive {
			ev.Inconclusive = true
			ev.cases = append(ev.cases, c)
		}
	}
	return r, nil
}

func (ev *evaluation) explore(ctx context.Context, config search.Config) (*models.Result, error) {
	r, err := search.Explore(ctx, ev.Sim, config)
	return ev.recordResult(ctx, r, err)
}

// runScenarios runs and checks scenarios sequentially.
func (ev *evaluation) runScenarios(ctx context.Context, factory driver.EnvironmentFactory, scenarioList ...scenarios.Scenario) ([]models.Case, error) {
	jobs := make([]runner.Job, len(scenarioList))
	for i := range scenarioList {
		jobs[i] = runner.Job{Factory: factory, Scenario: scenarioList[i]}
	}
	r, err := runner.Run(ctx, jobs, runner.Options{})
	if r, err = ev.recordResult(ctx, r, err); err != nil {
		return nil, err
	}
	return r.Cases, nil
}

// addWitness stores c as the witness of group.Kind, and returns its case name, which starts with name.
func (ev *evaluation) addWitness(c models.Case, name string, group models.Group) string {
	c.Scenario = name + "-" + group.Kind.String()
	c.Group = &group
	c.AsExpected = true
	if !ev.contract.Forbids().Has(group.Kind) {
		c.Notes = append(slices.Clip(c.Notes), "The contract of this comparison allows it. The witness asks for the strictest one, so that it shows.")
	}
	ev.cases = append(ev.cases, c)
	return c.Scenario
}
