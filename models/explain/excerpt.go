package explain

import (
	"cmp"
	"maps"
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
)

const (
	maxExcerptEvents      = 26 // context is added up to this many events
	maxEventsPerOperation = 8  // of each operation that the anomaly refers to
	maxContextDistance    = 12 // in non-redundant events
)

// buildExcerpt selects the events of the finding's diagram, and also returns their indexes.
func (b *findingBuilder) buildExcerpt() (models.Excerpt, []checker.EventIndex) {
	selected := map[checker.EventIndex]bool{}
	selectEvent := func(index checker.EventIndex) {
		if index != 0 {
			selected[index] = true
		}
	}
	for _, step := range b.steps {
		selectEvent(step.index)
	}
	named := b.operationEvents[:min(len(b.operationEvents), maxEventsPerOperation)]
	if b.Kind == models.Reordered {
		other := b.listEvents(b.Other)
		named = slices.Concat(named, other[:min(len(other), maxEventsPerOperation)])
	}
	start := b.steps[0].index
	for _, index := range named {
		if b.EventAt(index).Type != models.SecondRead {
			selectEvent(index)
			start = min(start, index)
		}
	}
	if b.Kind <= models.Torn {
		selectEvent(b.States[b.Other].Invoked)
	}
	if b.Kind <= models.Stalled {
		selectEvent(b.StageTimeouts[models.StageWait])
		selectEvent(b.StageStarts[models.StageProbe])
		selectEvent(b.StageStarts[models.StageRestart])
	}
	for _, index := range b.faultEvents {
		selectEvent(b.findTriggerStep(index))
		process := b.EventAt(index).Process
		selectEvent(b.findEvent(index, cmp.Or(b.findFaultEnd(index), index), func(e *models.Event) bool {
			return e.Type == models.Killed && e.Process == process || e.Type == models.ServerDown
		}))
	}
	b.addContext(selected, start)
	// Include the event that ends each selected outage or fault.
	for _, index := range slices.Collect(maps.Keys(selected)) {
		selectEvent(b.findClosingEvent(index))
	}
	shown := slices.Sorted(maps.Keys(selected))
	return b.convertEvents(shown), shown
}

// A contextCursor iterates away from an event, in one direction, to select context events.
type contextCursor struct {
	index, direction checker.EventIndex
	stepCounts       map[models.Event]int // the occurrences of each step since the last invocation
}

// next advances to the next event in [from, to) that is neither redundant nor a third retry, and reports whether there
// is one.
func (cursor *contextCursor) next(b *findingBuilder, from, to checker.EventIndex) bool {
	for cursor.index += cursor.direction; cursor.index >= from && cursor.index < to; cursor.index += cursor.direction {
		e := *b.EventAt(cursor.index)
		e.At = 0
		switch {
		case b.isRedundant(cursor.index):
		case e.Type == models.StepBefore || e.Type == models.StepAfter:
			cursor.stepCounts[e]++
			if cursor.stepCounts[e] <= 2 {
				return true
			}
		case e.Type == models.Invoked:
			clear(cursor.stepCounts)
			return true
		default:
			return true
		}
	}
	return false
}

// addContext selects the events near the operation and the faults, nearest first.
func (b *findingBuilder) addContext(selected map[checker.EventIndex]bool, start checker.EventIndex) {
	var cursors []*contextCursor
	addCursor := func(index, direction checker.EventIndex) {
		if index != 0 {
			cursors = append(cursors, &contextCursor{index, direction, map[models.Event]int{}})
		}
	}
	addCursor(b.state.Invoked, +1)
	for _, index := range b.faultEvents {
		addCursor(index, -1)
		addCursor(index, +1)
		addCursor(b.findFaultEnd(index), +1)
	}
	addCursor(b.state.FirstDelivery, -1)
	limit := b.steps[len(b.steps)-1].index
	if limit < b.StageStarts[models.StageRead] {
		addCursor(limit, -1)
	} else if start < b.StageStartOrEnd(models.StageProbe) {
		limit = b.StageStartOrEnd(models.StageProbe) // the probes' steps are irrelevant
	}
	for range maxContextDistance {
		for _, cursor := range cursors {
			if len(selected) < maxExcerptEvents && cursor.next(b, start, limit) {
				selected[cursor.index] = true
			}
		}
	}
}

