package outbox

import (
	"strconv"

	"github.com/commitgap/commitgap/strategies"
)

// Cursors is the table that stores the position of a relay that does not delete rows.
const Cursors = "cursors"

// XidCursor returns an outbox whose relay keeps the rows and pages through them. A cursor on the row id would skip a
// row whose transaction commits late. This relay pages by transaction id, and only below the oldest open transaction,
// where no new row can appear. The drawback is that any long transaction blocks it.
func XidCursor() strategies.Strategy {
	queryAfter := func(last strategies.Row) strategies.Query {
		return strategies.Query{ByXid: true, AfterXid: last.Xid, AfterSeq: last.Seq, BelowHorizon: true, Limit: Batch}
	}
	return strategies.Strategy{
		Name:         "outbox/xid-cursor",
		Summary:      "The relay keeps the rows and pages by transaction id, below the oldest open transaction",
		Needs:        "PostgreSQL, an outbox table that something else prunes, one relay process, and no long transactions",
		Tables:       []string{Table, Cursors},
		PostgresOnly: true,
		Processes: []strategies.Process{App(), Relay(func(env strategies.Env) Pass {
			return Page(env, func(last strategies.Row) ([]strategies.Row, error) { return env.DB().Select(Table, queryAfter(last)) })
		})},
	}
}

// Page returns the pass of a relay with a cursor. read must return the rows that follow last, the last row published.
func Page(env strategies.Env, read func(last strategies.Row) ([]strategies.Row, error)) Pass {
	db, producer := env.DB(), env.Producer()
	var last strategies.Row
	loaded := false
	return func() bool {
		if !loaded {
			var err error
			last, err = loadCursor(db)
			loaded = err == nil
			return loaded
		}
		rows, err := read(last)
		if err != nil || len(rows) == 0 || strategies.PublishRows(producer, rows) != nil {
			return false
		}
		last = rows[len(rows)-1]
		// If this update fails, the relay duplicates some messages after a restart.
		_, _ = db.Update(Cursors, strategies.Query{ID: Table}, strategies.Set{State: strconv.FormatInt(last.Xid, 10), N: last.Seq})
		return true
	}
}

func loadCursor(db strategies.DB) (strategies.Row, error) {
	saved, err := db.Select(Cursors, strategies.Query{ID: Table})
	if err != nil {
		return strategies.Row{}, err
	}
	if len(saved) == 0 {
		return strategies.Row{}, db.Insert(Cursors, strategies.Row{ID: Table, State: "0"})
	}
	xid, err := strconv.ParseInt(saved[0].State, 10, 64)
	return strategies.Row{Xid: xid, Seq: saved[0].N}, err
}
