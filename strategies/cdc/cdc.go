// Package cdc is the outbox with a change-data-capture relay, which reads the database's log.
//
// The log holds whole transactions in commit order, so the relay needs no polling and cannot skip a row. It confirms a
// position only after the broker's acknowledgement, so a crash between the two duplicates messages.
package cdc

import (
	"time"

	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/outbox"
)

// Slot is the name of the replication slot that stores the relay's position.
const Slot = "relay"

// Strategy returns the CDC strategy.
func Strategy() strategies.Strategy {
	return strategies.Strategy{
		Name:    "cdc",
		Summary: "Outbox row read from the database's log; the position is confirmed after Kafka's acknowledgement",
		Needs:   "logical replication or a row binlog, monitoring of the slot so that the log does not fill the disk, one relay process, and consumers that tolerate duplicates",
		Tables:  []string{outbox.Table},
		Processes: []strategies.Process{outbox.App(), {Name: "relay", Start: func(env strategies.Env) (strategies.Handler, error) {
			Follow(env, Slot, Forward(env))
			return nil, nil
		}}},
	}
}

// A Batch handles a batch of changes. After an error, they are read again from the confirmed position.
type Batch func(strategies.ChangeStream, []strategies.Change) error

// Forward returns a Batch that publishes all changes in one request and then confirms the last position.
func Forward(env strategies.Env) Batch {
	producer := env.Producer()
	var rows []strategies.Row
	return func(stream strategies.ChangeStream, changes []strategies.Change) error {
		rows = rows[:0]
		for _, change := range changes {
			rows = append(rows, change.Rows...)
		}
		if err := strategies.PublishRows(producer, rows); err != nil {
			return err
		}
		return stream.Confirm(changes[len(changes)-1].End)
	}
}

// Follow starts a task that passes the outbox's changes to handle, forever. It returns only after the slot exists,
// since earlier commits are never streamed.
func Follow(env strategies.Env, slot string, handle Batch) {
	var stream strategies.ChangeStream
	openStream := func() (err error) {
		stream, err = env.Changes(slot, outbox.Table)
		return err
	}
	strategies.Retry(env, openStream)
	env.Go(func() {
		for {
			changes, err := stream.Read(time.Minute)
			if len(changes) > 0 {
				err = handle(stream, changes)
			}
			if err != nil {
				stream.Close()
				env.Sleep(env.Timers().Poll)
				strategies.Retry(env, openStream)
			}
		}
	})
}
