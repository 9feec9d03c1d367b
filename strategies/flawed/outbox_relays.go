package flawed

import (
	"time"

	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/outbox"
)

const maxAttempts = 3

func outboxRelayVariants() []strategies.Strategy {
	newVariant := func(name, summary string, instances int, pass func(strategies.Env) outbox.Pass) strategies.Strategy {
		relay := outbox.Relay(pass)
		relay.Instances = instances
		s := deriveVariant(outbox.Strategy(), "outbox/"+name, summary, relay)
		s.Tables = append(s.Tables, outbox.Cursors)
		return s
	}
	return []strategies.Strategy{
		newVariant("id-cursor", "Polls above the highest id seen, though ids are assigned before commit", 1, pageBySeq),
		newVariant("gap-timeout", "Polls above the highest id seen, and waits only a fixed time at a gap in the ids", 1, pageWithGapTimeout),
		newVariant("delete-first", "Deletes the row, then sends", 1, deleteBeforeSend),
		newVariant("unawaited-send", "Deletes without waiting for the acknowledgement", 1, sendWithoutWaiting),
		newVariant("parallel-relays", "Two relays share one key's rows through SKIP LOCKED", 2, drainSkippingLocked),
		newVariant("skip-failed", "Continues with later rows when a send fails", 1, postponeFailedRows),
		newVariant("attempt-limit", "Discards a row after a few attempts", 1, limitAttempts),
		newVariant("orphaned-claim", "Marks rows as claimed, and claims never expire", 1, claimForever),
	}
}

// newBatchPass returns a pass that calls publish with the rows that query selects.
func newBatchPass(env strategies.Env, query func() strategies.Query, publish func([]strategies.Row) error) outbox.Pass {
	return func() bool {
		rows, err := env.DB().Select(outbox.Table, query())
		return err == nil && len(rows) > 0 && publish(rows) == nil
	}
}

func queryOldest() strategies.Query { return strategies.Query{Limit: outbox.Batch} }

func selectAfter(env strategies.Env, last strategies.Row) ([]strategies.Row, error) {
	return env.DB().Select(outbox.Table, strategies.Query{AfterSeq: last.Seq, Limit: outbox.Batch})
}

func pageBySeq(env strategies.Env) outbox.Pass {
	return outbox.Page(env, func(last strategies.Row) ([]strategies.Row, error) { return selectAfter(env, last) })
}

func pageWithGapTimeout(env strategies.Env) outbox.Pass {
	var gapSeq int64
	var gapDeadline time.Time
	return outbox.Page(env, func(last strategies.Row) ([]strategies.Row, error) {
		rows, err := selectAfter(env, last)
		for i, row := range rows {
			if expected := last.Seq + 1; row.Seq != expected {
				if gapSeq != expected {
					gapSeq, gapDeadline = expected, env.Now().Add(env.Timers().Lease/2)
				}
				if env.Now().Before(gapDeadline) {
					return rows[:i], err
				}
			}
			last = row
		}
		return rows, err
	})
}

func deleteBeforeSend(env strategies.Env) outbox.Pass {
	producer := env.Producer()
	return newBatchPass(env, queryOldest, func(rows []strategies.Row) error {
		if err := outbox.Remove(env.DB(), rows); err != nil {
			return err
		}
		return strategies.PublishRows(producer, rows)
	})
}

func sendWithoutWaiting(env strategies.Env) outbox.Pass {
	producer := env.Producer()
	return newBatchPass(env, queryOldest, func(rows []strategies.Row) error {
		for _, row := range rows {
			producer.Send(row.Msg)
		}
		return outbox.Remove(env.DB(), rows)
	})
}

func drainSkippingLocked(env strategies.Env) outbox.Pass {
	producer := env.Producer()
	return func() bool {
		var rows []strategies.Row
		err := strategies.Transact(env.DB(), func(tx strategies.Tx) (err error) {
			if rows, err = tx.Select(outbox.Table, strategies.Query{SkipLocked: true, Limit: outbox.Batch}); len(rows) == 0 {
				return err
			}
			if err := strategies.PublishRows(producer, rows); err != nil {
				return err
			}
			return outbox.Remove(tx, rows)
		})
		return err == nil && len(rows) > 0
	}
}

// postponeFailedRows delays the rows of a failed send by Timers.Lease. A row's N is the time of its next attempt.
func postponeFailedRows(env strategies.Env) outbox.Pass {
	db, producer := env.DB(), env.Producer()
	queryDue := func() strategies.Query { return strategies.Query{BelowN: env.Now().UnixMilli(), Limit: outbox.Batch} }
	return newBatchPass(env, queryDue, func(rows []strategies.Row) error {
		if strategies.PublishRows(producer, rows) == nil {
			return outbox.Remove(db, rows)
		}
		retryAt := strategies.Set{N: env.Now().Add(env.Timers().Lease).UnixMilli()}
		_, err := db.Update(outbox.Table, strategies.Query{Seqs: outbox.Seqs(rows)}, retryAt)
		return err
	})
}

func limitAttempts(env strategies.Env) outbox.Pass {
	producer := env.Producer()
	return newBatchPass(env, queryOldest, func(rows []strategies.Row) error {
		for range maxAttempts {
			if strategies.PublishRows(producer, rows) == nil {
				break
			}
		}
		return outbox.Remove(env.DB(), rows)
	})
}

func claimForever(env strategies.Env) outbox.Pass {
	return outbox.DrainClaimed(env, 100*365*24*time.Hour)
}
