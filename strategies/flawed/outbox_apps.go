package flawed

import (
	"fmt"
	"time"

	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/outbox"
)

func outboxAppVariants() []strategies.Strategy {
	newVariant := func(name, summary string, start func(strategies.Env) strategies.Handler) strategies.Strategy {
		return deriveVariant(outbox.Strategy(), "outbox/"+name, summary, newApp(start))
	}
	withoutRelay := func(s strategies.Strategy) strategies.Strategy {
		s.Processes = s.Processes[:1]
		return s
	}
	return []strategies.Strategy{
		newVariant("row-after-commit", "The outbox row is written in a transaction of its own, afterwards", enqueueAfterCommit),
		newVariant("fast-path", "Also sends from memory, however the transaction ends", publishFromMemory),
		newVariant("retry-unknown", "Repeats the transaction, with a new row id, after any COMMIT error", retryUnknownCommit),
		newVariant("unknown-means-failed", "Tells the caller of definite failure after any COMMIT error", reportUnknownAsAborted),
		newVariant("row-before-lock", "Allocates the outbox id before locking the key", enqueueBeforeLock),
		withoutRelay(newVariant("wake-only", "The relay runs only when a new operation wakes it", drainOnlyOnSignal)),
		withoutRelay(newVariant("resend-on-start", "Sends after the commit; looks for unsent rows only at startup", resendOnStart)),
	}
}

// recordOperation runs the correct outbox transaction, and reports whether it reached COMMIT.
func recordOperation(db strategies.DB, op strategies.Op) (reachedCommit bool, err error) {
	err = strategies.Transact(db, func(tx strategies.Tx) error {
		err := outbox.Record(tx, op)
		reachedCommit = err == nil
		return err
	})
	return reachedCommit, err
}

func enqueueAfterCommit(env strategies.Env) strategies.Handler {
	return func(op strategies.Op) error {
		if err := strategies.Transact(env.DB(), op.Apply); err != nil {
			return err
		}
		return strategies.Transact(env.DB(), func(tx strategies.Tx) error { return outbox.Enqueue(tx, op) })
	}
}

func publishFromMemory(env strategies.Env) strategies.Handler {
	producer := env.Producer()
	return func(op strategies.Op) error {
		_, err := recordOperation(env.DB(), op)
		_ = strategies.Publish(producer, op.Messages())
		return err
	}
}

func retryUnknownCommit(env strategies.Env) strategies.Handler {
	return func(op strategies.Op) error {
		reachedCommit, err := recordOperation(env.DB(), op)
		if reachedCommit && err != nil {
			_, err = recordOperation(env.DB(), op)
		}
		return err
	}
}

func reportUnknownAsAborted(env strategies.Env) strategies.Handler {
	return func(op strategies.Op) error {
		reachedCommit, err := recordOperation(env.DB(), op)
		if reachedCommit && err != nil {
			return fmt.Errorf("%w: %w", err, strategies.ErrAborted)
		}
		return err
	}
}

func enqueueBeforeLock(env strategies.Env) strategies.Handler {
	return func(op strategies.Op) error {
		return strategies.Transact(env.DB(), func(tx strategies.Tx) error {
			if err := outbox.Enqueue(tx, op); err != nil {
				return err
			}
			return op.Apply(tx)
		})
	}
}

func drainOnlyOnSignal(env strategies.Env) strategies.Handler {
	wake, drain := env.NewSignal(), outbox.Drain(env)
	env.Go(func() {
		for {
			for progress := wake.Wait(time.Hour); progress; {
				progress = drain()
			}
		}
	})
	return func(op strategies.Op) error {
		_, err := recordOperation(env.DB(), op)
		wake.Notify()
		return err
	}
}

func resendOnStart(env strategies.Env) strategies.Handler {
	db, producer := env.DB(), env.Producer()
	for drain, progress := outbox.Drain(env), true; progress; {
		progress = drain()
	}
	return func(op strategies.Op) error {
		if _, err := recordOperation(db, op); err != nil {
			return err
		}
		rows, err := db.Select(outbox.Table, strategies.Query{})
		var operationRows []strategies.Row
		for _, row := range rows {
			if row.Msg.Op == op.ID() {
				operationRows = append(operationRows, row)
			}
		}
		if err == nil && len(operationRows) > 0 && strategies.PublishRows(producer, operationRows) == nil {
			_ = outbox.Remove(db, operationRows)
		}
		return nil
	}
}
