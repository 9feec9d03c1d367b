package search

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/planner"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// An explorer tries every candidate fault at every site, one level of faults at a time.
type explorer struct {
	*searcher
	planner          planner.Planner
	sites            []*rootSite
	previousRunCount int // the runs of the levels before the current one
}

// A branch is a run that further faults can be added to.
type branch struct {
	scenario  scenarios.Scenario
	root      *rootSite // nil for a run with no faults
	sites     []faults.Site
	causes    []cause
	isUnfired bool
}

// A plannedRun is a branch with one more fault.
type plannedRun struct {
	parent *branch
	root   *rootSite
	planner.Candidate
	rank int // among the candidates at its site
}

func (r *plannedRun) buildScenario() scenarios.Scenario {
	s := r.parent.scenario
	s.Faults = append(slices.Clip(s.Faults), r.Fault)
	if r.Workload != nil {
		s.Workload = *r.Workload
	}
	return s
}

// Explore runs a small workload without faults, and then tries each fault at each of its sites. Second faults are tried
// at the sites that follow the first in that run, since steps of recovery exist only there.
func Explore(ctx context.Context, factory driver.EnvironmentFactory, config Config) (*models.Result, error) {
	if config.Faults > planner.MaxExploreFaults {
		return nil, fmt.Errorf("explore takes at most %d faults per run, got %d; use fuzz for more", planner.MaxExploreFaults, config.Faults)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s, err := newSearcher("explore", factory, config, stop)
	if err != nil {
		return nil, err
	}
	e := &explorer{searcher: s, planner: s.newPlanner()}
	baselines := e.planner.BaselineScenarios()
	roots, err := e.runBaselines(ctx, baselines)
	var branches []*branch
	if err == nil {
		branches, err = e.runFirstFaults(ctx, e.planFirstFaults(roots))
	}
	if err == nil && s.Faults > 1 {
		err = e.runSecondFaults(ctx, branches)
	}

	endedEarly := err != nil
	workload := describeWorkload(&baselines[0].Workload)
	if s.subject.IsService && s.Base.Workload.Operations == 0 {
		workload = "one operation of each kind, and a second during holds and lasting drops"
	}
	result, err := s.buildResult(ctx, workload, err)
	if result == nil {
		return nil, err
	}
	result.Searches[0].SitesKnown = len(e.sites)
	if e.addSiteCoverage(result) > 0 || endedEarly {
		result.Searches[0].RunsPlanned = s.progress.Total
		runner.AddIncompleteReasons(result, s.describeEarlyStop(ctx))
	}
	result.Finalize()
	return result, err
}

// runBranch makes one run and returns it as a branch. A run of another shard is made only to learn its sites.
func (e *explorer) runBranch(ctx context.Context, w *searchWorker, runIndex int, s scenarios.Scenario, isOwned, listsSites bool, inherited []cause) (*branch, error) {
	h, result, err := w.runScenario(ctx, &s)
	if err != nil {
		return nil, err
	}
	b := &branch{scenario: s, isUnfired: len(result.Unfired) > 0}
	if listsSites && len(result.Unfired) == 0 && len(result.InvalidReasons) == 0 {
		b.sites = planner.ListSites(h, len(s.Faults) > 0, e.subject.IsService)
	}
	if len(s.Faults) == 0 {
		if err := w.keepEarliestCase(&w.passingCase, &w.passingCaseIndex, runIndex, h, &s); err != nil {
			return nil, err
		}
	}
	if isOwned {
		b.causes, err = w.recordRun(ctx, runIndex, h, result, &s, inherited)
	} else {
		b.causes = w.listUnattributedCauses(h, result)
	}
	return b, err
}

func (e *explorer) runBaselines(ctx context.Context, baselines []scenarios.Scenario) ([]*branch, error) {
	roots := make([]*branch, len(baselines))
	e.previousRunCount = len(baselines)
	return roots, e.runTasks(ctx, len(baselines), func(ctx context.Context, w *searchWorker, i int) (err error) {
		roots[i], err = e.runBranch(ctx, w, i+1, baselines[i], e.Owns(0), true, nil)
		return err
	})
}

// planFirstFaults lists the runs with one fault, the most likely to fail first, and records their sites.
func (e *explorer) planFirstFaults(roots []*branch) (runs []plannedRun) {
	ownedCount := 0
	for _, root := range roots {
		for _, site := range root.sites {
			candidates := e.planner.ListCandidates(&root.scenario, site)
			if len(candidates) == 0 {
				continue
			}
			first := &rootSite{Site: site, name: site.String()}
			if requests := root.scenario.Workload.Requests; len(requests) > 0 {
				first.name += " (" + requests[(site.Operation-1)%len(requests)] + ")"
			}
			first.isOwned = e.ownsSite(len(e.sites), first.name)
			if first.isOwned {
				ownedCount += len(candidates)
			}
			first.remainingCount.Store(int64(len(candidates) + e.Faults - 1))
			e.sites = append(e.sites, first)
			for rank, candidate := range candidates {
				runs = append(runs, plannedRun{root, first, candidate, rank})
			}
		}
	}
	// Commits and sends go first, and among them the simplest faults at the sites of highest priority.
	slices.SortStableFunc(runs, func(a, b plannedRun) int {
		priority, otherPriority := planner.SitePriority(a.root.Site), planner.SitePriority(b.root.Site)
		return cmp.Or(priority/3-otherPriority/3, a.rank-b.rank, priority-otherPriority)
	})
	e.planRuns(e.totals.runs + ownedCount)
	return runs
}

func (e *explorer) runFirstFaults(ctx context.Context, runs []plannedRun) ([]*branch, error) {
	branches := make([]*branch, len(runs))
	isLive := e.factory.World() == models.Live
	runAt := func(ctx context.Context, w *searchWorker, i int) (*branch, error) {
		r := &runs[i]
		if !r.root.isOwned && (e.Faults == 1 || isLive) {
			return nil, nil
		}
		b, err := e.runBranch(ctx, w, e.previousRunCount+i+1, r.buildScenario(), r.root.isOwned, e.Faults > 1, r.parent.causes)
		if err != nil {
			return nil, err
		}
		b.root, branches[i] = r.root, b
		r.root.remainingCount.Add(-1)
		if b.isUnfired && isLive {
			r.root.unfiredCount.Add(1)
		}
		return b, nil
	}
	var err error
	if e.subject.IsService {
		err = e.runServiceFaults(ctx, runs, runAt)
	} else {
		err = e.runTasks(ctx, len(runs), func(ctx context.Context, w *searchWorker, i int) error {
			_, err := runAt(ctx, w, i)
			return err
		})
	}
	e.previousRunCount += len(runs)
	return slices.DeleteFunc(branches, func(b *branch) bool { return b == nil }), err
}

func (e *explorer) runSecondFaults(ctx context.Context, branches []*branch) error {
	// The pairs are too many to list, so only the index of each site's first run is kept.
	type span struct {
		parent     *branch
		site       faults.Site
		firstIndex int
	}
	var spans []span
	runCount, ownedCount := 0, 0
	for _, b := range branches {
		for _, site := range b.sites {
			count := len(e.planner.ListCandidates(&b.scenario, site))
			if count > 0 {
				spans = append(spans, span{b, site, runCount})
			}
			b.root.remainingCount.Add(int64(count))
			runCount += count
			if b.root.isOwned {
				ownedCount += count
			}
		}
	}
	for _, site := range e.sites {
		site.remainingCount.Add(-1)
	}
	e.planRuns(ownedCount)
	return e.runTasks(ctx, runCount, func(ctx context.Context, w *searchWorker, i int) error {
		span := &spans[sort.Search(len(spans), func(n int) bool { return spans[n].firstIndex > i })-1]
		parent := span.parent
		if !parent.root.isOwned {
			return nil
		}
		r := plannedRun{parent: parent, Candidate: e.planner.ListCandidates(&parent.scenario, span.site)[i-span.firstIndex]}
		_, err := e.runBranch(ctx, w, e.previousRunCount+i+1, r.buildScenario(), true, false, parent.causes)
		if err == nil {
			parent.root.remainingCount.Add(-1)
		}
		return err
	})
}
