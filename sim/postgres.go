package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// deadlockTimeout is PostgreSQL's deadlock_timeout: how long a statement waits before deadlock detection runs.
const deadlockTimeout = time.Second

var (
	errDeadlock          = fmt.Errorf("deadlock detected: %w", strategies.ErrAborted)
	errTransactionFailed = fmt.Errorf("an earlier statement failed: %w", strategies.ErrAborted)
)

// postgres models the database server: READ COMMITTED transactions, row locks and the business table.
type postgres struct {
	w           *world
	tables      []table
	open        []*transaction
	lastXid     int64
	commitCount int64

	keys    []keyRow // one business row for each key
	effects []effect
	applied []bool // indexed by operation number: whether effects contains it

	log   []logEntry
	slots []*slot

	transactions arena[transaction]
	records      arena[record]
	rows         arena[strategies.Row]
	changes      arena[strategies.Change]
}

type keyRow struct {
	version    int64
	lockHolder *transaction
	queue      waitList // woken one at a time, since many clients may contend for a key
}

type effect struct {
	op, key int32
	version int64
}

// A transaction holds both sides of a session: the client's [strategies.Tx], and the server's locks and writes.
type transaction struct {
	process    *process
	autocommit bool

	// Client state.
	ended        bool // Commit or Rollback was called
	disconnected bool // the connection was lost
	touchedRows  bool // a statement read or wrote a row, so the commit is a step

	// Server state.
	openIndex         int // one-based index in postgres.open; 0 after the transaction ends
	xid               int64
	serverCrashed     bool // the client may not have detected the crash yet
	statementInFlight bool // a statement is in transit or waiting for a lock
	records           []*record
	effects           []effect
	waitsFor          *transaction // holder of the row lock that this transaction waits for
	waitsForKey       int
	waiters           waitList
}

func (db *postgres) init(w *world) {
	db.w = w
	for _, name := range w.strategy.Tables {
		db.tables = append(db.tables, newTable(name))
	}
}

func (db *postgres) reset() {
	db.open, db.lastXid, db.commitCount = db.open[:0], 0, 0
	db.keys, db.effects, db.applied, db.log, db.slots = db.keys[:0], db.effects[:0], db.applied[:0], db.log[:0], db.slots[:0]
	for i := range db.tables {
		db.tables[i].reset()
	}
	db.transactions.reset()
	db.records.reset()
	db.rows.reset()
	db.changes.reset()
}

func (tx *transaction) reset(p *process, autocommit bool) *transaction {
	records, effects, waiters := tx.records[:0], tx.effects[:0], tx.waiters[:0]
	*tx = transaction{}
	tx.process, tx.autocommit, tx.records, tx.effects, tx.waiters = p, autocommit, records, effects, waiters
	return tx
}

func (db *postgres) beginTransaction(tx *transaction) {
	db.open = append(db.open, tx)
	tx.openIndex = len(db.open)
}

// assignXid gives tx an id. As in PostgreSQL, that happens at its first write or lock.
func (db *postgres) assignXid(tx *transaction) {
	if tx.xid == 0 {
		db.lastXid++
		tx.xid = db.lastXid
	}
}

// xidHorizon returns the lowest xid that an open transaction has or may get.
func (db *postgres) xidHorizon() int64 {
	lowest := db.lastXid + 1
	for _, tx := range db.open {
		if tx.xid != 0 {
			lowest = min(lowest, tx.xid)
		}
	}
	return lowest
}

// endTransaction commits or aborts tx. It does nothing if tx has already ended.
func (db *postgres) endTransaction(tx *transaction, commit bool) {
	if tx.openIndex == 0 {
		return
	}
	last := db.open[len(db.open)-1]
	db.open[tx.openIndex-1], last.openIndex = last, tx.openIndex
	db.open, tx.openIndex = db.open[:len(db.open)-1], 0
	if tx.xid == 0 {
		return
	}
	if commit {
		db.commitCount++
		db.logInserts(tx)
	}
	for _, r := range tx.records {
		r.releaseLock(commit, db.commitCount)
	}
	tx.waiters.wakeAll(db.w)
	for _, e := range tx.effects {
		k := &db.keys[e.key]
		if k.lockHolder != nil && len(k.queue) > 0 {
			db.w.wake(k.queue[0], 0)
			k.queue = k.queue[1:]
		}
		k.lockHolder = nil
		if !commit {
			k.version--
			continue
		}
		db.effects = append(db.effects, e)
		db.applied = grow(db.applied, int(e.op))
		db.applied[e.op] = true
		db.w.driver.OnObserved(models.Event{Type: models.Committed, Op: e.op, N: e.version})
	}
}

// grow extends list with zero values until index is valid.
func grow[T any](list []T, index int) []T {
	if index < len(list) {
		return list
	}
	return append(list, make([]T, index+1-len(list))...)
}

// findBlocker returns the transaction that tx waits for, or nil.
func (db *postgres) findBlocker(tx *transaction) *transaction {
	if tx.waitsForKey != 0 {
		return db.keys[tx.waitsForKey].lockHolder
	}
	return tx.waitsFor
}

// waitForLock blocks in queue until tx or its blocker ends. It returns errDeadlock if waiting would form a cycle.
func (db *postgres) waitForLock(t *task, tx *transaction, queue *waitList) error {
	other := db.findBlocker(tx)
	for other != nil && other != tx {
		other = db.findBlocker(other)
	}
	if other == nil {
		queue.wait(t)
	}
	tx.waitsFor, tx.waitsForKey = nil, 0
	switch {
	case other != nil:
		t.sleep(deadlockTimeout)
		return errDeadlock
	case tx.openIndex == 0:
		return errConnectionLost
	}
	return nil
}

func (db *postgres) waitForTransaction(t *task, tx, holder *transaction) error {
	tx.waitsFor = holder
	return db.waitForLock(t, tx, &holder.waiters)
}

func (db *postgres) applyOperation(t *task, tx *transaction, op, index int) error {
	db.assignXid(tx)
	db.keys = grow(db.keys, index)
	for db.keys[index].lockHolder != nil && db.keys[index].lockHolder != tx {
		tx.waitsForKey = index
		if err := db.waitForLock(t, tx, &db.keys[index].queue); err != nil {
			return err
		}
	}
	k := &db.keys[index]
	k.lockHolder = tx
	k.version++
	tx.effects = append(tx.effects, effect{int32(op), int32(index), k.version})
	db.w.costs.RowsWritten += 2
	return nil
}

// abortDisconnected aborts each transaction whose client has disconnected, unless a partition hides the disconnect.
func (db *postgres) abortDisconnected() {
	for i := len(db.open) - 1; i >= 0; i-- {
		tx := db.open[i]
		if p := tx.process; (tx.disconnected || p.dead) && !tx.statementInFlight && !p.host.links[faults.DB].BlockRequests {
			db.endTransaction(tx, false)
		}
	}
	db.releaseDisconnectedSlots()
}

func (db *postgres) crash() {
	for len(db.open) > 0 {
		tx := db.open[0]
		tx.serverCrashed = true
		db.endTransaction(tx, false)
	}
	for i := range db.keys {
		db.keys[i].queue.wakeAll(db.w)
	}
	db.crashSlots()
}

func (db *postgres) hasEffect(op int) bool { return op < len(db.applied) && db.applied[op] }

func (db *postgres) hasUndecided() bool {
	return slices.ContainsFunc(db.open, func(tx *transaction) bool { return len(tx.effects) > 0 })
}
