package explain

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
)

// A findingBuilder builds the explanation of one anomaly. It uses only the history, never the subject's name.
type findingBuilder struct {
	caseBuilder
	models.Anomaly
	state           *checker.OperationState
	operationEvents []checker.EventIndex // the events of the anomaly's operation
	endIndex        checker.EventIndex   // the index after the last event
	faultEvents     []checker.EventIndex // the most relevant FaultFired events, in order
	steps           []explanationStep
}

// An explanationStep is one step of an explanation. Steps are sorted by sortKey, which is normally twice index.
type explanationStep struct {
	text           string
	index, sortKey checker.EventIndex
}

func compareSteps(x, y explanationStep) int { return cmp.Compare(x.sortKey, y.sortKey) }

const (
	maxDescribedFaults = 2
	maxSummaries       = 12
)

func (c caseBuilder) buildFinding(a models.Anomaly) models.Finding {
	b := &findingBuilder{caseBuilder: c, Anomaly: a, state: &c.States[a.Operation], endIndex: checker.EventIndex(len(c.History.Events) + 1)}
	b.operationEvents = b.listEvents(a.Operation)
	sentence, last := b.describeAnomaly()
	b.describeFaults(last.index)
	b.describeOperation()
	b.describeRecovery(last.index)
	slices.SortStableFunc(b.steps, compareSteps)
	b.steps = append(b.steps, last)

	f := models.Finding{Anomaly: b.Anomaly, Sentence: sentence, SuggestedFix: b.suggestFix()}
	if split, ok := b.findSplit(); ok {
		f.SuggestedFix, f.Partitions = b.suggestSplitFix(split), split.Partitions
	}
	var shown []checker.EventIndex
	f.Excerpt, shown = b.buildExcerpt()
	for _, step := range b.steps {
		event, _ := slices.BinarySearch(shown, step.index)
		f.Steps = append(f.Steps, models.ExplanationStep{Text: step.text, Event: event})
	}
	f.Operations = b.summarizeOperations()
	f.OmittedCount = len(c.History.Operations) - len(f.Operations)
	return f
}

func (b *findingBuilder) listEvents(op int) (list []checker.EventIndex) {
	for index := checker.EventIndex(1); op != 0 && index < b.endIndex; index++ {
		if e := b.EventAt(index); int(e.Op) == op && e.Type != models.FirstRead {
			list = append(list, index)
		}
	}
	return list
}

// findNthEvent returns the operation's nth event of the given types, counted from 1, or 0.
func (b *findingBuilder) findNthEvent(n int, types ...models.EventType) checker.EventIndex {
	for _, index := range b.operationEvents {
		if slices.Contains(types, b.EventAt(index).Type) {
			n--
			if n == 0 {
				return index
			}
		}
	}
	return 0
}

// newStep returns a step for the event at index, or for the start of the final reads if index is 0.
func (b *findingBuilder) newStep(index checker.EventIndex, format string, args ...any) explanationStep {
	index = cmp.Or(index, b.StageStarts[models.StageRead])
	return explanationStep{text: fmt.Sprintf(format, args...), index: index, sortKey: 2 * index}
}

func (b *findingBuilder) addStep(index checker.EventIndex, format string, args ...any) {
	b.steps = append(b.steps, b.newStep(index, format, args...))
}

func (b *findingBuilder) formatTime(index checker.EventIndex) string {
	return format.Duration(b.EventAt(cmp.Or(index, b.StageStarts[models.StageRead])).At)
}

func (b *findingBuilder) formatElapsed(from, to checker.EventIndex) string {
	return format.Duration(max(b.Elapsed(cmp.Or(from, to), to), 0))
}

func (b *findingBuilder) faultAt(index checker.EventIndex) faults.Fault {
	return b.History.Faults[b.EventAt(index).N]
}

