// Package shrink minimizes a failing scenario of the simulator to a witness.
package shrink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/planner"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

const (
	// scheduleCount is how many seeded schedules a witness must fail under to count as reproducible.
	scheduleCount = 96
	// maxRoundTrips bounds the work on one witness.
	maxRoundTrips = 20_000_000
	// maxVariantRoundTrips bounds the work on the timing variants of one scenario. Retries can make their number
	// unbounded, and they must leave most of maxRoundTrips for simplification.
	maxVariantRoundTrips = 400_000
	// maxPreferredNth is the highest Nth of the sites whose timing variants are tried first. A later repeat of a step is
	// seldom the same step under another schedule.
	maxPreferredNth = 8
)

// A reproducibility says under which schedules a scenario shows an anomaly.
type reproducibility int

const (
	noSchedule      reproducibility = iota
	ownScheduleOnly                 // only under its own seeded schedule, so only in the simulator
	someSchedules                   // under the default schedule, and not under all others
	allSchedules                    // under every schedule tried
)

// A shrinker turns a failing scenario into a witness: first as reproducible as possible, then as small.
type shrinker struct {
	ctx    context.Context
	runner *runner.Runner
	planner.Constraints
	kind       models.Kind
	roundTrips int
	err        error
	// seeds are 1 to scheduleCount. The last that hid the anomaly is first, since it is likely to hide it again.
	seeds []uint64

	best            scenarios.Scenario
	reproducibility reproducibility
}

// Minimize shrinks a scenario that shows a kind of anomaly in the simulator, and returns the witness's case.
func Minimize(ctx context.Context, r *runner.Runner, constraints planner.Constraints, s scenarios.Scenario, kind models.Kind) (_ models.Case, isRacy bool, _ error) {
	sh := &shrinker{ctx: ctx, runner: r, Constraints: constraints, kind: kind, best: s}
	for seed := range uint64(scheduleCount) {
		sh.seeds = append(sh.seeds, seed+1)
	}
	sh.reproducibility = sh.measureReproducibility(s, ownScheduleOnly)
	if sh.reproducibility == noSchedule && sh.err == nil {
		return models.Case{}, false, fmt.Errorf("%s is not deterministic: this scenario showed %s, and does not when it is run again\n\n%s",
			r.Subject().Name, kind, s.Marshal())
	}
	sh.stabilize()
	sh.simplify()
	if sh.stabilize() {
		sh.simplify()
	}
	sh.shrinkDurations()
	if sh.err != nil {
		return models.Case{}, false, sh.err
	}

	witness, note := sh.best, ""
	switch sh.reproducibility {
	case ownScheduleOnly:
		witness.World, note = models.Sim, "The witness needs its seeded schedule, so it replays only in the simulator."
	case someSchedules:
		witness.Racy, note = true, "The witness depends on timing: some schedules hide the anomaly, so real servers get several tries."
	}
	h, err := r.Run(ctx, &witness)
	if err != nil {
		return models.Case{}, false, err
	}
	c, err := r.NewCase(h, &witness)
	if note != "" {
		c.Notes = append(c.Notes, note)
	}
	return c, sh.reproducibility < allSchedules, err
}

func (sh *shrinker) isExhausted() bool { return sh.err != nil || sh.roundTrips > maxRoundTrips }

func (sh *shrinker) showsAnomaly(s *scenarios.Scenario) bool {
	if sh.err != nil {
		return false
	}
	h, err := sh.runner.Run(sh.ctx, s)
	sh.roundTrips += h.Costs.RoundTrips
	if err != nil {
		sh.err = err
		return false
	}
	return runner.ShowsAnomaly(sh.runner.Check(h), sh.kind)
}

// measureReproducibility stops early, with noSchedule, once the result is known to be below minLevel.
func (sh *shrinker) measureReproducibility(s scenarios.Scenario, minLevel reproducibility) reproducibility {
	switch {
	case s.Seed != 0 && minLevel > ownScheduleOnly || !sh.showsAnomaly(&s):
		return noSchedule
	case s.Seed != 0:
		return ownScheduleOnly
	}
	for i, seed := range sh.seeds {
		s.Seed = seed
		if sh.isExhausted() || !sh.showsAnomaly(&s) {
			copy(sh.seeds[1:], sh.seeds[:i])
			sh.seeds[0] = seed
			return someSchedules
		}
	}
	return allSchedules
}

// tryCandidate replaces the best scenario with s if its reproducibility is at least minLevel.
func (sh *shrinker) tryCandidate(s scenarios.Scenario, minLevel reproducibility) bool {
	// A hold that stabilize added must not replace all the faults that Only requested.
	isRequested := func(f faults.Fault) bool { return sh.AllowsKind(f.Do) }
	if sh.isExhausted() || len(s.Faults) > 0 && !slices.ContainsFunc(s.Faults, isRequested) || sh.exceedsOutage(&s) {
		return false
	}
	level := sh.measureReproducibility(s, minLevel)
	if level >= minLevel {
		sh.best, sh.reproducibility = s, level
	}
	return level >= minLevel
}

// exceedsOutage reports whether the faults of s exceed the search's cap, as they can after a change of timers.
func (sh *shrinker) exceedsOutage(s *scenarios.Scenario) bool {
	timers := s.Timers.Resolved(sh.runner.Subject().Broker)
	var total time.Duration
	for _, f := range s.Faults {
		total += scenarios.Outage(f, timers)
	}
	return sh.Outage > 0 && total > sh.Outage
}

