package explain

import (
	"fmt"
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
)

// suggestFix selects a fix from the anomaly's kind, the subject's steps and the injection points.
func (b *findingBuilder) suggestFix() string {
	if index := b.findEvent(1, b.endIndex, b.isRetainedRemark); index != 0 && (b.Kind == models.Lost || b.Kind == models.Torn || b.Kind == models.Stalled) {
		return b.suggestFixForRetainedMessage(b.EventAt(index).Note)
	}
	switch b.Kind {
	case models.Lost, models.Torn:
		return b.suggestLossFix()
	case models.Stalled:
		if b.History.Broker.HasCheckBacks() && !b.hasRelay() {
			return "Connect the producer when the process starts, not at its first send: the broker can check back only with a producer that it knows."
		}
		return "Look for unsent messages on a timer. A notification or a scan at start may speed that up, but must not be the only trigger; and give every claim or lock an expiry."
	case models.Phantom, models.Early:
		return b.suggestPhantomFix()
	case models.Corrupt:
		return "Store the finished message in the business transaction, and publish those bytes. Do not rebuild it from rows or buffers that may have changed since."
	case models.FalseAck:
		switch b.state.Outcome {
		case models.Failed:
			return "An error from COMMIT means \"unknown\", not \"failed\". Tell the caller so, or look the operation up by its id before responding."
		case models.Accepted:
			return "Commit the input's offset only after the database has committed its effect, and retry a failed input instead of skipping it."
		}
		return "Respond only after COMMIT has returned, and pass its error on to the caller."
	case models.AppliedTwice:
		if b.state.Outcome == models.Accepted {
			return "An input is redelivered whenever its offset was not committed. Insert its id under a unique key in the same transaction as its effect (an inbox); on a repeat, skip the effect but publish again."
		}
		return "Do not repeat a transaction whose COMMIT may have taken effect, unless it inserts the operation's id under a unique key."
	case models.Duplicate:
		return "A sender that cannot tell whether a send took effect has to repeat it. Give each message a stable id, and have consumers skip the ids that they have applied."
	}
	if b.wasHandlerFaultedAt(faults.DBWrite, faults.DBCommit) {
		return "Lock the key before allocating the message's outbox id, so that the order of ids is the order of commits; or publish from the database's log."
	}
	return "Give each key one sender at a time, and have it stop at a message that fails instead of continuing with later ones."
}

func (b *findingBuilder) isRetainedRemark(e *models.Event) bool {
	return e.Type == models.Remark && e.N == models.RemarkRetained && int(e.Op) == b.Operation
}

func (b *findingBuilder) suggestFixForRetainedMessage(remark string) string {
	text := fmt.Sprintf("At the end of the run, %s. If a lease, a claim or a retry interval of the service exceeds the recovery timeout (deadline: %s), "+
		"the deadline may be too short: raise it, or shorten that timer for the test. Otherwise the relay never reads that row again", remark, format.Duration(b.RecoveryTimeout()))
	if b.wasHandlerDelayed() {
		return text + ": ids are allocated before commit, so keep no cursor, and delete or mark exactly the rows that were sent."
	}
	return text + ": poll for unsent rows on a timer, and let claims expire."
}