// describeOperation adds a step for the operation's commit, or for its invocation if it did not commit.
func (b *findingBuilder) describeOperation() {
	if b.Operation == 0 {
		b.addStep(1, "The run sent %s, and their expected messages are known.", format.Count(len(b.History.Operations), "operation"))
		return
	}
	o, state := b.OperationAt(b.Operation), b.state
	name := fmt.Sprintf("Operation %d (key %d)", b.Operation, o.Key)
	switch {
	case o.Probe:
		name = fmt.Sprintf("Operation %d (a probe of key %d)", b.Operation, o.Key)
	case o.Name != "":
		name = fmt.Sprintf("Operation %d (%s, key %d)", b.Operation, truncate(o.Name), o.Key)
	}
	if o.Rollback {
		name += ", which was expected to roll back,"
	}
	outcome := "; " + b.describeOutcome()
	if b.Kind == models.FalseAck {
		outcome = ""
	}
	if state.Committed == 0 || b.Kind == models.Early {
		b.addStep(state.Invoked, "%s was invoked at %s%s.", name, b.formatTime(state.Invoked), outcome)
		return
	}
	committed := b.newStep(state.Committed, "%s was committed by %s%s.", name, b.formatTime(state.Committed), outcome)
	// The observer may detect a row only after a fault that was injected right after its commit. Order the commit
	// first, and omit its misleading timestamp.
	for _, index := range slices.Backward(b.faultEvents) {
		if f := b.faultAt(index); index < state.Committed && f.Operation == b.Operation && f.Step == faults.DBCommit && f.Phase == faults.After {
			committed.text, committed.sortKey = fmt.Sprintf("%s was committed%s.", name, outcome), 2*index-1
		}
	}
	b.steps = append(b.steps, committed)
}

func (b *findingBuilder) describeOutcome() string {
	switch b.state.Outcome {
	case models.Succeeded:
		return "its caller received a success response"
	case models.Failed:
		return "its caller received a failure response"
	case models.Accepted:
		return "the broker accepted it as input"
	}
	return "its caller received no definite response"
}

// describeFaults adds steps for the faults that fired before violation: first those that target the operation, then the
// nearest.
func (b *findingBuilder) describeFaults(violation checker.EventIndex) {
	origin := cmp.Or(b.state.Committed, b.state.Invoked, violation)
	from := checker.EventIndex(1)
	if split, ok := b.findSplit(); ok {
		from = checker.EventIndex(split.First.Event + 1) // an earlier fault cannot have moved the producer between the two records
	}
	for index := from; index < violation; index++ {
		if b.EventAt(index).Type == models.FaultFired {
			b.faultEvents = append(b.faultEvents, index)
		}
	}
	distance := func(index checker.EventIndex) checker.EventIndex {
		if op := b.faultAt(index).Operation; op == b.Operation || b.Kind == models.Reordered && op == b.Other {
			return 0
		}
		return max(index-origin, origin-index)
	}
	slices.SortStableFunc(b.faultEvents, func(x, y checker.EventIndex) int { return cmp.Compare(distance(x), distance(y)) })
	omittedCount := max(len(b.faultEvents)-maxDescribedFaults, 0)
	b.faultEvents = b.faultEvents[:len(b.faultEvents)-omittedCount]
	slices.Sort(b.faultEvents)
	for i, index := range b.faultEvents {
		suffix := ""
		if omittedCount > 0 && i == len(b.faultEvents)-1 {
			suffix = fmt.Sprintf(" The run had %s too.", format.Count(omittedCount, "other fault"))
		}
		b.addStep(index, "At %s %s.%s", b.formatTime(index), b.describeFault(index), suffix)
	}
}

// findTriggerStep returns the step at which a fault fired, or 0 if a timer triggered it.
func (b *findingBuilder) findTriggerStep(fired checker.EventIndex) checker.EventIndex {
	f, process := b.faultAt(fired), b.EventAt(fired).Process
	for index := fired - 1; f.Step != 0 && index >= max(fired-8, 1); index-- {
		if e := b.EventAt(index); (e.Type == models.StepBefore || e.Type == models.StepAfter) && e.Process == process && e.Step == f.Step {
			return index
		}
	}
	return 0
}

