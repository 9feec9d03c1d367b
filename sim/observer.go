package sim

import (
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// maxMessageCacheSize bounds observer.messageCache, which saves a search from formatting the same messages in every
// run.
const maxMessageCacheSize = 4096

// The observer is the read_committed consumer and the reader of the business table.
type observer struct {
	w                *world
	unread           []unreadRecord
	next             int
	expectedMessages [][]strategies.Message // indexed by operation number - 1; filled lazily
	messageCache     map[messageCacheKey][]strategies.Message
	fence            fence
}

type unreadRecord struct {
	dueAt time.Duration
	event models.Event
}

type messageCacheKey struct{ op, key, messages int32 }

func (o *observer) reset() {
	o.unread, o.next, o.expectedMessages = o.unread[:0], 0, o.expectedMessages[:0]
	o.fence = fence{pending: o.fence.pending[:0], reads: o.fence.reads[:0]}
	if o.messageCache == nil || len(o.messageCache) >= maxMessageCacheSize {
		o.messageCache = map[messageCacheKey][]strategies.Message{}
	}
}

func (o *observer) lookupMessages(op int) []strategies.Message {
	if op < 1 || op > len(o.w.history.Operations) {
		return nil
	}
	for len(o.expectedMessages) < op {
		planned := &o.w.history.Operations[len(o.expectedMessages)]
		key := messageCacheKey{int32(len(o.expectedMessages) + 1), int32(planned.Key), int32(planned.Messages)}
		messages, ok := o.messageCache[key]
		if !ok {
			messages = driver.MessagesOf(int(key.op), *planned)
			if len(o.messageCache) < maxMessageCacheSize {
				o.messageCache[key] = messages
			}
		}
		o.expectedMessages = append(o.expectedMessages, messages)
	}
	return o.expectedMessages[op-1]
}

// publish makes records visible to consumers.
func (o *observer) publish(messages []strategies.Message) {
	w := o.w
	dueAt := w.now + w.schedule.drawConsumerLag()
	for i := range messages {
		o.unread = append(o.unread, unreadRecord{dueAt, driver.RecognizeMessage(&messages[i], o.lookupMessages)})
	}
	w.scheduleEvent(dueAt-w.now, deliverRecord, 0)
}

func (o *observer) readDueRecords() { o.readUntil(o.w.now) }

func (o *observer) readUntil(until time.Duration) {
	w := o.w
	for o.next < len(o.unread) && o.unread[o.next].dueAt <= until {
		e := o.unread[o.next].event
		o.next++
		w.driver.OnObserved(e)
		if e.Op != 0 && !w.db.hasEffect(int(e.Op)) {
			o.fence.reads = append(o.fence.reads, fencedRead{e.Op, o.fence.forwardedCount})
			o.runFencedReads()
		}
	}
	if o.next == len(o.unread) {
		o.unread, o.next = o.unread[:0], 0
	}
}

func (o *observer) readAllRecords() { o.readUntil(o.w.now + time.Hour) }

func (o *observer) syncWithServers() {
	w := o.w
	o.readAllRecords()
	w.driver.OnObserverSynced(w.db.hasUndecided() || w.kafka.hasUndecided() || w.rocketMQ.hasUndecided())
}

func (o *observer) runFinalReads() {
	for _, read := range [...]models.EventType{models.FirstRead, models.SecondRead} {
		for _, e := range o.w.db.effects {
			o.w.driver.OnObserved(models.Event{Type: read, Op: e.op, N: e.version})
		}
		o.readAllRecords()
	}
}

// An operation implements [strategies.Op].
type operation struct {
	number   int
	planned  models.Operation
	messages []strategies.Message
	id       string
}

func (w *world) newOperation(number int) *operation {
	op := w.operations.allocate()
	// The strategy gets a copy, so that it cannot modify the messages that the observer expects.
	*op = operation{number: number, planned: w.history.Operations[number-1], messages: w.messages.clone(w.observer.lookupMessages(number))}
	if len(op.messages) > 0 {
		op.id = op.messages[0].Op
	} else {
		op.id = driver.OperationID(number)
	}
	return op
}

func (o *operation) ID() string                     { return o.id }
func (o *operation) Messages() []strategies.Message { return o.messages }

func (o *operation) Apply(tx strategies.Tx) error {
	simulated, ok := tx.(*transaction)
	if !ok {
		panic("Op.Apply: tx must be the Tx that DB.Begin returned, not a wrapper")
	}
	if err := simulated.applyOperation(o.number, o.planned.Key); err != nil || !o.planned.Rollback {
		return err
	}
	return strategies.ErrRejected
}
