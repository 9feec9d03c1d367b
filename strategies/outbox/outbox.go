// Package outbox is the transactional outbox with a polling relay, and its other correct variants.
//
// The messages are rows in the business transaction, so they commit or roll back with it. A relay publishes the rows
// and deletes them only after the broker's acknowledgement. A crash between the two duplicates messages, but no failure
// loses one.
package outbox

import "github.com/commitgap/commitgap/strategies"

const (
	// Table is the table of unpublished messages.
	Table = "outbox"
	// Batch is the maximum number of rows that a relay publishes in one request.
	Batch = 1000
)

// Strategy returns the basic outbox. It has one relay, so each key's messages are published in commit order.
func Strategy() strategies.Strategy {
	return strategies.Strategy{
		Name:      "outbox",
		Summary:   "Outbox row in the business transaction; a relay polls, publishes, and deletes after the acknowledgement",
		Needs:     "an outbox table, one relay process that polls it, and consumers that tolerate duplicates",
		Tables:    []string{Table},
		Processes: []strategies.Process{App(), Relay(Drain)},
	}
}

// App returns the process that commits each operation together with its outbox rows.
func App() strategies.Process {
	return strategies.Process{Name: strategies.App, Start: func(env strategies.Env) (strategies.Handler, error) {
		return func(op strategies.Op) error {
			return strategies.Transact(env.DB(), func(tx strategies.Tx) error { return Record(tx, op) })
		}, nil
	}}
}

// Record makes the business write and then inserts the outbox rows. The write locks the key first, so a key's rows get
// their sequence numbers in commit order.
func Record(tx strategies.Tx, op strategies.Op) error {
	if err := op.Apply(tx); err != nil {
		return err
	}
	return Enqueue(tx, op)
}

// Enqueue inserts an outbox row for each of op's messages.
func Enqueue(tx strategies.Tables, op strategies.Op) error {
	for _, m := range op.Messages() {
		if err := tx.Insert(Table, strategies.Row{Msg: m}); err != nil {
			return err
		}
	}
	return nil
}

// A Pass publishes one batch, and reports whether it made progress.
type Pass func() (progress bool)

// Relay returns a process that runs a pass in a loop, and sleeps for Timers.Poll whenever it makes no progress.
func Relay(newPass func(strategies.Env) Pass) strategies.Process {
	return strategies.Process{Name: "relay", Start: func(env strategies.Env) (strategies.Handler, error) {
		pass, pollInterval := newPass(env), env.Timers().Poll
		env.Go(func() {
			for {
				if !pass() {
					env.Sleep(pollInterval)
				}
			}
		})
		return nil, nil
	}}
}

// Drain returns the basic relay's pass. It needs no cursor: every row in the table may be unpublished.
func Drain(env strategies.Env) Pass {
	db, producer := env.DB(), env.Producer()
	return func() bool {
		rows, err := db.Select(Table, strategies.Query{Limit: Batch})
		return err == nil && len(rows) > 0 && strategies.PublishRows(producer, rows) == nil && Remove(db, rows) == nil
	}
}

// Remove deletes exactly the given rows. A range delete up to the last Seq could include a row that committed late.
func Remove(db strategies.Tables, rows []strategies.Row) error {
	_, err := db.Delete(Table, strategies.Query{Seqs: Seqs(rows)})
	return err
}

// Seqs returns the rows' sequence numbers.
func Seqs(rows []strategies.Row) []int64 {
	seqs := make([]int64, len(rows))
	for i := range rows {
		seqs[i] = rows[i].Seq
	}
	return seqs
}
