package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

var errFenced = errors.New("the producer was fenced, or its transaction timed out")

// kafka models the broker: one output partition, the transaction coordinator, and the input topic with its offsets. A
// crash loses none of this state, since the log is in the page cache.
type kafka struct {
	w *world

	unstable    []batch // the log from the last stable offset on; an open transaction hides all later batches
	stableCount int     // leading batches of unstable that have since become stable

	ids          map[string]*transactionalID
	transactions []*kafkaTransaction

	inputs        [][]int // operation numbers, indexed by partition
	lastInputAt   time.Duration
	pendingInputs []uint64 // inputs to accept after the broker restarts
	offsets       []strategies.Offset
	consumers     waitList

	idArena          arena[transactionalID]
	transactionArena arena[kafkaTransaction]
	producers        arena[producer]
}

type batch struct {
	messages    []strategies.Message
	transaction *kafkaTransaction // nil if the batch is not transactional
}

type transactionalID struct {
	epoch int
	open  *kafkaTransaction
}

type kafkaTransaction struct {
	id       *transactionalID
	decision strategies.Decision // Unknown while the transaction is open
	offsets  []strategies.Offset
}

func (k *kafka) reset() {
	k.unstable, k.stableCount, k.transactions = k.unstable[:0], 0, k.transactions[:0]
	k.lastInputAt, k.pendingInputs, k.offsets, k.consumers = 0, k.pendingInputs[:0], k.offsets[:0], k.consumers[:0]
	for i := range k.inputs {
		k.inputs[i] = k.inputs[i][:0]
	}
	clear(k.ids)
	k.idArena.reset()
	k.transactionArena.reset()
	k.producers.reset()
}

func (k *kafka) appendBatch(messages []strategies.Message, transaction *kafkaTransaction) {
	k.w.costs.MessagesSent += len(messages)
	k.unstable = append(k.unstable, batch{messages, transaction})
	k.advanceStableOffset()
}

// advanceStableOffset exposes to read_committed consumers every batch before the first open transaction.
func (k *kafka) advanceStableOffset() {
	for ; k.stableCount < len(k.unstable); k.stableCount++ {
		switch b := &k.unstable[k.stableCount]; {
		case b.transaction == nil || b.transaction.decision == strategies.Commit:
			k.w.observer.publish(b.messages)
		case b.transaction.decision == strategies.Unknown:
			return
		}
	}
	k.unstable, k.stableCount = k.unstable[:0], 0
}

// initProducer fences the previous producer with this transactional id.
func (k *kafka) initProducer(name string) *transactionalID {
	id := k.ids[name]
	if id == nil {
		if k.ids == nil {
			k.ids = map[string]*transactionalID{}
		}
		id = k.idArena.allocate()
		*id = transactionalID{}
		k.ids[name] = id
	}
	k.fenceProducer(id, "Kafka aborted an open transaction, because a new producer took its transactional id")
	return id
}

func (k *kafka) fenceProducer(id *transactionalID, remark string) {
	id.epoch++
	if id.open != nil {
		k.w.driver.OnObserved(models.Event{Type: models.Remark, Note: remark})
		k.endTransaction(id.open, strategies.Rollback)
	}
}

// ensureTransaction returns id's open transaction, beginning one if needed. The transaction timeout starts then.
func (k *kafka) ensureTransaction(id *transactionalID) *kafkaTransaction {
	if id.open == nil {
		id.open = k.transactionArena.allocate()
		*id.open = kafkaTransaction{id: id, offsets: id.open.offsets[:0]}
		timers := &k.w.history.Timers
		sweepInterval := timers.TransactionSweep()
		expiresIn := time.Duration(timers.Transaction) + k.w.schedule.drawDuration(0, sweepInterval/2, sweepInterval+1)
		k.w.scheduleEvent(expiresIn, expireTransaction, uint64(len(k.transactions)))
		k.transactions = append(k.transactions, id.open)
	}
	return id.open
}

func (k *kafka) endTransaction(transaction *kafkaTransaction, decision strategies.Decision) {
	transaction.decision, transaction.id.open = decision, nil
	if decision == strategies.Commit {
		for _, offset := range transaction.offsets {
			k.commitOffset(offset)
		}
	}
	k.advanceStableOffset()
}

func (k *kafka) expireTransaction(index int) {
	switch transaction := k.transactions[index]; {
	case transaction.decision != strategies.Unknown:
	case k.w.servers[faults.Broker].down:
		k.w.scheduleEvent(max(k.w.history.Timers.TransactionSweep(), reconnectBackoff), expireTransaction, uint64(index))
	default:
		k.fenceProducer(transaction.id, "Kafka aborted a transaction that had passed its timeout")
	}
}

func (k *kafka) hasUndecided() bool { return len(k.unstable) > 0 }

func matchGroupPartition(a strategies.Offset) func(strategies.Offset) bool {
	return func(b strategies.Offset) bool { return a.Group == b.Group && a.Partition == b.Partition }
}

func (k *kafka) commitOffset(offset strategies.Offset) {
	if i := slices.IndexFunc(k.offsets, matchGroupPartition(offset)); i >= 0 {
		k.offsets[i] = offset
	} else {
		k.offsets = append(k.offsets, offset)
	}
}

// fetchOffset returns a group's committed offset. stable is false while an open transaction includes that offset.
func (k *kafka) fetchOffset(position strategies.Offset) (next int64, stable bool) {
	for _, transaction := range k.transactions {
		if transaction.decision == strategies.Unknown && slices.ContainsFunc(transaction.offsets, matchGroupPartition(position)) {
			return 0, false
		}
	}
	if i := slices.IndexFunc(k.offsets, matchGroupPartition(position)); i >= 0 {
		next = k.offsets[i].Next
	}
	return next, true
}

// acceptInput appends operation op to a partition of the input topic.
func (k *kafka) acceptInput(op, partition int) {
	if k.w.servers[faults.Broker].down {
		k.pendingInputs = append(k.pendingInputs, uint64(op)<<8|uint64(partition))
		return
	}
	k.inputs = grow(k.inputs, partition)
	k.inputs[partition] = append(k.inputs[partition], op)
	k.consumers.wakeAll(k.w)
	k.w.driver.OnAnswered(op, models.Accepted, "")
}

func (k *kafka) acceptPendingInputs() {
	for _, input := range k.pendingInputs {
		k.acceptInput(int(input>>8), int(uint8(input)))
	}
	k.pendingInputs = k.pendingInputs[:0]
}
