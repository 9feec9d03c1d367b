package strategyenv

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitgap/commitgap/live/internal/adapters/kafka"
	"github.com/commitgap/commitgap/strategies"
)

// A consumer reads one partition that is assigned manually, so no rebalance delays it.
type consumer struct {
	env       *clientEnv
	client    *kafka.Client
	group     string
	partition kafka.Partition
	next      kafka.Offsets
	fetched   []*kgo.Record
}

func (e *clientEnv) Consume(group string) (strategies.Consumer, error) {
	client, err := kafka.NewClient(e.config.BrokerAddress)
	if err != nil {
		return nil, err
	}
	partition := kafka.Partition{Topic: e.config.Namespace.inputsTopic(), Index: e.config.InputPartition}
	c := &consumer{env: e, client: client, group: group, partition: partition, next: kafka.Offsets{}}
	e.scheduler.yield(func() {
		c.next[partition], err = client.FetchGroupOffset(e.ctx, e.config.Namespace.qualifyName(group), partition)
	})
	if err != nil {
		client.Close()
		return nil, err
	}
	return c, nil
}

func (c *consumer) Next() (strategies.Op, strategies.Offset) {
	var op strategies.Op
	err := c.env.scheduler.yieldWithError(c.fetchRecords)
	if err == nil {
		op, err = decodeOperation(c.fetched[0].Value)
	}
	if err != nil { // the client retries through outages, so the input topic is deleted or holds foreign records
		panic(fmt.Errorf("reading the input topic: %w", err))
	}
	offset := strategies.Offset{Group: c.group, Partition: c.partition.Index, Next: c.fetched[0].Offset + 1}
	c.fetched = c.fetched[1:]
	return op, offset
}

func (c *consumer) fetchRecords() (err error) {
	for err == nil && len(c.fetched) == 0 {
		c.fetched, c.next, err = c.client.Fetch(c.env.ctx, c.next)
	}
	return err
}

func (c *consumer) Commit(o strategies.Offset) error {
	return c.env.callBroker(func(ctx context.Context) error {
		return c.client.CommitOffset(ctx, c.env.config.Namespace.qualifyName(o.Group), kafka.Partition{Topic: c.partition.Topic, Index: o.Partition}, o.Next)
	})
}
