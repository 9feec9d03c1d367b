package explain

import (
	"cmp"
	"fmt"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
)

// describeAnomaly adds the step with the evidence, and returns the one-sentence summary and the last step.
func (b *findingBuilder) describeAnomaly() (sentence string, last explanationStep) {
	return [...]func() (string, explanationStep){
		models.Lost: b.explainLost, models.Torn: b.explainLost, models.Stalled: b.explainStalled, models.Phantom: b.explainPhantom, models.Early: b.explainEarly, models.Corrupt: b.explainCorrupt,
		models.FalseAck: b.explainFalseAck, models.AppliedTwice: b.explainAppliedTwice, models.Duplicate: b.explainDuplicate, models.Reordered: b.explainReordered,
	}[b.Kind]()
}

func (b *findingBuilder) formatSentence(format string, args ...any) string {
	return fmt.Sprintf("Operation %d ", b.Operation) + fmt.Sprintf(format, args...) + "."
}

// describeMissingMessages returns a subject and verb for the undelivered messages, such as "its message was".
func (b *findingBuilder) describeMissingMessages() string {
	messages, missing := b.OperationAt(b.Operation).Messages, int(b.state.MissingCount)
	switch {
	case messages == 1:
		return "its message was"
	case missing == 1:
		return fmt.Sprintf("1 of its %d messages was", messages)
	case missing > 1 && missing < messages:
		return fmt.Sprintf("%d of its %d messages were", missing, messages)
	}
	return "its messages were"
}

func (b *findingBuilder) explainLost() (string, explanationStep) {
	// The checker reports the last delivered probe; the explanation uses the first.
	for op := b.Other - 1; op > b.Operation; op-- {
		o, state := b.OperationAt(op), &b.States[op]
		if o.Probe && o.Key == b.OperationAt(b.Other).Key && state.RowCount > 0 && state.Completed != 0 && state.Invoked > b.state.Committed {
			b.Other = op
		}
	}
	probe, end := b.States[b.Other].FirstDelivery, b.StageStarts[models.StageRead]
	restarted := ""
	if b.StageStarts[models.StageRestart] != 0 {
		restarted = " Restarting every process did not recover the missing message."
	}
	b.addStep(probe, "A later probe (operation %d, key %d) was delivered at %s, so publishing still works.%s",
		b.Other, b.OperationAt(b.Other).Key, b.formatTime(probe), restarted)
	invariant := "Every commit must be published"
	if b.Kind == models.Torn {
		invariant = "A commit must be published completely"
	}
	return b.formatSentence("was committed, but %s never published", b.describeMissingMessages()),
		b.newStep(end, "%s, yet the row exists and %s still missing after a wait of %s.", invariant, b.describeMissingMessages(), b.formatElapsed(b.state.Committed, end))
}

func (b *findingBuilder) explainStalled() (string, explanationStep) {
	timeout := b.FindMissedTimeout(b.Operation)
	b.addStep(timeout, "At %s the recovery timeout (deadline: %s) had expired with no fault active, and %s still missing.",
		b.formatTime(timeout), format.Duration(b.RecoveryTimeout()), b.describeMissingMessages())
	if b.Stage == 0 {
		end := b.StageStarts[models.StageRead]
		return b.formatSentence("was committed, but %s not published, and no later probe was delivered", b.describeMissingMessages()),
			b.newStep(end, "Publishing must resume by itself, yet after %s neither this nor a later probe of its key was delivered: it is blocked or lost.",
				b.formatElapsed(b.state.Committed, end))
	}
	trigger := "only during the final reads"
	switch b.Stage {
	case models.StageProbe:
		trigger = "only once a new operation was sent"
	case models.StageRestart:
		trigger = "only once every process was restarted"
	}
	return b.formatSentence("was committed, but %s published %s", b.describeMissingMessages(), trigger),
		b.newStep(b.state.Completed, "Publishing must resume by itself, yet it was delivered %s after the commit, %s (stage %d of the recovery phase).",
			b.formatElapsed(b.state.Committed, b.state.Completed), trigger, b.Stage)
}

func (b *findingBuilder) explainPhantom() (string, explanationStep) {
	if b.Operation == 0 {
		index := b.findEvent(1, b.endIndex, func(e *models.Event) bool {
			return (e.Type == models.Delivered || e.Type == models.Corrupted) && e.Op == 0
		})
		b.addStep(index, "At %s the consumer received a record%s.", b.formatTime(index), parenthesize(b.EventAt(index).Note))
		return "A record was published that matches no operation.",
			b.newStep(index, "Only what was committed may be published, yet that record matches no operation.")
	}
	b.addStep(b.state.FirstDelivery, "At %s the consumer received its message.", b.formatTime(b.state.FirstDelivery))
	return b.formatSentence("never committed, but its message was published"),
		b.newStep(0, "Only what was committed may be published, yet the final reads at %s found no row for it.", b.formatTime(0))
}

func (b *findingBuilder) explainEarly() (string, explanationStep) {
	first, row := b.state.FirstDelivery, cmp.Or(b.state.Committed, b.findNthEvent(1, models.SecondRead))
	if absent := b.findNthEvent(1, models.Absent); absent != 0 {
		b.addStep(first, "At %s the consumer received its message, and a read of the database then found no row.", b.formatTime(first))
	} else {
		b.addStep(first, "At %s the consumer received its message, before the operation was even invoked.", b.formatTime(first))
	}
	return b.formatSentence("was published before it was committed"),
		b.newStep(row, "A message must not precede its commit, yet the row was first seen %s later. A crash in between would have made it a phantom.",
			b.formatElapsed(first, row))
}

