package compare

import (
	"context"
	"slices"
	"sort"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/internal/search"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// outageDurations returns the ascending candidates for an outage tolerance, up to maxDuration. The first represents no
// outage: a process restarts immediately, and a connection is closed only once.
func outageDurations(maxDuration time.Duration) (durations []time.Duration) {
	durations = append(durations, time.Millisecond)
	for next := 100 * time.Millisecond; next < maxDuration; {
		durations = append(durations, next)
		switch {
		case next < time.Second:
			next += 100 * time.Millisecond
		case next < time.Minute:
			next += time.Second
		default:
			next += 10 * time.Second
		}
	}
	return append(durations, maxDuration)
}

// findOutageTolerance finds the longest outage for which exploration with vendor default timers finds no violation.
//
// A full exploration at every bisection step would be slow. Each finding is therefore bisected alone, and the
// exploration is repeated just below the shortest failing duration until it finds nothing.
func (ev *evaluation) findOutageTolerance(ctx context.Context) error {
	base := scenarios.Scenario{Contract: ev.contract, Timers: models.StockTimers()}
	durations := outageDurations(scenarios.MaxTimerDuration(base.Timers, ev.Broker))
	explore := func(index int) ([]models.Case, error) {
		r, err := ev.explore(ctx, search.Config{Base: base, Outage: durations[index]})
		if err != nil {
			return nil, err
		}
		return filterViolations(r), nil
	}

	found, err := explore(0)
	if err != nil {
		return err
	}
	if len(found) > 0 {
		c := slices.MinFunc(found, func(a, b models.Case) int { return int(a.Group.Kind) - int(b.Group.Kind) })
		ev.recordFailingOutage(0, c, *c.Group)
		return nil
	}

	var shortest models.Case
	safeIndex := len(durations) - 1
	for safeIndex > 0 {
		if found, err = explore(safeIndex); err != nil {
			return err
		}
		if len(found) == 0 {
			break
		}
		failingIndex := safeIndex
		shortest = found[0]
		for _, c := range found {
			index, shorter, err := ev.bisectOutage(ctx, c, durations[:failingIndex])
			if err != nil {
				return err
			}
			if index < failingIndex {
				failingIndex, shortest = max(index, 1), shorter
			}
		}
		safeIndex = failingIndex - 1
	}
	ev.Outage.Survives = faults.Duration(durations[safeIndex])
	if shortest.Group != nil {
		ev.recordFailingOutage(durations[safeIndex+1], shortest, *shortest.Group)
	}
	return nil
}

func (ev *evaluation) recordFailingOutage(duration time.Duration, c models.Case, group models.Group) {
	group.Cause += ", with the vendor default timeouts"
	if duration > 0 {
		group.Cause += ", for " + format.Duration(duration)
	}
	name := "stock-" + ev.contract.Delivery.String() + "-" + ev.contract.Order.String()
	ev.Outage.BreaksAt, ev.Outage.Seen = faults.Duration(duration), models.AnomalyCases{group.Kind: ev.addWitness(c, name, group)}
}

// bisectOutage returns the lowest index in durations at which finding reproduces, with that run's case. It returns
// len(durations) if there is none.
func (ev *evaluation) bisectOutage(ctx context.Context, finding models.Case, durations []time.Duration) (index int, shortest models.Case, err error) {
	witnesses, err := scenarios.Parse(finding.Scenario, []byte(finding.WitnessText))
	if err != nil {
		return 0, shortest, err
	}
	reproduces := func(index int) bool {
		if err != nil {
			return true
		}
		var r *models.Result
		// A shortened fault may keep a later one from being injected. Such a run does not make the comparison
		// inconclusive.
		r, err = runner.Run(ctx, []runner.Job{{Factory: ev.Sim, Scenario: clampOutage(witnesses[0], durations[index])}}, runner.Options{})
		if err != nil || len(r.Cases) == 0 {
			return false
		}
		ev.stats.Add(r.Stats)
		c := r.Cases[0]
		if c.Verdict != models.Fail || !c.Broken().Has(finding.Group.Kind) {
			return false
		}
		c.Group = finding.Group
		shortest = c
		return true
	}
	// Max findings do not reproduce below the duration of an earlier one, which a single run shows.
	if !reproduces(len(durations) - 1) {
		return len(durations), shortest, err
	}
	index = sort.Search(len(durations)-1, reproduces)
	return index, shortest, err
}

// clampOutage returns s with its faults shortened to a total duration of at most outage.
func clampOutage(s scenarios.Scenario, outage time.Duration) scenarios.Scenario {
	original := s.Faults
	s.Faults = nil
	for _, f := range original {
		if scenarios.ClampFault(&f, outage, s.Timers) {
			s.Faults = append(s.Faults, f)
			outage -= scenarios.Outage(f, s.Timers)
		}
	}
	return s
}
