package shrink

import (
	"iter"
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// listSimplifications yields scenarios that are one edit simpler than s, the largest edits first.
func listSimplifications(s scenarios.Scenario, defaults models.Timers) iter.Seq[scenarios.Scenario] {
	return func(yield func(scenarios.Scenario) bool) {
		shouldContinue := true
		yieldEdit := func(applies bool, edit func(*scenarios.Scenario)) {
			if applies && shouldContinue {
				edited := s
				edited.Faults = slices.Clone(s.Faults)
				edit(&edited)
				shouldContinue = yield(edited)
			}
		}
		w := s.Workload
		for i := range s.Faults {
			yieldEdit(true, func(s *scenarios.Scenario) { s.Faults = slices.Delete(s.Faults, i, i+1) })
		}
		yieldEdit(s.Seed != 0, func(s *scenarios.Scenario) { s.Seed = 0 })
		yieldEdit(s.Timers != defaults, func(s *scenarios.Scenario) { s.Timers = defaults })
		yieldEdit(w.Rate > 0, func(s *scenarios.Scenario) { s.Workload.Rate = 0 })
		yieldEdit(w.Eager, func(s *scenarios.Scenario) { s.Workload.Eager = false })
		yieldEdit(w.Clients > 1, func(s *scenarios.Scenario) { s.Workload.Clients = 1 })
		yieldEdit(w.Keys > 1, func(s *scenarios.Scenario) { s.Workload.Keys = 1 })
		for size := w.Operations / 2; size >= 1; size /= 2 {
			for last := w.Operations; last >= size; last -= size {
				yieldEdit(true, func(s *scenarios.Scenario) { removeOperations(s, last-size+1, last) })
			}
		}
		yieldEdit(len(w.Rollback) > 0, func(s *scenarios.Scenario) { s.Workload.Rollback = nil })
		yieldEdit(len(w.Messages) > 0, func(s *scenarios.Scenario) { s.Workload.Messages = nil })
		yieldEdit(len(w.Messages) > 1 || len(w.Messages) == 1 && w.Messages[0] > 2, func(s *scenarios.Scenario) { s.Workload.Messages = []int{2} })
		yieldEdit(w.Clients > 2, func(s *scenarios.Scenario) { s.Workload.Clients-- })
		yieldEdit(w.Keys > 2, func(s *scenarios.Scenario) { s.Workload.Keys-- })
		yieldEdit(len(w.Instances) > 0, func(s *scenarios.Scenario) { s.Workload.Instances = nil })
		for i, f := range s.Faults {
			yieldEdit(f.Nth > 1, func(s *scenarios.Scenario) { s.Faults[i].Nth = 1 })
			yieldEdit(f.Nth > 2, func(s *scenarios.Scenario) { s.Faults[i].Nth-- })
			yieldEdit(f.Wait > 0, func(s *scenarios.Scenario) { s.Faults[i].Wait = 0 })
			yieldEdit(f.For > 0 && allowsZeroDuration(f), func(s *scenarios.Scenario) { s.Faults[i].For = 0 })
			yieldEdit(f.Until > 0 && f.For > 0, func(s *scenarios.Scenario) { s.Faults[i].Until = 0 })
			yieldEdit(f.Direction != faults.Both, func(s *scenarios.Scenario) { s.Faults[i].Direction = faults.Both })
		}
	}
}

func allowsZeroDuration(f faults.Fault) bool {
	return f.Do == faults.Kill || f.Do == faults.Drop || f.Do == faults.KillServer || f.Until > 0
}

// removeOperations removes the operations from first to last, and renumbers what refers to later ones. A fault of a
// removed operation moves to the one before.
func removeOperations(s *scenarios.Scenario, first, last int) {
	w := &s.Workload
	removed := last - first + 1
	renumber := func(op int) int {
		if op > last {
			return op - removed
		}
		return max(min(op, first-1), 1)
	}
	if len(w.Messages) > 1 {
		w.Messages = removeFromCycle(w.Messages, w.Operations, first, last)
	}
	if len(w.Requests) > 1 {
		w.Requests = removeFromCycle(w.Requests, w.Operations, first, last)
	}
	var rollback []int
	for _, op := range w.Rollback {
		if op < first || op > last {
			rollback = append(rollback, renumber(op))
		}
	}
	w.Operations, w.Rollback = w.Operations-removed, rollback
	w.Keys, w.Clients = min(w.Keys, w.Operations), min(w.Clients, w.Operations)
	for i := range s.Faults {
		f := &s.Faults[i]
		f.Operation = renumber(f.Operation)
		if f.Until > 0 {
			f.Until = renumber(f.Until)
			if f.Until <= f.Operation {
				f.Until = 0
			}
		}
	}
	s.Faults = slices.DeleteFunc(s.Faults, func(f faults.Fault) bool { return f.For == 0 && !allowsZeroDuration(f) })
}

// removeFromCycle expands a list that operations use round-robin, and removes the entries from first to last.
func removeFromCycle[T any](cycle []T, operations, first, last int) (kept []T) {
	for op := 1; op <= operations; op++ {
		if op < first || op > last {
			kept = append(kept, cycle[(op-1)%len(cycle)])
		}
	}
	return kept
}

// TrimWorkload returns a scenario without the operations after the last that a fault names, if there are any.
func TrimWorkload(s scenarios.Scenario) (scenarios.Scenario, bool) {
	last := 0
	for _, f := range s.Faults {
		last = max(last, f.Operation, f.Until)
	}
	if last == 0 || last == s.Workload.Operations {
		return s, false
	}
	s.Faults = slices.Clone(s.Faults)
	removeOperations(&s, last+1, s.Workload.Operations)
	return s, true
}
