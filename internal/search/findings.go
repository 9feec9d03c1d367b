package search

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/internal/shrink"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/scenarios"
)

// A finding is the failing runs that have one cause. The run with the lowest index represents them all, so that the
// finding does not depend on which worker finished first.
type finding struct {
	runCount      int
	firstRunIndex int
	isRacy        bool
	isAnnounced   bool
	scenario      scenarios.Scenario
	witnessCase   *models.Case // nil in the simulator, until the scenario has been shrunk
}

func (f *finding) buildCase(c cause) models.Case {
	witnessCase := *f.witnessCase
	witnessCase.Scenario = formatWitnessName(c)
	witnessCase.Group = &models.Group{Kind: c.kind, Cause: c.String(), Runs: f.runCount, First: f.firstRunIndex, Racy: f.isRacy, Operation: c.operation}
	// The group's own kind comes first.
	witnessCase.Findings = slices.Clone(witnessCase.Findings)
	if i := slices.IndexFunc(witnessCase.Findings, func(f models.Finding) bool { return f.Kind == c.kind }); i > 0 {
		witnessCase.Findings[0], witnessCase.Findings[i] = witnessCase.Findings[i], witnessCase.Findings[0]
	}
	return witnessCase
}

// classifyFailures records each violation of the last run under its cause, and returns those causes. inherited has the
// causes of the same scenario without its last fault; a violation that is among them has that cause again.
func (w *searchWorker) classifyFailures(ctx context.Context, runIndex int, h *models.History, result *checker.Result, s *scenarios.Scenario, inherited []cause) ([]cause, error) {
	var observedCase *models.Case
	if h.World == models.Live {
		c, err := w.runner.NewCase(h, s)
		if err != nil {
			return nil, err
		}
		observedCase = &c
	}
	fired, causes := listFiredFaults(h), w.listUnattributedCauses(h, result) // the runs below overwrite h and result
	for i, unattributed := range causes {
		c, minimal := unattributed, *s
		if index := slices.IndexFunc(inherited, func(other cause) bool { return other.kind == c.kind && other.scope == c.scope }); index >= 0 {
			c = inherited[index]
		} else if c.hasSplitKey {
			minimal, _ = runner.PartitioningScenario(w.subject, w.Base)
		} else if needed, reduced, err := w.minimizeFaults(ctx, c, *s, fired); err == nil {
			c, minimal = computeCause(c.kind, s, needed), reduced
		} else if observedCase == nil {
			return nil, err
		} else {
			c = computeCause(c.kind, s, fired) // what real servers showed is kept, even with no time left to minimize it
		}
		c.scope = unattributed.scope
		causes[i] = c
		if w.recordFailure(c, runIndex, minimal, observedCase) && observedCase != nil {
			if err := w.confirmFinding(ctx, c, runIndex, minimal, *observedCase); err != nil {
				return causes[:i+1], err
			}
		}
		if w.FailFast && !c.isKnown {
			w.stop(runner.ErrFailFast)
		}
	}
	return causes, nil
}

// listUnattributedCauses returns a cause with no fault for each kind of violation in a run.
func (s *searcher) listUnattributedCauses(h *models.History, result *checker.Result) (causes []cause) {
	for _, kind := range result.Violations.List() {
		causes = append(causes, cause{kind: kind, scope: s.computeScope(kind, h, result)})
	}
	return causes
}

