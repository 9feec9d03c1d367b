package outbox

import (
	"errors"

	"github.com/commitgap/commitgap/strategies"
)

const inboxTable = "inbox"

// Consuming returns an outbox whose operations arrive as consumed messages. The inbox row, the business write and the
// outbox rows commit together, so a redelivered input has no effect.
func Consuming() strategies.Strategy {
	return strategies.Strategy{
		Name:      "outbox/consume",
		Summary:   "An outbox fed by a consumed message: inbox row, effect and outbox row in one transaction, then the offset",
		Needs:     "an inbox and an outbox table, one relay process, and consumers that tolerate duplicates",
		Tables:    []string{Table, inboxTable},
		Consumes:  true,
		Processes: []strategies.Process{{Name: strategies.App, Start: startConsumer}, Relay(Drain)},
	}
}

func startConsumer(env strategies.Env) (strategies.Handler, error) {
	inputs, err := env.Consume("app")
	if err != nil {
		return nil, err
	}
	env.Go(func() {
		for {
			op, offset := inputs.Next()
			strategies.Retry(env, func() error { return recordOnce(env.DB(), op) })
			_ = inputs.Commit(offset) // on failure, the input is redelivered and its inbox row deduplicates it
		}
	})
	return nil, nil
}

func recordOnce(db strategies.DB, op strategies.Op) error {
	err := strategies.Transact(db, func(tx strategies.Tx) error {
		if err := tx.Insert(inboxTable, strategies.Row{ID: op.ID()}); err != nil {
			return err
		}
		return Record(tx, op)
	})
	if errors.Is(err, strategies.ErrDuplicate) || errors.Is(err, strategies.ErrRejected) {
		return nil
	}
	return err
}
