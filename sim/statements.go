package sim

import (
	"cmp"
	"errors"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/strategies"
)

var errTransactionEnded = errors.New("the transaction has ended")

// A connectionPool implements [strategies.DB].
type connectionPool process

func (p *process) DB() strategies.DB { return (*connectionPool)(p) }

func (p *connectionPool) beginAutocommit() *transaction {
	return (*process)(p).enterCall().autocommitTx.reset((*process)(p), true)
}

func (p *connectionPool) Insert(table string, row strategies.Row) error {
	return p.beginAutocommit().Insert(table, row)
}

func (p *connectionPool) Select(table string, q strategies.Query) ([]strategies.Row, error) {
	return p.beginAutocommit().selectRows(table, &q)
}

func (p *connectionPool) Update(table string, q strategies.Query, set strategies.Set) (int, error) {
	return p.beginAutocommit().Update(table, q, set)
}

func (p *connectionPool) Delete(table string, q strategies.Query) (int, error) {
	return p.beginAutocommit().Delete(table, q)
}

func (p *connectionPool) Begin() (strategies.Tx, error) {
	t := (*process)(p).enterCall()
	db := &p.w.db
	tx := db.transactions.allocate().reset((*process)(p), false)
	reached := t.sendRequest(faults.DB, 0, "")
	if reached {
		db.beginTransaction(tx)
	}
	if err := tx.finishStatement(t, reached, 0, "", nil); err != nil {
		return nil, err
	}
	return tx, nil
}

// startStatement sends a statement to the server. beforeStep is nonzero if the request alone shows that it is a step.
func (tx *transaction) startStatement(beforeStep faults.Step, command string) (t *task, err error) {
	t = tx.process.enterCall()
	if tx.ended || tx.disconnected {
		t.process.countSpin(t)
		if tx.ended {
			return t, errTransactionEnded
		}
		return t, errTransactionFailed
	}
	tx.statementInFlight = true
	if !t.sendRequest(faults.DB, tx.resolveStep(beforeStep), command) || tx.serverCrashed {
		return t, tx.finishStatement(t, false, 0, "", nil)
	}
	if tx.autocommit {
		t.w.db.beginTransaction(tx)
	} else if tx.openIndex == 0 {
		return t, tx.finishStatement(t, true, 0, "", errTransactionFailed)
	}
	return t, nil
}

func (tx *transaction) resolveStep(step faults.Step) faults.Step {
	if tx.autocommit && step == faults.DBWrite {
		return faults.DBCommit
	}
	return step
}

// finishStatement returns a statement's result to the client. afterStep is nonzero if the statement touched a row.
func (tx *transaction) finishStatement(t *task, reached bool, afterStep faults.Step, command string, err error) error {
	db := &t.w.db
	if failed := err != nil && !errors.Is(err, strategies.ErrDuplicate); failed || tx.autocommit {
		db.endTransaction(tx, reached && !failed)
	}
	if t.pendingCommit != 0 {
		t.w.observer.completeCommit(t.pendingCommit)
		t.pendingCommit = 0
	}
	tx.statementInFlight = false
	if tx.process.dead {
		db.abortDisconnected()
	}
	if err != nil {
		afterStep = 0
	}
	tx.touchedRows = tx.touchedRows || afterStep != 0
	if !reached || tx.serverCrashed || !t.receiveReply(faults.DB, tx.resolveStep(afterStep), command) {
		tx.disconnected, err = true, errConnectionLost
		db.abortDisconnected()
	}
	t.returnToProcess()
	return err
}

func stepIfRows(rowCount int, step faults.Step) faults.Step {
	if rowCount == 0 {
		return 0
	}
	return step
}

func (tx *transaction) applyOperation(op, key int) error {
	const command = "INSERT ledger"
	t, err := tx.startStatement(faults.DBWrite, command)
	if err != nil {
		return err
	}
	return tx.finishStatement(t, true, faults.DBWrite, command, t.w.db.applyOperation(t, tx, op, key))
}

func (tx *transaction) Insert(table string, row strategies.Row) error {
	db := &tx.process.w.db
	tb := db.lookupTable(table)
	t, err := tx.startStatement(faults.DBWrite, tb.insertCommand)
	if err != nil {
		return err
	}
	return tx.finishStatement(t, true, faults.DBWrite, tb.insertCommand, db.insert(t, tx, tb, &row))
}

func (tx *transaction) Select(table string, q strategies.Query) ([]strategies.Row, error) {
	return tx.selectRows(table, &q)
}

func (tx *transaction) selectRows(table string, q *strategies.Query) ([]strategies.Row, error) {
	db := &tx.process.w.db
	tb := db.lookupTable(table)
	t, err := tx.startStatement(0, "")
	if err != nil {
		return nil, err
	}
	found, err := db.findRecords(t, tx, tb, q, q.Lock || q.SkipLocked)
	var rows []strategies.Row
	if len(found) > 0 {
		rows = db.rows.allocateSlice(len(found))
	}
	for i, r := range found {
		rows[i] = r.Row
		rows[i].State, rows[i].Owner, rows[i].N = r.visibleColumns(tx)
	}
	if err := tx.finishStatement(t, true, stepIfRows(len(rows), faults.DBRead), tb.selectCommand, err); err != nil {
		return nil, err
	}
	return rows, nil
}

func (tx *transaction) Update(table string, q strategies.Query, set strategies.Set) (int, error) {
	tb := tx.process.w.db.lookupTable(table)
	return tx.modifyRows(tb, &q, tb.updateCommand, func(r *record) {
		old := r.pending
		r.pending = strategies.Set{State: cmp.Or(set.State, old.State), Owner: cmp.Or(set.Owner, old.Owner), N: cmp.Or(set.N, old.N)}
	})
}

func (tx *transaction) Delete(table string, q strategies.Query) (int, error) {
	tb := tx.process.w.db.lookupTable(table)
	return tx.modifyRows(tb, &q, tb.deleteCommand, func(r *record) { r.deleted = true })
}

func (tx *transaction) modifyRows(tb *table, q *strategies.Query, command string, edit func(*record)) (int, error) {
	if q.Limit != 0 || q.SkipLocked {
		panic("Update and Delete take no Limit or SkipLocked: select the rows first, and name them by Seqs")
	}
	t, err := tx.startStatement(0, "")
	if err != nil {
		return 0, err
	}
	found, err := t.w.db.findRecords(t, tx, tb, q, true)
	for _, r := range found {
		edit(r)
	}
	t.w.costs.RowsWritten += len(found)
	if err := tx.finishStatement(t, true, stepIfRows(len(found), faults.DBWrite), command, err); err != nil {
		return 0, err
	}
	return len(found), nil
}

func (tx *transaction) Commit() error {
	step := faults.Step(0)
	if tx.touchedRows {
		step = faults.DBCommit
	}
	t, err := tx.startStatement(step, "COMMIT")
	tx.ended = true
	if err != nil {
		return err
	}
	t.w.db.endTransaction(tx, true)
	return tx.finishStatement(t, true, step, "COMMIT", nil)
}

func (tx *transaction) Rollback() {
	t, err := tx.startStatement(0, "")
	tx.ended = true
	if err == nil {
		t.w.db.endTransaction(tx, false)
		_ = tx.finishStatement(t, true, 0, "", nil) // losing the connection also rolls back
	}
}