// describeFault says what a fault did.
func (b *findingBuilder) describeFault(index checker.EventIndex) string {
	f, processName := b.faultAt(index), b.processName(b.EventAt(index).Process)
	step := f.Step.String()
	if triggerStep := b.findTriggerStep(index); triggerStep != 0 {
		step += parenthesize(b.EventAt(triggerStep).Note)
	}
	receiver := serverName(f.Step.Server())
	if f.Step == faults.BrokerCheck {
		receiver = processName
	}
	trigger := ""
	switch {
	case f.Step != 0 && f.Phase == faults.Before:
		trigger = fmt.Sprintf(" before %s reached %s", step, receiver)
	case f.Step != 0:
		trigger = fmt.Sprintf(" just after %s took effect", step)
	}
	duration := ""
	if end := b.findFaultEnd(index); end != 0 && b.Elapsed(index, end) > 0 {
		duration = ", for " + b.formatElapsed(index, end)
	}
	switch f.Do {
	case faults.Kill:
		if f.Wait > 0 {
			return fmt.Sprintf("%s was stopped%s, and killed %s later", processName, trigger, format.Duration(f.Wait))
		}
		return processName + " was killed" + trigger
	case faults.Pause:
		return processName + " was paused" + trigger + duration
	case faults.Drop:
		text := fmt.Sprintf("%s lost its connection%s", processName, trigger)
		if f.Phase == faults.After {
			text += ", so it could not know the outcome"
		}
		if f.For > 0 {
			text += "; so did every retry for " + format.Duration(f.For)
		}
		return text
	case faults.Hold:
		if f.Phase == faults.After {
			step = "the reply to " + step
		}
		return fmt.Sprintf("%s of %s was held while other requests continued%s", step, processName, duration)
	case faults.Partition:
		formats := [...]string{"%s was partitioned from %s", "requests from %s stopped reaching %s", "%s stopped receiving replies from %s"}
		return fmt.Sprintf(formats[f.Direction], processName, serverName(f.To)) + trigger + duration
	case faults.Slow:
		return fmt.Sprintf("the link from %s to %s was slowed by %s%s%s", processName, serverName(f.To), format.Duration(f.Delay), trigger, duration)
	}
	return serverName(f.To) + " was killed" + trigger
}

func (b *findingBuilder) findFaultEnd(fired checker.EventIndex) checker.EventIndex {
	n := b.EventAt(fired).N
	return b.findEvent(fired, b.endIndex, func(e *models.Event) bool { return e.Type == models.FaultEnded && e.N == n })
}

func serverName(server faults.Server) string {
	if server == faults.DB {
		return "the database"
	}
	return "the broker"
}

// summarizeOperations summarizes the operations that the anomaly refers to, and the adjacent ones.
func (b *findingBuilder) summarizeOperations() []models.OperationSummary {
	last := len(b.History.Operations)
	var ops []int
	add := func(op int) {
		if op >= 1 && op <= last && len(ops) < maxSummaries && !slices.Contains(ops, op) {
			ops = append(ops, op)
		}
	}
	add(b.Other)
	for distance := range maxSummaries + 1 {
		add(b.Operation - distance)
		add(b.Operation + distance)
	}
	slices.Sort(ops)
	summaries := make([]models.OperationSummary, len(ops))
	for i, op := range ops {
		o, e := b.OperationAt(op), &b.States[op]
		summaries[i] = models.OperationSummary{
			Op: op, Key: o.Key, Name: truncate(o.Name), Probe: o.Probe, Rollback: o.Rollback, Outcome: e.Outcome,
			Rows: int(e.RowCount), Version: e.Version, Messages: o.Messages, DeliveredCount: o.Messages - int(e.MissingCount),
		}
	}
	for i := range b.History.Events {
		if e := &b.History.Events[i]; e.Type == models.Delivered || e.Type == models.Corrupted {
			if row, listed := slices.BinarySearch(ops, int(e.Op)); listed {
				summaries[row].Records++
			}
		}
	}
	for _, a := range b.Result.Anomalies {
		if row, listed := slices.BinarySearch(ops, a.Operation); listed {
			summaries[row].Found |= models.KindsOf(a.Kind)
		}
	}
	return summaries
}
