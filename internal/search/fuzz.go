package search

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/planner"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

const (
	unbounded = math.MaxInt / 2
	// maxLiveOutage keeps a run on real servers from spending its time on one long fault.
	maxLiveOutage = 6 * time.Second
)

// Fuzz runs scenarios drawn from a seed, until it has made config.Runs or the context's deadline has passed. The scenario
// at each index depends only on the seed, so neither jobs nor shards change what is found.
func Fuzz(ctx context.Context, factory driver.EnvironmentFactory, config Config) (*models.Result, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s, err := newSearcher("fuzz", factory, config, stop)
	if err != nil {
		return nil, err
	}
	space, err := s.buildSpace(ctx)
	if err == nil {
		shardCount := max(s.Shard.Of, 1)
		s.planRuns((s.Runs + shardCount - max(s.Shard.Index, 1)) / shardCount)
		err = s.runTasks(ctx, cmp.Or(s.Runs, unbounded), func(ctx context.Context, w *searchWorker, i int) error {
			if !s.Owns(i) {
				return nil
			}
			if i == 0 {
				if err := w.checkPartitioning(ctx); err != nil {
					return err
				}
			}
			scenario := space.Generate(s.Seed*0x9e3779b97f4a7c15 + uint64(i))
			return w.runAndRecord(ctx, i+1, &scenario)
		})
	}

	workload := "drawn anew for each run"
	if s.Base.Workload.Operations > 0 {
		workload = describeWorkload(&s.Base.Workload)
	}
	result, err := s.buildResult(ctx, workload, err)
	if result == nil {
		return nil, err
	}
	// Running out of time is how fuzzing ends, unless it was asked for more runs or never got to a fault.
	isTimeUp := errors.Is(ctx.Err(), context.DeadlineExceeded) && s.Runs == 0 && len(result.Searches[0].Fired) > 0
	if ctx.Err() != nil && !isTimeUp || err != nil {
		runner.AddIncompleteReasons(result, s.describeEarlyStop(ctx))
	}
	result.Finalize()
	return result, err
}

// buildSpace discovers the kinds of step of the subject, and returns the space of scenarios to draw from.
func (s *searcher) buildSpace(ctx context.Context) (scenarios.Space, error) {
	space := scenarios.Space{Base: s.Base, Broker: s.subject.Broker, Kinds: s.Only, MaxFaults: s.Faults, Outage: s.Outage}
	if len(space.Kinds) == 0 {
		space.Kinds = faults.Kinds()
	}
	if s.factory.World() == models.Live && s.Outage == 0 {
		space.Outage = maxLiveOutage
	}
	if s.subject.IsService && s.Base.Workload.Operations == 0 {
		space.Base.Workload.Requests = s.subject.RequestNames()
	}
	for _, role := range s.subject.Roles {
		space.Roles = append(space.Roles, role.Name)
	}
	err := s.runTasks(ctx, 1, func(ctx context.Context, w *searchWorker, _ int) (err error) {
		space.Sites, err = w.discoverStepKinds(ctx)
		return err
	})
	if s.ByClock || len(space.Sites) == 0 {
		space.Sites = nil
		space.Kinds = slices.DeleteFunc(slices.Clone(space.Kinds), func(k faults.Kind) bool { return k == faults.Drop || k == faults.Hold })
		if len(space.Kinds) == 0 && err == nil {
			err = fmt.Errorf("cannot inject drop or hold faults: the baseline run of %q recorded no steps", s.subject.Name)
		}
	}
	return space, err
}

// discoverStepKinds runs without faults and then, in the simulator, with a kill at each kind of step, which shows the
// steps of recovery.
func (w *searchWorker) discoverStepKinds(ctx context.Context) (kinds []faults.Site, err error) {
	for _, baseline := range w.newPlanner().BaselineScenarios() {
		h, _, err := w.runScenario(ctx, &baseline)
		if err != nil {
			return nil, err
		}
		if err := w.keepEarliestCase(&w.passingCase, &w.passingCaseIndex, 1, h, &baseline); err != nil {
			return nil, err
		}
		if kinds = planner.MergeStepKinds(kinds, planner.ListSites(h, false, w.subject.IsService)); h.World == models.Live {
			continue
		}
		for _, site := range slices.Clone(kinds) {
			site.Operation, site.Nth = 1, 1
			baseline.Faults = []faults.Fault{{Do: faults.Kill, Site: site}}
			if h, _, err = w.runScenario(ctx, &baseline); err != nil {
				return nil, err
			}
			kinds = planner.MergeStepKinds(kinds, planner.ListSites(h, true, false))
		}
	}
	return kinds, nil
}