// minimizeFaults returns the fired faults that a violation needs, and a scenario with those.
func (w *searchWorker) minimizeFaults(ctx context.Context, c cause, s scenarios.Scenario, fired []firedFault) ([]firedFault, scenarios.Scenario, error) {
	withFaults := func(list []firedFault) scenarios.Scenario {
		reduced := s
		reduced.Faults = make([]faults.Fault, len(list))
		for i, f := range list {
			reduced.Faults[i] = s.Faults[f.fault]
		}
		return reduced
	}
	needed, lastFailing, removableCount := fired, s, len(fired)
	if w.name == "explore" { // it has already run the scenario without its last fault
		removableCount--
	}
	for i := removableCount - 1; i >= 0; i-- {
		without := slices.Delete(slices.Clone(needed), i, i+1)
		reduced := withFaults(without)
		w.runner.Reset()
		h, result, err := w.runScenario(ctx, &reduced)
		if err != nil {
			return nil, s, err
		}
		if runner.ShowsAnomaly(result, c.kind) && w.computeScope(c.kind, h, result).operation == c.operation {
			needed, lastFailing = without, reduced
		}
	}
	// Even a fault that never fires can shift a seeded schedule, so the shrinker starts from a run that was seen to fail.
	if w.factory.World() == models.Sim {
		return needed, lastFailing, nil
	}
	return needed, withFaults(needed), nil
}

// recordLateRuns adds the findings of runs that failed only after their end. They follow all others in the search's order.
func (s *searcher) recordLateRuns(runs []driver.LateRun) error {
	for i, run := range runs {
		witnessCase, err := runner.NewLateCase(&run)
		if err != nil {
			return err
		}
		for _, unattributed := range s.listUnattributedCauses(run.History, new(checker.Checker).Check(run.History)) {
			c := computeCause(unattributed.kind, &run.Scenario, listFiredFaults(run.History))
			c.scope = unattributed.scope
			s.recordFailure(c, math.MaxInt32-len(runs)+i, run.Scenario, &witnessCase)
		}
	}
	return nil
}

// recordFailure counts a failing run, and reports whether it now represents its finding.
func (s *searcher) recordFailure(c cause, runIndex int, scenario scenarios.Scenario, observedCase *models.Case) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.findings[c]
	if f == nil {
		f = &finding{firstRunIndex: math.MaxInt}
		s.findings[c] = f
	}
	f.runCount++
	if runIndex >= f.firstRunIndex {
		return false
	}
	f.firstRunIndex, f.scenario, f.witnessCase = runIndex, scenario, observedCase
	return true
}

// confirmFinding repeats a failing run on real servers from a clean state, first with no more operations than its faults
// name. Each run takes seconds, so that is the only shrinking.
func (w *searchWorker) confirmFinding(ctx context.Context, c cause, runIndex int, s scenarios.Scenario, witnessCase models.Case) error {
	s.Name, s.Seed = formatWitnessName(c), 0
	racy := s
	racy.Racy = true
	candidates := []scenarios.Scenario{s, racy}
	if shorter, ok := shrink.TrimWorkload(s); ok && !c.hasSplitKey {
		candidates = slices.Insert(candidates, 0, shorter)
	}
	isConfirmed, isRacy := false, true
	for i := 0; i < len(candidates) && !isConfirmed; i++ {
		w.runner.Reset()
		h, result, err := w.runScenario(ctx, &candidates[i])
		if err != nil {
			return err
		}
		isConfirmed = runner.ShowsAnomaly(result, c.kind) && w.computeScope(c.kind, h, result) == c.scope
		if isConfirmed {
			isRacy = candidates[i].Racy
			if witnessCase, err = w.runner.NewCase(h, &candidates[i]); err != nil {
				return err
			}
		}
	}
	if !isConfirmed {
		racy.Faults = witnessCase.History.Faults
		witnessCase.WitnessText = runner.FormatWitness(witnessCase.History, racy, w.subject.IsService)
		note := fmt.Sprintf("It did not recur in %d more runs from a clean state, so it depends on timing.", len(candidates))
		witnessCase.Notes = append(slices.Clone(witnessCase.Notes), note)
	}
	w.mu.Lock()
	f := w.findings[c]
	if f.firstRunIndex == runIndex {
		f.witnessCase, f.isRacy = &witnessCase, isRacy
	}
	found, isNew := f.buildCase(c), !f.isAnnounced
	f.isAnnounced = true
	w.mu.Unlock()
	if isNew && w.OnFinding != nil {
		w.OnFinding(found)
	}
	return nil
}
