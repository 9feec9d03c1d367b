// Package commitgap checks, in `go test`, that a strategy publishes exactly the messages of what it commits.
//
// Write the strategy against the interfaces in package [strategies], and pass it to one of five functions: [Run] runs
// scenarios, [Explore] injects every fault at every step, [Fuzz] generates runs from a seed, [Property] returns a rapid
// property, and [FuzzTarget] registers a target for `go test -fuzz`. A failure prints a short explanation and the
// smallest scenario that reproduces it.
//
// All of this runs in the simulator, and links no database, broker or Docker client. For real servers, pass [On] a lab
// from package live.
package commitgap

import (
	"context"
	"strings"

	"pgregory.net/rapid"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/internal/search"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/reports"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/strategies"
)

// T is the part of [testing.TB] that the checks use.
type T interface {
	Helper()
	Context() context.Context
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
}

// Run runs the scenarios in yaml, such as a witness that a failure printed. The test fails unless each scenario
// satisfies its contract, or violates it exactly as its `expect` says. The `strategies` key is ignored.
func Run(t T, s strategies.Strategy, yaml string, options ...Option) *models.Result {
	t.Helper()
	return runCheck(t, s, options, func(ctx context.Context, factory driver.EnvironmentFactory, c *config) (*models.Result, error) {
		parsed, err := scenarios.Parse("scenario", []byte(yaml))
		if err != nil {
			return nil, err
		}
		jobs := make([]runner.Job, len(parsed))
		for i, scenario := range parsed {
			if err := scenario.CheckDatabase([]string{models.Postgres.String(), models.MySQL.String()}); err != nil {
				return nil, err
			}
			// Options can only tighten a scenario's contract.
			scenario.Contract.Delivery = max(scenario.Contract.Delivery, c.Base.Contract.Delivery)
			scenario.Contract.Order = max(scenario.Contract.Order, c.Base.Contract.Order)
			jobs[i] = runner.Job{Factory: factory, Scenario: scenario}
		}
		return runner.Run(ctx, jobs, c.Options)
	})
}

// Explore injects every fault at every step of a small workload: one fault per run, or two with [Faults].
func Explore(t T, s strategies.Strategy, options ...Option) *models.Result {
	t.Helper()
	return runCheck(t, s, options, func(ctx context.Context, factory driver.EnvironmentFactory, c *config) (*models.Result, error) {
		return search.Explore(ctx, factory, c.Config)
	})
}

// Fuzz generates workloads, faults, timers and schedules from a seed. By default it makes 10,000 runs of up to three
// faults from seed 0, so that a test is deterministic.
func Fuzz(t T, s strategies.Strategy, options ...Option) *models.Result {
	t.Helper()
	return runCheck(t, s, append([]Option{Faults(defaultFuzzFaults)}, options...), func(ctx context.Context, factory driver.EnvironmentFactory, c *config) (*models.Result, error) {
		if c.Runs == 0 && c.timeout == 0 {
			c.Runs = defaultFuzzRuns
		}
		return search.Fuzz(ctx, factory, c.Config)
	})
}

const defaultFuzzRuns, defaultFuzzFaults = 10_000, 3

func runCheck(t T, s strategies.Strategy, options []Option, work func(context.Context, driver.EnvironmentFactory, *config) (*models.Result, error)) *models.Result {
	t.Helper()
	c, factory, err := configure(s, options)
	ctx := t.Context()
	if c.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, c.timeout)
		defer cancel()
	}
	var result *models.Result
	if err == nil {
		result, err = work(ctx, factory, c)
	}
	if err == nil && c.outputDir != "" {
		err = reports.Save(c.outputDir, result)
	}
	if err != nil {
		t.Errorf("commitgap: %v", err)
		return &models.Result{Format: models.Format, Verdict: models.Inconclusive, Incomplete: err.Error()}
	}
	for _, failed := range result.Cases {
		if !failed.AsExpected {
			t.Errorf("%s", explainCase(failed))
		}
	}
	if result.Incomplete != "" {
		t.Errorf("commitgap: %s", result.Incomplete)
	}
	t.Logf("commitgap: %s: %s after %s", s.Name, result.Verdict, format.Count(result.Stats.Runs, "run"))
	return result
}

func explainCase(c models.Case) string {
	var text strings.Builder
	_ = reports.Explain(&text, c) // writing to a Builder never fails
	return strings.TrimRight(text.String(), "\n")
}

// TB is the part of [testing.TB] that [Property] uses.
type TB interface {
	T
	Cleanup(func())
}

// Property returns a property for [rapid.Check]: every generated scenario satisfies the contract.
func Property(t TB, s strategies.Strategy, options ...Option) func(*rapid.T) {
	t.Helper()
	c, factory, err := configure(s, append([]Option{Faults(defaultFuzzFaults)}, options...))
	var runner *search.PropertyRunner
	if err == nil {
		runner, err = search.NewPropertyRunner(t.Context(), factory, c.Config)
	}
	if err != nil {
		return func(t *rapid.T) { t.Fatalf("commitgap: %v", err) }
	}
	t.Cleanup(runner.Close)
	generator := runner.Space.Generator()
	// A run error, such as a hung strategy, is cached so that it is not repeated for each of rapid's shrink attempts.
	var runErr error
	return func(t *rapid.T) {
		scenario := generator.Draw(t, "scenario")
		var failed *models.Case
		if runErr == nil {
			failed, runErr = runner.RunScenario(t.Context(), scenario)
		}
		if runErr != nil {
			t.Fatalf("commitgap: %v", runErr)
		}
		if failed != nil {
			t.Fatalf("%s", explainCase(*failed))
		}
	}
}
