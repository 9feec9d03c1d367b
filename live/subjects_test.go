package live_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/kafkasync"
)

// Every child prints this before Main can redirect its output.
func init() {
	if len(os.Args) == 1 {
		fmt.Print(`{"half a line`)
	}
}

// cleanups run after the last test.
var cleanups []func() error

func TestMain(m *testing.M) {
	live.Main(commitThenSend, sendThenCommit, logRelay, halfMessages, transactionalConsumer, panicking, unstartable, openWriter, postgresOnly, kafkasync.Strategy())
	if err := flag.Set("test.parallel", "4"); err != nil { // the default is the core count, but these tests mostly wait
		panic(err)
	}
	status := m.Run()
	for _, cleanup := range cleanups {
		if err := cleanup(); err != nil {
			fmt.Println(err)
			status = 1
		}
	}
	os.Exit(status)
}

type startFunc = func(strategies.Env) (strategies.Handler, error)

func defineApp(start startFunc) []strategies.Process {
	return []strategies.Process{{Name: strategies.App, Start: start}}
}

func publishMessages(p strategies.Producer, messages []strategies.Message) (err error) {
	var receipts []strategies.Receipt
	for _, m := range messages {
		receipts = append(receipts, p.Send(m))
	}
	for _, r := range receipts {
		err = errors.Join(err, r.Wait())
	}
	return err
}

func startCommitThenSend(env strategies.Env) (strategies.Handler, error) {
	producer := env.Producer()
	return func(op strategies.Op) error {
		fmt.Println("performing", op.ID())
		if err := strategies.Transact(env.DB(), op.Apply); err != nil {
			return err
		}
		return publishMessages(producer, op.Messages())
	}, nil
}

var commitThenSend = strategies.Strategy{Name: "commit-then-send", Processes: defineApp(startCommitThenSend)}

var postgresOnly = strategies.Strategy{Name: "postgres-only", PostgresOnly: true, Processes: defineApp(startCommitThenSend)}

var sendThenCommit = strategies.Strategy{Name: "send-then-commit", Processes: defineApp(func(env strategies.Env) (strategies.Handler, error) {
	producer := env.Producer()
	return func(op strategies.Op) error {
		if err := publishMessages(producer, op.Messages()); err != nil {
			return err
		}
		return strategies.Transact(env.DB(), op.Apply)
	}, nil
})}

var panicking = strategies.Strategy{Name: "panicking", Processes: defineApp(func(env strategies.Env) (strategies.Handler, error) {
	handle, err := startCommitThenSend(env)
	return func(op strategies.Op) error {
		if op.ID() == "op-2" {
			panic("injected panic")
		}
		return handle(op)
	}, err
})}

var unstartable = strategies.Strategy{Name: "unstartable", Processes: defineApp(func(strategies.Env) (strategies.Handler, error) {
	return nil, errors.New("injected start failure")
})}

// logRelay reads an outbox from the database's log.
var logRelay = strategies.Strategy{Name: "log-relay", Tables: []string{"outbox"}, Processes: append(
	defineApp(func(env strategies.Env) (strategies.Handler, error) {
		return func(op strategies.Op) error {
			return strategies.Transact(env.DB(), func(tx strategies.Tx) error {
				return errors.Join(op.Apply(tx), tx.Insert("outbox", strategies.Row{Msg: op.Messages()[0]}))
			})
		}, nil
	}),
	strategies.Process{Name: "relay", Start: func(env strategies.Env) (strategies.Handler, error) {
		stream, err := env.Changes("slot", "outbox")
		if err != nil {
			return nil, err
		}
		env.Go(func() {
			for producer := env.Producer(); ; env.Sleep(env.Timers().Poll) {
				if err == nil {
					for err == nil {
						err = relayChanges(stream, producer)
					}
					stream.Close()
				}
				stream, err = env.Changes("slot", "outbox")
			}
		})
		return nil, nil
	}},
)}

func relayChanges(stream strategies.ChangeStream, producer strategies.Producer) error {
	changes, err := stream.Read(time.Second)
	if len(changes) == 0 {
		return err
	}
	var messages []strategies.Message
	for _, c := range changes {
		messages = append(messages, c.Rows[0].Msg)
	}
	if err := publishMessages(producer, messages); err != nil {
		return err
	}
	return stream.Confirm(changes[len(changes)-1].End)
}

// halfMessages leaves an unknown outcome to the check-back, which commits once there is a marker.
var halfMessages = strategies.Strategy{Name: "half-messages", Broker: strategies.RocketMQ, Tables: []string{"markers"}, Processes: defineApp(
	func(env strategies.Env) (strategies.Handler, error) {
		producer, err := env.HalfProducer("group", func(m strategies.Message) strategies.Decision {
			if rows, _ := env.DB().Select("markers", strategies.Query{ID: m.Op}); len(rows) > 0 {
				return strategies.Commit
			}
			return strategies.Unknown
		})
		return func(op strategies.Op) error {
			half, err := producer.Prepare(op.Messages()[0])
			if err != nil {
				return err
			}
			if err = strategies.Transact(env.DB(), func(tx strategies.Tx) error {
				return errors.Join(op.Apply(tx), tx.Insert("markers", strategies.Row{ID: op.ID()}))
			}); err == nil {
				half.End(strategies.Commit)
			}
			return err
		}, err
	})}

// transactionalConsumer commits the database, then its input's offset along with the message.
var transactionalConsumer = strategies.Strategy{Name: "transactional-consumer", Consumes: true, Processes: defineApp(func(env strategies.Env) (strategies.Handler, error) {
	producer, err := env.TxProducer(env.Instance())
	if err != nil {
		return nil, err
	}
	consumer, err := env.Consume("group")
	env.Go(func() {
		for {
			op, offset := consumer.Next()
			producer.Send(op.Messages()[0])
			if err := errors.Join(strategies.Transact(env.DB(), op.Apply), producer.Commit(offset)); err != nil {
				panic(err)
			}
		}
	})
	return nil, err
})}

// openWriter leaves a transaction open that has written.
var openWriter = strategies.Strategy{Name: "open-writer", Tables: []string{"scratch"}, Processes: defineApp(func(env strategies.Env) (strategies.Handler, error) {
	handle, _ := startCommitThenSend(env)
	tx, err := env.DB().Begin()
	if err != nil {
		return nil, err
	}
	return func(op strategies.Op) error { return errors.Join(tx.Insert("scratch", strategies.Row{}), handle(op)) }, nil
})}