// findClosingEvent returns the event that ends the outage or fault that begins at index, or 0.
func (b *findingBuilder) findClosingEvent(index checker.EventIndex) checker.EventIndex {
	switch opening := b.EventAt(index); opening.Type {
	case models.Killed, models.Exited:
		return b.findEvent(index, b.endIndex, func(e *models.Event) bool { return e.Type == models.Ready && e.Process == opening.Process })
	case models.ServerDown:
		return b.findEvent(index, b.endIndex, func(e *models.Event) bool { return e.Type == models.ServerUp && e.N == opening.N })
	case models.FaultFired:
		if hasDuration(b.faultAt(index)) {
			return b.findFaultEnd(index)
		}
	}
	return 0
}

// isRedundant reports whether a diagram omits an event: an ordinary reply, a row of the final reads, the end of an
// instantaneous fault, a Dropped event or the start of StageWait.
func (b *findingBuilder) isRedundant(index checker.EventIndex) bool {
	switch e := b.EventAt(index); e.Type {
	case models.FirstRead, models.SecondRead, models.Dropped:
		return true
	case models.StageBegan:
		return e.N == models.StageWait
	case models.FaultEnded:
		return !hasDuration(b.faultAt(index))
	case models.StepAfter:
		return b.findFaultAtStep(index) == 0 && b.hasRequestEvent(index)
	}
	return false
}

// hasRequestEvent reports whether a StepAfter has a recent StepBefore at which no fault was injected.
func (b *findingBuilder) hasRequestEvent(after checker.EventIndex) bool {
	reply := b.EventAt(after)
	for index := after - 1; index >= max(after-64, 1); index-- {
		if e := b.EventAt(index); e.Type == models.StepBefore && e.Process == reply.Process && e.Step == reply.Step && e.Note == reply.Note {
			return b.findFaultAtStep(index) == 0
		} else if e.Type == models.StepAfter && e.Process == reply.Process && e.Step == reply.Step && e.Note == reply.Note {
			break
		}
	}
	return false
}

// findFaultAtStep returns the event of the fault injected at step, or 0.
func (b *findingBuilder) findFaultAtStep(step checker.EventIndex) checker.EventIndex {
	if next := step + 1; next < b.endIndex {
		if e := b.EventAt(next); e.Type == models.Dropped || e.Type == models.FaultFired && b.findTriggerStep(next) == step {
			return next
		}
	}
	return 0
}

func (b *findingBuilder) convertEvents(shown []checker.EventIndex) models.Excerpt {
	var excerpt models.Excerpt
	var processes []uint8
	for _, index := range shown {
		if e := b.EventAt(index); e.Type.HasProcess() {
			processes = append(processes, e.Process)
		}
	}
	// With few processes, show the idle ones too.
	for i := 0; len(b.History.Processes) <= 3 && i < len(b.History.Processes); i++ {
		processes = append(processes, uint8(i))
	}
	slices.Sort(processes)
	processes = slices.Compact(processes)
	isHandler := b.findHandlers()
	for _, p := range processes {
		excerpt.Lanes = append(excerpt.Lanes, models.Lane{Name: truncate(b.processName(p)), HandlesOperations: isHandler[p]})
	}

	skipped := 0
	for index := checker.EventIndex(1); index < b.endIndex; index++ {
		if len(excerpt.Events) == len(shown) || shown[len(excerpt.Events)] != index {
			if !b.isRedundant(index) {
				skipped++
				excerpt.Hidden++
			}
			continue
		}
		event := models.ExcerptEvent{Event: *b.EventAt(index), Skipped: skipped}
		event.Note, skipped = truncate(event.Note), 0
		if event.Type.HasProcess() {
			event.Process = uint8(slices.Index(processes, event.Process))
		}
		var fault checker.EventIndex
		switch event.Type {
		case models.Invoked:
			if b.States[event.Op].Outcome == models.Accepted {
				event.Outcome = models.Accepted
			}
		case models.StepBefore, models.StepAfter:
			fault, event.Reply = b.findFaultAtStep(index), event.Type == models.StepAfter && b.hasRequestEvent(index)
		case models.FaultFired, models.FaultEnded:
			fault = index
		}
		if fault != 0 {
			faultSpec := b.faultAt(fault).Spec()
			event.Fault = &faultSpec
		}
		excerpt.Events = append(excerpt.Events, event)
	}
	return excerpt
}

// hasDuration reports whether a diagram draws f as an interval. A kill is drawn as a gap in its lifeline instead.
func hasDuration(f faults.Fault) bool {
	return f.Do != faults.Kill && f.Do != faults.KillServer && (f.Do != faults.Drop || f.For > 0)
}