func (sh *shrinker) simplify() {
	for progress := true; progress && !sh.isExhausted(); {
		progress = false
		for candidate := range listSimplifications(sh.best, sh.Base.Timers) {
			progress = sh.tryCandidate(candidate, sh.reproducibility)
			if progress || sh.isExhausted() {
				break
			}
		}
	}
}

// stabilize looks for a more reproducible scenario under the default schedule: with one fault's timing changed, or with a hold or a
// pause added that forces what the schedule did by chance. It reports whether it found one.
func (sh *shrinker) stabilize() bool {
	before := sh.reproducibility
	const maxOperations = 8
	if sh.reproducibility == allSchedules || sh.best.Workload.Operations > maxOperations {
		return false
	}
	defaults := sh.best
	defaults.Seed = 0
	sequential := defaults
	sequential.Workload.Clients, sequential.Workload.Eager, sequential.Workload.Rate = 1, false, 0
	sh.tryTimingVariants(sequential)
	if w := defaults.Workload; w.Clients > 1 || w.Eager || w.Rate > 0 {
		sh.tryTimingVariants(defaults)
	}
	return sh.reproducibility > before
}

// tryTimingVariants tries base and then its timing variants, until one fails under all schedules or they have used
// maxVariantRoundTrips.
func (sh *shrinker) tryTimingVariants(base scenarios.Scenario) {
	roundTripLimit := sh.roundTrips + maxVariantRoundTrips
	isDone := func() bool { return sh.reproducibility == allSchedules || sh.roundTrips > roundTripLimit }
	if !isDone() {
		sh.tryCandidate(base, sh.reproducibility+1)
	}
	if isDone() {
		return
	}
	for _, candidate := range sh.listTimingVariants(base) {
		sh.tryCandidate(candidate, sh.reproducibility+1)
		if isDone() {
			return
		}
	}
}

func (sh *shrinker) listTimingVariants(base scenarios.Scenario) (list []scenarios.Scenario) {
	anyKind := planner.Constraints{Base: base}
	strategyPlanner := planner.NewStrategyPlanner(&anyKind, sh.runner.Subject().Broker, models.Sim)
	unfaulted := base
	unfaulted.Faults = nil
	addVariant := func(others []faults.Fault, f faults.Fault) {
		if sh.ClampToOutage(others, &f, strategyPlanner.Timers) {
			s := base
			s.Faults = append(slices.Clone(others), f)
			slices.SortStableFunc(s.Faults, func(a, b faults.Fault) int { return a.Operation - b.Operation })
			list = append(list, s)
		}
	}
	for i, old := range base.Faults {
		if old.Step == 0 {
			continue
		}
		for _, candidate := range strategyPlanner.ListCandidates(&unfaulted, old.Site) {
			if candidate.Fault.Do == old.Do {
				addVariant(slices.Delete(slices.Clone(base.Faults), i, i+1), candidate.Fault)
			}
		}
	}
	if len(base.Faults) >= max(sh.MaxFaults, planner.MaxExploreFaults) {
		return list
	}
	h, err := sh.runner.Run(sh.ctx, &base)
	if sh.err == nil {
		sh.err = err
	}
	sites := planner.ListSites(h, false, false)
	slices.SortStableFunc(sites, func(a, b faults.Site) int { return max(a.Nth, maxPreferredNth) - max(b.Nth, maxPreferredNth) })
	for _, site := range sites {
		for _, candidate := range strategyPlanner.ListCandidates(&unfaulted, site) {
			if candidate.Fault.Do == faults.Hold {
				addVariant(base.Faults, candidate.Fault)
			}
		}
		addVariant(base.Faults, faults.Fault{Do: faults.Pause, Site: site, For: strategyPlanner.Medium})
	}
	return list
}

// roundDurations are the durations to which a witness's faults are reduced.
var roundDurations = func() (list []time.Duration) {
	for unit := 100 * time.Millisecond; unit < time.Hour; unit *= 10 {
		list = append(list, unit, unit*3/2, unit*2, unit*3, unit*4, unit*6)
	}
	return list
}()

// shrinkDurations reduces each For and Wait to a value in roundDurations. It picks the value above the smallest that
// fails, as a margin for timing jitter on real servers.
func (sh *shrinker) shrinkDurations() {
	for i := range sh.best.Faults {
		for _, field := range []func(*faults.Fault) *time.Duration{
			func(f *faults.Fault) *time.Duration { return &f.For },
			func(f *faults.Fault) *time.Duration { return &f.Wait },
		} {
			previousFailed := false
			for _, length := range roundDurations {
				if length >= *field(&sh.best.Faults[i]) || sh.isExhausted() {
					break
				}
				s := sh.best
				s.Faults = slices.Clone(s.Faults)
				*field(&s.Faults[i]) = length
				if previousFailed && length >= minFaultDuration && sh.tryCandidate(s, sh.reproducibility) {
					break
				}
				previousFailed = sh.measureReproducibility(s, sh.reproducibility) >= sh.reproducibility
			}
		}
	}
}

// minFaultDuration is the lower bound of shrinkDurations. On a busy machine, a shorter fault may end before it has an effect.
const minFaultDuration = 400 * time.Millisecond
