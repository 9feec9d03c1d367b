package flawed

import (
	"errors"

	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/kafkasync"
)

func kafkaSyncVariants() []strategies.Strategy {
	sharedIDApp := newApp(shareTransactionalID)
	sharedIDApp.Instances = 2
	return []strategies.Strategy{
		deriveVariant(kafkasync.Strategy(), "kafka-sync/kafka-first", "Commits Kafka, then the database", kafkasync.App(commitKafkaFirst)...),
		deriveVariant(kafkasync.Strategy(), "kafka-sync/shared-id", "Two instances use one transactional id", sharedIDApp),
		deriveVariant(kafkasync.ConsumingIdempotent(), "kafka-sync/consume-skip", "Skips a redelivered input without republishing",
			kafkasync.Consumer(skipDuplicateInputs)...),
	}
}

func commitKafkaFirst(db strategies.DB, producer strategies.TxProducer, op strategies.Op) error {
	return strategies.Transact(db, func(tx strategies.Tx) error {
		err := kafkasync.ApplyAndSend(tx, producer, op)
		if err == nil {
			err = producer.Commit()
		}
		if err != nil {
			producer.Abort()
		}
		return err
	})
}

// shareTransactionalID connects for each transaction, so the instances fence each other only when transactions overlap.
func shareTransactionalID(env strategies.Env) strategies.Handler {
	return func(op strategies.Op) error {
		producer, err := env.TxProducer("app")
		if err != nil {
			return err
		}
		return kafkasync.Perform(env.DB(), producer, op)
	}
}

func skipDuplicateInputs(tx strategies.Tx, producer strategies.Producer, op strategies.Op) error {
	err := tx.Insert(kafkasync.Inbox, strategies.Row{ID: op.ID()})
	if errors.Is(err, strategies.ErrDuplicate) {
		return nil
	}
	if err != nil {
		return err
	}
	return kafkasync.ApplyAndSend(tx, producer, op)
}
