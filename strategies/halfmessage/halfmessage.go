// Package halfmessage implements RocketMQ's transactional message.
//
// The broker stores a half message that consumers cannot see. The app commits a marker row with its business write, and
// then tells the broker to commit or roll back. If that decision is lost, the broker checks back. The number of
// check-backs is limited, and they count even while no producer is connected, so a long outage loses the message.
package halfmessage

import (
	"errors"
	"fmt"

	"github.com/commitgap/commitgap/strategies"
)

const (
	// Markers is the table with one row for each operation whose outcome is final.
	Markers = "markers"
	// Group is the producer group that receives check-backs.
	Group = "app"

	committed = "committed"
	tombstone = "aborted"
)

// Strategy returns the variant whose check-back inserts a tombstone, and so always returns a final decision.
func Strategy() strategies.Strategy {
	return strategies.Strategy{
		Name:      "half-message",
		Summary:   "RocketMQ half message, local transaction with a marker row; the check-back inserts a tombstone, so its decision is final",
		Needs:     "RocketMQ, a marker table, a producer that reconnects within the check budget, an alert on parked messages, and consumers that tolerate duplicates",
		Broker:    strategies.RocketMQ,
		Tables:    []string{Markers},
		Processes: App(Perform, Settle),
	}
}

// A Performer executes one operation.
type Performer func(strategies.DB, strategies.HalfProducer, strategies.Op) error

// A Checker handles a check-back.
type Checker func(strategies.DB, strategies.Message) strategies.Decision

// App returns the strategy's only process. It connects at start, so that check-backs reach it even while it is idle.
func App(perform Performer, check Checker) []strategies.Process {
	return []strategies.Process{{Name: strategies.App, Start: func(env strategies.Env) (strategies.Handler, error) {
		db := env.DB()
		producer, err := env.HalfProducer(Group, func(m strategies.Message) strategies.Decision { return check(db, m) })
		return func(op strategies.Op) error { return perform(db, producer, op) }, err
	}}}
}

// Perform sends the half messages, runs the transaction, and reports its outcome, or Unknown, to the broker.
func Perform(db strategies.DB, producer strategies.HalfProducer, op strategies.Op) error {
	halves, err := Prepare(producer, op)
	if err == nil {
		err = strategies.Transact(db, func(tx strategies.Tx) error {
			if err := Mark(tx, op); err != nil {
				return err
			}
			return op.Apply(tx)
		})
	}
	switch {
	case err == nil:
		End(halves, strategies.Commit)
	case errors.Is(err, strategies.ErrAborted):
		End(halves, strategies.Rollback)
	default:
		End(halves, strategies.Unknown)
	}
	return err
}

// Prepare stores a half message for each of an operation's messages. If one fails, the operation must not commit.
func Prepare(producer strategies.HalfProducer, op strategies.Op) ([]strategies.HalfMessage, error) {
	halves := make([]strategies.HalfMessage, 0, len(op.Messages()))
	for _, m := range op.Messages() {
		half, err := producer.Prepare(m)
		if err != nil {
			return halves, fmt.Errorf("half message: %w: %w", err, strategies.ErrAborted)
		}
		halves = append(halves, half)
	}
	return halves, nil
}

// End sends one decision for all the half messages.
func End(halves []strategies.HalfMessage, decision strategies.Decision) {
	for _, half := range halves {
		half.End(decision)
	}
}

// Mark inserts an operation's marker. It fails if a check-back has already inserted a tombstone.
func Mark(tx strategies.Tables, op strategies.Op) error {
	err := tx.Insert(Markers, strategies.Row{ID: op.ID(), State: committed})
	if errors.Is(err, strategies.ErrDuplicate) {
		return fmt.Errorf("a check-back already inserted a tombstone: %w", strategies.ErrAborted)
	}
	return err
}

// Settle handles a check-back by inserting a tombstone under the marker's key. The insert blocks on any open
// transaction that has inserted the marker, and once the tombstone exists no transaction can commit a marker. In both
// cases the decision is final.
func Settle(db strategies.DB, m strategies.Message) strategies.Decision {
	err := db.Insert(Markers, strategies.Row{ID: m.Op, State: tombstone})
	switch {
	case err == nil:
		return strategies.Rollback
	case errors.Is(err, strategies.ErrDuplicate):
		return Lookup(db, m, strategies.Unknown)
	default:
		return strategies.Unknown
	}
}

// Lookup returns the decision recorded under the marker's key, or ifAbsent if there is no such row.
func Lookup(db strategies.DB, m strategies.Message, ifAbsent strategies.Decision) strategies.Decision {
	rows, err := db.Select(Markers, strategies.Query{ID: m.Op})
	switch {
	case err != nil:
		return strategies.Unknown
	case len(rows) == 0:
		return ifAbsent
	case rows[0].State == committed:
		return strategies.Commit
	default:
		return strategies.Rollback
	}
}
