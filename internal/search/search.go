// Package search explores and fuzzes a subject, and groups the failing runs into findings.
package search

import (
	"context"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"sync"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/planner"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/models/spec"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

const (
	// Porcupine checks the first runs of a search, one in crossCheckInterval after those, and every run on real servers.
	crossCheckFirstCount, crossCheckInterval = 16, 2048
	crossCheckTimeout                        = time.Second
	// maxChunkSize is how many simulated runs a worker takes at once, so that workers seldom touch shared memory.
	maxChunkSize = 128
)

// A Config says how to explore or fuzz a subject.
type Config struct {
	runner.Options
	// Base gives the contract and, if they are set, the workload and the timers. Its faults are ignored.
	Base   scenarios.Scenario
	Faults int           // the maximum number in one run
	Only   []faults.Kind // empty for all
	Outage time.Duration // the maximum total duration of a run's faults, or 0
	// Known separates the failing runs that a service file accepts from the others at the same site.
	Known []servicefile.Known

	// For Fuzz only.
	Runs    int // 0 for as many as fit before the context's deadline
	Seed    uint64
	ByClock bool // inject at random times and not at steps, as a harness with no protocol proxy would
}

func (c *Config) constraints() planner.Constraints {
	return planner.Constraints{Base: c.Base, Only: c.Only, Outage: c.Outage, MaxFaults: c.Faults}
}

// A searcher holds the state of one search on one subject.
type searcher struct {
	Config
	factory   driver.EnvironmentFactory
	subject   driver.Subject
	name      string // "explore" or "fuzz"
	startedAt time.Time
	stop      context.CancelCauseFunc // for FailFast

	mu                     sync.Mutex
	progress               runner.Progress // counts runs
	totals                 runCounters
	findings               map[cause]*finding
	firstInconclusive      *models.Case
	firstInconclusiveIndex int
	passingCase            *models.Case // the first run with no fault, which represents a subject that passes
	passingCaseIndex       int
}

// runCounters are kept by each worker, and added to the search's totals when it stops.
type runCounters struct {
	runs, roundTrips, inconclusive, crossChecked, unfired, unconfirmed int
	fired, seen                                                        [math.MaxUint8 + 1]int // by kind of fault, and of anomaly
}

func (c *runCounters) add(other *runCounters) {
	c.runs += other.runs
	c.roundTrips += other.roundTrips
	c.inconclusive += other.inconclusive
	c.crossChecked += other.crossChecked
	c.unfired += other.unfired
	c.unconfirmed += other.unconfirmed
	for kind := range c.fired {
		c.fired[kind] += other.fired[kind]
		c.seen[kind] += other.seen[kind]
	}
}

// allocateBallast allocates memory that is never touched. A search's own heap is so small that the garbage collector
// would run all the time, and this spaces it out without changing a setting of the whole program.
var allocateBallast = sync.OnceValue(func() []byte { return make([]byte, 16<<20) })

func newSearcher(name string, factory driver.EnvironmentFactory, config Config, stop context.CancelCauseFunc) (*searcher, error) {
	if factory.World() == models.Sim {
		allocateBallast()
	}
	s := &searcher{Config: config, factory: factory, subject: factory.Subject(), name: name, startedAt: time.Now(), stop: stop, findings: map[cause]*finding{}}
	s.progress = runner.Progress{What: name + " " + s.subject.Name, Unit: "runs"}
	b := &s.Base
	b.Name, b.Description, b.Faults, b.Expect, b.May, b.Racy, b.World = name, "", nil, nil, nil, false, 0
	s.Jobs, s.Faults = max(s.Jobs, 1), max(s.Faults, 1)
	if b.Workload.Operations == 0 {
		return s, nil
	}
	return s, runner.ResolveScenario(s.subject, b)
}

func (s *searcher) newPlanner() planner.Planner {
	return planner.New(s.constraints(), s.subject, s.factory.World())
}

// A searchWorker is one worker's part in a search.
type searchWorker struct {
	*searcher
	runner   *runner.Runner
	counters runCounters
}

// runTasks calls runTask for each index below taskCount, roughly in order, on all workers.
func (s *searcher) runTasks(ctx context.Context, taskCount int, runTask func(context.Context, *searchWorker, int) error) error {
	workerCount, chunkSize := s.CountWorkers(s.factory, taskCount), 1
	if s.factory.World() == models.Sim {
		chunkSize = min(max(taskCount/(8*workerCount), 1), maxChunkSize)
	}
	return runner.RunEach(ctx, workerCount, (taskCount+chunkSize-1)/chunkSize, func(ctx context.Context, worker *runner.Worker, chunk int) error {
		w := &searchWorker{searcher: s, runner: worker.UseFactory(s.factory)}
		defer w.flushCounters()
		for i := chunk * chunkSize; i < min((chunk+1)*chunkSize, taskCount); i++ {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := runTask(ctx, w, i); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *searchWorker) flushCounters() {
	w.counters.unconfirmed = w.runner.TakeUnconfirmedCount()
	w.updateProgress(func(p *runner.Progress) {
		w.totals.add(&w.counters)
		p.Done = w.totals.runs
	})
	w.counters = runCounters{}
}

// updateProgress calls update under the searcher's mutex, and reports the new progress.
func (s *searcher) updateProgress(update func(*runner.Progress)) {
	s.mu.Lock()
	update(&s.progress)
	s.progress.Findings = len(s.findings)
	progress := s.progress
	if s.name == "fuzz" && s.Runs == 0 {
		progress.Total = 0
	}
	s.mu.Unlock()
	s.ReportProgress(progress)
}

// planRuns adds to the total number of runs, or subtracts from it if count is negative.
func (s *searcher) planRuns(count int) {
	s.updateProgress(func(p *runner.Progress) { p.Total += count })
}

// describeEarlyStop says why the search ended early, and after how many runs.
func (s *searcher) describeEarlyStop(ctx context.Context) string {
	runs := format.Count(s.totals.runs, "run")
	if s.progress.Total > s.totals.runs {
		runs = format.Int(s.totals.runs) + " of " + format.Count(s.progress.Total, "run")
	}
	return fmt.Sprintf("%s after %s of %s", runner.DescribeStop(ctx), runs, s.subject.Name)
}

// runScenario runs and checks a scenario. An error includes the scenario, since the user has not seen it.
func (w *searchWorker) runScenario(ctx context.Context, s *scenarios.Scenario) (h *models.History, result *checker.Result, err error) {
	if w.name == "fuzz" { // it draws many faults that cannot fire
		h, err = w.runner.Run(ctx, s)
	} else {
		h, err = w.runner.RunUntilFired(ctx, s)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w\n\nThe scenario was:\n%s", err, s.Marshal())
	}
	return h, w.runner.Check(h), nil
}

// runAndRecord makes the run at an index in the search's order, and records its outcome.
func (w *searchWorker) runAndRecord(ctx context.Context, runIndex int, s *scenarios.Scenario) error {
	h, result, err := w.runScenario(ctx, s)
	if err == nil {
		_, err = w.recordRun(ctx, runIndex, h, result, s, nil)
	}
	return err
}

// recordRun counts the last run and records its failures, whose causes it returns. For inherited, see classifyFailures.
func (w *searchWorker) recordRun(ctx context.Context, runIndex int, h *models.History, result *checker.Result, s *scenarios.Scenario, inherited []cause) ([]cause, error) {
	c := &w.counters
	c.runs++
	c.roundTrips += h.Costs.RoundTrips
	c.unfired += len(result.Unfired)
	for i := range h.Faults {
		if !slices.Contains(result.Unfired, i) {
			c.fired[h.Faults[i].Do]++
		}
	}
	for found := uint64(result.Found); found != 0; found &= found - 1 {
		c.seen[bits.TrailingZeros64(found)]++
	}
	if h.World == models.Live || runIndex <= crossCheckFirstCount || runIndex%crossCheckInterval == 0 {
		isChecked, err := spec.CrossCheck(h, &result.CheckResult, crossCheckTimeout)
		if err != nil {
			return nil, fmt.Errorf("%w\n\nThe scenario was:\n%s", err, s.Marshal())
		}
		if isChecked {
			c.crossChecked++
		}
	}
	switch result.VerdictIgnoringUnfired() {
	case models.Inconclusive:
		c.inconclusive++
		return nil, w.keepEarliestCase(&w.firstInconclusive, &w.firstInconclusiveIndex, runIndex, h, s)
	case models.Fail:
		return w.classifyFailures(ctx, runIndex, h, result, s, inherited)
	}
	return nil, nil
}

// keepEarliestCase stores the case of the last run in kept, unless that has one with a lower index.
func (w *searchWorker) keepEarliestCase(kept **models.Case, keptIndex *int, runIndex int, h *models.History, s *scenarios.Scenario) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if *kept != nil && *keptIndex <= runIndex {
		return nil
	}
	c, err := w.runner.NewCase(h, s)
	*kept, *keptIndex = &c, runIndex
	return err
}

// checkPartitioning runs the partitioning scenario, if the subject has one, in the first shard.
func (w *searchWorker) checkPartitioning(ctx context.Context) error {
	scenario, ok := runner.PartitioningScenario(w.subject, w.Base)
	if !ok || !w.Owns(0) {
		return nil
	}
	w.planRuns(1)
	return w.runAndRecord(ctx, 1, &scenario)
}
