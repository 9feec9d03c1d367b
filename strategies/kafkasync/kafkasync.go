// Package kafkasync synchronizes a Kafka transaction with the database's, as Spring does: send, commit the database,
// commit Kafka.
//
// Nothing is published for a transaction that rolls back. But a failure between the two commits (a crash, a lost reply,
// a timeout) leaves the row without its message. Only the redelivery of a consumed input can repair that.
package kafkasync

import (
	"strconv"

	"github.com/commitgap/commitgap/strategies"
)

// Strategy returns the variant whose operations arrive as requests.
func Strategy() strategies.Strategy {
	return strategies.Strategy{
		Name:      "kafka-sync",
		Summary:   "Kafka transaction synchronized with the database's: send, commit the database, commit Kafka",
		Needs:     "a transactional id for each producer, read_committed consumers, and a way to repair lost messages",
		Processes: App(Perform),
	}
}

// A Performer executes one operation, with exclusive use of the producer.
type Performer func(strategies.DB, strategies.TxProducer, strategies.Op) error

// App returns the strategy's only process. A producer has one transaction at a time, so the process pools them.
func App(perform Performer) []strategies.Process {
	return []strategies.Process{{Name: strategies.App, Start: func(env strategies.Env) (strategies.Handler, error) {
		producers := producerPool{env: env}
		// Connecting now aborts the previous incarnation's open transaction, which would block consumers until its
		// timeout.
		first, err := producers.acquire()
		producers.idle = append(producers.idle, first)
		return func(op strategies.Op) error {
			producer, err := producers.acquire()
			if err != nil {
				return err
			}
			err = perform(env.DB(), producer, op)
			producers.idle = append(producers.idle, producer)
			return err
		}, err
	}}}
}

type producerPool struct {
	env          strategies.Env
	idle         []strategies.TxProducer
	createdCount int
}

func (p *producerPool) acquire() (strategies.TxProducer, error) {
	if n := len(p.idle); n > 0 {
		producer := p.idle[n-1]
		p.idle = p.idle[:n-1]
		return producer, nil
	}
	p.createdCount++
	return p.env.TxProducer(p.env.Instance() + "-" + strconv.Itoa(p.createdCount))
}

// Perform makes the business write and sends its messages, in synchronized transactions.
func Perform(db strategies.DB, producer strategies.TxProducer, op strategies.Op) error {
	return runSynchronized(db, producer, func(tx strategies.Tx) error { return ApplyAndSend(tx, producer, op) })
}

// ApplyAndSend makes the business write and waits for the sends, so that a failed send rolls the database back.
func ApplyAndSend(tx strategies.Tx, producer strategies.Producer, op strategies.Op) error {
	if err := op.Apply(tx); err != nil {
		return err
	}
	return strategies.Publish(producer, op.Messages())
}

// runSynchronized runs work in a database transaction, and then commits the Kafka transaction. Any error aborts the
// Kafka transaction, even one that leaves the database's outcome unknown.
func runSynchronized(db strategies.DB, producer strategies.TxProducer, work func(strategies.Tx) error, consumed ...strategies.Offset) error {
	err := strategies.Transact(db, work)
	if err == nil {
		err = producer.Commit(consumed...)
	}
	if err != nil {
		producer.Abort()
	}
	return err
}