func (b *findingBuilder) explainCorrupt() (string, explanationStep) {
	index := b.findNthEvent(1, models.Corrupted)
	b.addStep(index, "At %s the consumer received its message %d%s.", b.formatTime(index), b.EventAt(index).N+1, parenthesize(b.EventAt(index).Note))
	return b.formatSentence("was published with content that differs from what it committed"),
		b.newStep(index, "A message must match what was committed, yet this one differs.")
}

func (b *findingBuilder) explainFalseAck() (string, explanationStep) {
	state := b.state
	b.addStep(state.Answered, "At %s %s%s.", b.formatTime(state.Answered), b.describeOutcome(), parenthesize(b.EventAt(state.Answered).Note))
	switch state.Outcome {
	case models.Failed:
		return b.formatSentence("was reported as failed, but it was committed"),
			b.newStep(b.findNthEvent(1, models.SecondRead), "A definite response must be correct, yet the final reads found its row. A caller who retries would apply it twice.")
	case models.Accepted:
		return b.formatSentence("was accepted as input, but it was never committed"),
			b.newStep(0, "An accepted input must take effect, yet the final reads found no row after a wait of %s.", b.formatElapsed(state.Answered, b.StageStarts[models.StageRead]))
	}
	return b.formatSentence("was reported as successful, but it was never committed"),
		b.newStep(0, "A definite response must be correct, yet the final reads at %s found no row for it.", b.formatTime(0))
}

func (b *findingBuilder) explainAppliedTwice() (string, explanationStep) {
	secondCommit := cmp.Or(b.findNthEvent(2, models.Committed), b.findNthEvent(2, models.SecondRead))
	b.addStep(secondCommit, "By %s it had committed again, though the client sent it only once.", b.formatTime(secondCommit))
	return b.formatSentence("was sent once, but it was applied %s", formatTimes(int(b.state.RowCount))),
		b.newStep(b.findNthEvent(2, models.SecondRead), "An operation must take effect once, yet the final reads found %s for it.", format.Count(int(b.state.RowCount), "row"))
}

func (b *findingBuilder) explainDuplicate() (string, explanationStep) {
	var first, extra checker.EventIndex
	seen := map[int64][]checker.EventIndex{}
	for _, index := range b.operationEvents {
		if e := b.EventAt(index); (e.Type == models.Delivered || e.Type == models.Corrupted) && e.N < int64(b.OperationAt(b.Operation).Messages) {
			seen[e.N] = append(seen[e.N], index)
			if len(seen[e.N]) > int(b.state.RowCount) {
				first, extra = seen[e.N][0], index
				break
			}
		}
	}
	b.addStep(first, "At %s the consumer received its message.", b.formatTime(first))
	invariant := "The contract (at-least-once) allows that"
	if b.Breaks {
		invariant = "The contract (exactly-once) forbids that"
	}
	return b.formatSentence("was committed %s, but a message of it was delivered %s", formatTimes(int(b.state.RowCount)), formatTimes(int(b.state.MaxCopyCount))),
		b.newStep(extra, "The same message was delivered again %s later. %s.", b.formatElapsed(first, extra), invariant)
}

func (b *findingBuilder) explainReordered() (string, explanationStep) {
	if split, ok := b.findSplit(); ok {
		return b.explainSplit(split)
	}
	laterDelivery, earlierDelivery := b.findReorderedDeliveries()
	state, other := b.state, &b.States[b.Other]
	reason := fmt.Sprintf("it began only after operation %d was acknowledged", b.Operation)
	if state.Version > 0 && state.Version < other.Version {
		reason = fmt.Sprintf("it wrote version %d of the key, and operation %d version %d", other.Version, b.Operation, state.Version)
	}
	b.addStep(laterDelivery, "At %s the consumer received the message of operation %d, which is the later one: %s.", b.formatTime(laterDelivery), b.Other, reason)
	return b.formatSentence("was committed before operation %d on key %d, but was delivered after it", b.Other, b.OperationAt(b.Operation).Key),
		b.newStep(earlierDelivery, "The message of operation %d was delivered only at %s. %s.", b.Operation, b.formatTime(earlierDelivery), b.describeOrderContract())
}

func (b *findingBuilder) describeOrderContract() string {
	if b.Breaks {
		return "The contract (order: per-key) forbids that"
	}
	return "The contract (order: none) allows that"
}

// findReorderedDeliveries returns the first deliveries of two reordered messages of one topic and partition.
func (b *findingBuilder) findReorderedDeliveries() (laterDelivery, earlierDelivery checker.EventIndex) {
	type topicPartition struct {
		topic     string
		partition int
	}
	laterDeliveries := map[topicPartition]checker.EventIndex{}
	delivered := map[int64]bool{}
	for index := checker.EventIndex(1); index < b.endIndex; index++ {
		e := b.EventAt(index)
		op := int(e.Op)
		if e.Type != models.Delivered && e.Type != models.Corrupted || op != b.Operation && op != b.Other || e.N >= int64(b.OperationAt(op).Messages) {
			continue
		}
		source := topicPartition{b.OperationAt(op).Topic(int(e.N)), b.MessagePartitions[checker.MessageID{Op: e.Op, Index: int32(e.N)}]}
		switch {
		case source.partition == checker.MultiplePartitions:
		case op == b.Other:
			laterDeliveries[source] = cmp.Or(laterDeliveries[source], index)
		case !delivered[e.N] && laterDeliveries[source] != 0:
			return laterDeliveries[source], index
		default:
			delivered[e.N] = true
		}
	}
	return 0, 0
}
