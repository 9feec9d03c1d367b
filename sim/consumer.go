package sim

import (
	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/strategies"
)

// A consumer implements [strategies.Consumer]. It is its partition's only consumer, so there are no rebalances.
type consumer struct {
	process    *process
	connection *connection
	position   strategies.Offset
	fetched    int64 // inputs below this offset are in the client's buffer
}

func (p *process) Consume(group string) (strategies.Consumer, error) {
	t := p.enterCall()
	c := &consumer{process: p, position: strategies.Offset{Group: group, Partition: int32(p.host.instance)}}
	for {
		stable := false
		if t.sendRequest(faults.Broker, 0, "") {
			c.position.Next, stable = p.w.kafka.fetchOffset(c.position)
			stable = t.receiveReply(faults.Broker, 0, "") && stable
		}
		t.returnToProcess()
		if stable {
			c.fetched = c.position.Next
			return c, nil
		}
		t.sleep(reconnectBackoff)
	}
}

func (c *consumer) Next() (strategies.Op, strategies.Offset) {
	t, broker := c.process.enterCall(), &c.process.w.kafka
	partition := int(c.position.Partition)
	broker.inputs = grow(broker.inputs, partition)
	for c.position.Next >= c.fetched {
		endOffset := int64(len(broker.inputs[partition]))
		if endOffset <= c.fetched {
			broker.consumers.wait(t)
			continue
		}
		reached := t.roundTrip(faults.Broker)
		t.returnToProcess()
		if reached {
			c.fetched = endOffset
		} else {
			t.sleep(reconnectBackoff)
		}
	}
	op := t.w.newOperation(broker.inputs[partition][c.position.Next])
	c.position.Next++
	return op, c.position
}

func (c *consumer) Commit(offset strategies.Offset) error {
	c.process.enterCall()
	if c.connection == nil || c.connection.abandoned {
		c.connection = c.process.connect(faults.Broker, c)
	}
	request := c.connection.newCall(faults.BrokerOffsets, "OffsetCommit")
	request.offsets = []strategies.Offset{offset}
	return request.Wait()
}

func (c *consumer) serve(request *call) error {
	c.process.w.kafka.commitOffset(request.offsets[0])
	return nil
}

func (c *consumer) onConnect(*connection)    {}
func (c *consumer) onDisconnect(*connection) {}
