//go:build servers

package strategyenv

import (
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

func newMessage(id string) strategies.Message { return strategies.Message{ID: id} }

func newMessages(ids ...string) (list []strategies.Message) {
	for _, id := range ids {
		list = append(list, newMessage(id))
	}
	return list
}

func TestProducer(t *testing.T) {
	f := newFixture(t, models.Postgres, models.Kafka)
	f.runTask(func(env strategies.Env) {
		p := env.Producer()
		p.Send(specialBytesMessage)
		must(p.Send(newMessage("a")).Wait())
		f.assertEqual("steps of two sends", f.takeSteps(), []string{"broker.send"})
		f.assertEqual("delivered", f.readMessages(models.Kafka, 2), []strategies.Message{specialBytesMessage, newMessage("a")})

		f.dropSteps("before broker.send", 2)
		f.dropSteps("after broker.send", 2)
		p.Send(newMessage("b"))
		env.Sleep(0)
		must(p.Send(newMessage("c")).Wait())
		f.assertEqual("once each and in order, through retries", f.readMessages(models.Kafka, 2), newMessages("b", "c"))
	})
}

func TestProducerReconnectsAfterSendTimeout(t *testing.T) {
	f := newFixture(t, models.Postgres, models.Kafka)
	f.config.Timers.Send = faults.Duration(2 * time.Second)
	f.runTask(func(env strategies.Env) {
		p := env.Producer()
		f.dropSteps("before broker.send", 1e6)
		first := p.Send(newMessage("a"))
		env.Sleep(0)
		second := p.Send(newMessage("b"))
		f.assertIndeterminate("the send", first.Wait())
		f.dropSteps("before broker.send", 0)
		f.assertIndeterminate("the queued send", second.Wait())
		must(p.Send(newMessage("c")).Wait())
		f.assertEqual("delivered", f.readMessages(models.Kafka, 1), newMessages("c"))
	})
}

func TestTxProducer(t *testing.T) {
	f := newFixture(t, models.Postgres, models.Kafka)
	f.runTask(func(env strategies.Env) {
		p := mustGet(env.TxProducer("id"))
		p.Abort()
		must(p.Commit())
		f.assertEqual("steps with nothing sent", f.takeSteps(), []string(nil))

		p.Send(newMessage("a"))
		must(p.Commit())
		f.assertEqual("steps", f.takeSteps(), []string{"broker.send", "broker.commit"})

		must(p.Send(newMessage("aborted")).Wait())
		p.Abort()

		f.dropSteps("before broker.commit", 1)
		f.dropSteps("after broker.commit", 1)
		p.Send(newMessage("b"))
		must(p.Commit())

		must(p.Send(newMessage("fenced")).Wait())
		mustGet(env.TxProducer("id"))
		f.assertIndeterminate("a fenced commit", p.Commit())
		p.Abort()
		p.Send(newMessage("c"))
		must(p.Commit())
		f.assertEqual("delivered", f.readMessages(models.Kafka, 3), newMessages("a", "b", "c"))
	})
}

func TestConsumer(t *testing.T) {
	f := newFixture(t, models.Postgres, models.Kafka)
	f.config.InputPartition = 1
	for op := range 4 {
		input := adapter.Record{Topic: f.config.Namespace.inputsTopic(), Partition: 1, Value: encodeOperation(op+1, models.Operation{Key: 1})}
		must(f.lease.Broker.Publish(t.Context(), input))
	}

	f.runTask(func(env strategies.Env) {
		assertNextInput := func(expected string) (strategies.Consumer, strategies.Offset) {
			consumer := mustGet(env.Consume("group"))
			op, offset := consumer.Next()
			f.assertEqual("a new consumer's first input", op.ID(), expected)
			return consumer, offset
		}
		p := mustGet(env.TxProducer("id"))
		_, offset := assertNextInput("op-1")
		must(p.Commit(offset))
		f.assertEqual("steps", f.takeSteps(), []string{"broker.offsets", "broker.commit"})

		consumer, _ := assertNextInput("op-2")
		_, offset = consumer.Next()
		f.assertEqual("the offset", offset, strategies.Offset{Group: "group", Partition: 1, Next: 3})
		assertNextInput("op-2")
		must(consumer.Commit(offset))
		f.assertEqual("steps", f.takeSteps(), []string{"broker.offsets"})
		assertNextInput("op-4")
	})
}

func TestHalfProducer(t *testing.T) {
	f := newFixture(t, models.Postgres, models.RocketMQ)
	f.runTask(func(env strategies.Env) {
		var checked []strategies.Message
		p := mustGet(env.HalfProducer("group", func(m strategies.Message) strategies.Decision {
			if m != specialBytesMessage {
				return strategies.Rollback
			}
			checked = append(checked, m)
			if len(checked) == 1 {
				return strategies.Unknown
			}
			return strategies.Commit
		}))
		mustGet(p.Prepare(newMessage("rolled back"))).End(strategies.Rollback)
		mustGet(p.Prepare(newMessage("a"))).End(strategies.Commit)
		f.assertEqual("committed", f.readMessages(models.RocketMQ, 1), newMessages("a"))

		f.dropSteps("before broker.send", 3)
		_, err := p.Prepare(newMessage("lost"))
		f.assertIndeterminate("three lost requests", err)

		f.dropSteps("before broker.send", 2)
		mustGet(p.Prepare(specialBytesMessage))
		waitUntil(env, func() bool { return len(checked) >= 2 })
		f.assertEqual("committed by its second check, after reconnecting", f.readMessages(models.RocketMQ, 1)[0], specialBytesMessage)
	})
}

func TestProducersFailWithoutBroker(t *testing.T) {
	f := newFixture(t, models.Postgres, models.Kafka)
	closedProxy := f.startProxy(faults.Broker, f.lease.Broker)
	must(closedProxy.Close())
	f.config.BrokerAddress = closedProxy.Addr()
	f.config.Timers.Send = faults.Duration(100 * time.Millisecond)
	f.runTask(func(env strategies.Env) {
		_, err := env.TxProducer("id")
		f.assertIndeterminate("a transactional producer", err)
		_, err = env.HalfProducer("group", nil)
		f.assertIndeterminate("a half producer", err)
	})
}
