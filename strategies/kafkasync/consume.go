package kafkasync

import (
	"errors"

	"github.com/commitgap/commitgap/strategies"
)

// Inbox is the table with one row for each input that has been applied.
const Inbox = "inbox"

// Consuming returns the consume-process-produce variant. The input's offset is part of the Kafka transaction, so a
// failure between the two commits redelivers the input: nothing is lost, but the database write is applied twice.
func Consuming() strategies.Strategy {
	return strategies.Strategy{
		Name:      "kafka-sync/consume",
		Summary:   "Consume, process, produce, with the input's offset in the Kafka transaction",
		Needs:     "a transactional id for each instance, read_committed consumers, and a database write that is idempotent by nature",
		Consumes:  true,
		Processes: Consumer(ApplyAndSend),
	}
}

// ConsumingIdempotent returns [Consuming] with an inbox row, which makes it atomic.
func ConsumingIdempotent() strategies.Strategy {
	return strategies.Strategy{
		Name:      "kafka-sync/consume-idempotent",
		Summary:   "Consume, process, produce, with an inbox row; a redelivered input is published again but not applied",
		Needs:     "operations that arrive through Kafka, an inbox table, messages that can be made again from the input, and read_committed consumers",
		Tables:    []string{Inbox},
		Consumes:  true,
		Processes: Consumer(applyOnceAndSend),
	}
}

func applyOnceAndSend(tx strategies.Tx, producer strategies.Producer, op strategies.Op) error {
	err := tx.Insert(Inbox, strategies.Row{ID: op.ID()})
	if errors.Is(err, strategies.ErrDuplicate) {
		// The input was redelivered, so the Kafka transaction with its offset and its messages was aborted.
		return strategies.Publish(producer, op.Messages())
	}
	if err != nil {
		return err
	}
	return ApplyAndSend(tx, producer, op)
}

// Consumer returns the strategy's only process, which retries each input until its offset is committed.
func Consumer(process func(strategies.Tx, strategies.Producer, strategies.Op) error) []strategies.Process {
	return []strategies.Process{{Name: strategies.App, Start: func(env strategies.Env) (strategies.Handler, error) {
		// Connect the producer first: that resolves the transaction left by the previous incarnation, and so its
		// offset.
		producer, err := env.TxProducer(env.Instance())
		if err != nil {
			return nil, err
		}
		inputs, err := env.Consume("app")
		if err != nil {
			return nil, err
		}
		env.Go(func() {
			for {
				op, offset := inputs.Next()
				strategies.Retry(env, func() error {
					err := runSynchronized(env.DB(), producer, func(tx strategies.Tx) error { return process(tx, producer, op) }, offset)
					if !errors.Is(err, strategies.ErrRejected) {
						return err
					}
					if err = producer.Commit(offset); err != nil {
						producer.Abort()
					}
					return err
				})
			}
		})
		return nil, nil
	}}}
}