func (b *findingBuilder) suggestLossFix() string {
	switch {
	case b.findNthEvent(1, models.Parked) != 0:
		return "RocketMQ parks a half message once its check-backs are exhausted. Make transactionCheckMax times the check interval exceed your longest outage, keep a producer connected, and monitor and replay the parked messages; or use an outbox, which has no such limit."
	case b.hasStep(faults.CDCConfirm):
		return "Confirm a log position only when the broker has acknowledged every message up to it, whole transactions at a time, and resume from that position in the same slot."
	case b.hasRelay() && b.wasHandlerDelayed():
		return "Ids are allocated before commit, so a slow transaction appears behind rows that were already sent. Keep no cursor and delete no range: delete or mark exactly the rows that were sent, or read only below the oldest open transaction."
	case b.hasRelay() && !b.onlyHandlersFaulted():
		return "Delete or mark a row only after the broker has acknowledged its message. Never discard one after some number of attempts, and let claims expire."
	case b.hasRelay():
		return "Write the message to the outbox in the same transaction as the business row, so that both commit or neither does."
	case b.History.Broker.HasCheckBacks() && b.hasStep(faults.BrokerCommit):
		return "The check-back must not guess. Write a marker row in the business transaction, and answer ROLLBACK only after inserting a tombstone under the marker's key. Keep a producer connected to answer it."
	case b.state.Outcome == models.Accepted:
		return "When an input is redelivered, its messages may have been aborted along with its offset. Skip the effect, but publish again; or write the messages to an outbox."
	case b.hasStep(faults.BrokerCommit):
		return "Two consecutive commits are not atomic: a failure between the database's and the broker's loses the message. Write it to an outbox in the database transaction, and publish from there."
	}
	return "Once the commit is done, the message exists only in memory. Write it to an outbox in the same transaction, and have a relay or a log reader publish it."
}

func (b *findingBuilder) suggestPhantomFix() string {
	switch {
	case b.Operation == 0:
		return "Find what else writes to this topic, or why the message no longer carries its operation's id."
	case b.History.Broker.HasCheckBacks() && b.hasStep(faults.BrokerCommit):
		return "Commit a half message, directly or from a check-back, only on seeing a marker row that committed in the business transaction itself."
	case b.hasStep(faults.BrokerCommit):
		return "Do not commit the broker's transaction before the database's. The other order loses messages instead, so write the message to an outbox in the database transaction."
	}
	return "Publish only what the database has committed: write the message to an outbox in the business transaction, and send it from there alone."
}

func (b *findingBuilder) hasStep(step faults.Step) bool {
	return b.findEvent(1, b.endIndex, func(e *models.Event) bool { return e.Type == models.StepAfter && e.Step == step }) != 0
}

// hasRelay reports whether messages are sent by a role that handles no operations.
func (b *findingBuilder) hasRelay() bool {
	isHandler := b.findHandlers()
	return b.findEvent(1, b.endIndex, func(e *models.Event) bool {
		return e.Type == models.StepAfter && e.Step == faults.BrokerSend && !isHandler[e.Process]
	}) != 0
}

func (b *findingBuilder) onlyHandlersFaulted() bool {
	isHandler := b.findHandlers()
	return !slices.ContainsFunc(b.faultEvents, func(index checker.EventIndex) bool { return !isHandler[b.EventAt(index).Process] })
}

// wasHandlerDelayed reports whether a fault delayed a process that handles operations, and no fault was a kill or a
// drop.
func (b *findingBuilder) wasHandlerDelayed() bool {
	isHandler := b.findHandlers()
	isDisruptive := func(index checker.EventIndex) bool {
		return slices.Contains([]faults.Kind{faults.Kill, faults.Drop, faults.KillServer}, b.faultAt(index).Do)
	}
	return !slices.ContainsFunc(b.faultEvents, isDisruptive) && slices.ContainsFunc(b.faultEvents, func(index checker.EventIndex) bool { return isHandler[b.EventAt(index).Process] })
}

func (b *findingBuilder) wasHandlerFaultedAt(steps ...faults.Step) bool {
	return b.onlyHandlersFaulted() && slices.ContainsFunc(b.faultEvents, func(index checker.EventIndex) bool { return slices.Contains(steps, b.faultAt(index).Step) })
}

// findHandlers reports, by process index, whether its role handles operations.
func (c caseBuilder) findHandlers() (isHandler [256]bool) {
	for _, state := range c.States {
		if state.Invoked != 0 {
			isHandler[c.EventAt(state.Invoked).Process] = true
		}
	}
	for i, p := range c.History.Processes {
		for j, q := range c.History.Processes {
			isHandler[i] = isHandler[i] || isHandler[j] && p.Role == q.Role
		}
	}
	return isHandler
}
