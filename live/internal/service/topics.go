package service

import (
	"context"
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/pool"
)

func (d *serviceDeployment) createTopics(ctx context.Context) error {
	partitionCounts := map[string]int{}
	for _, topic := range d.File.Topics() {
		partitionCounts[topic] = d.File.Partitions(topic)
	}
	if len(partitionCounts) == 0 {
		return nil
	}
	return pool.CallWithTimeout(ctx, d.lease.Server(faults.Broker), func(ctx context.Context) error {
		return d.lease.Broker.CreateTopics(ctx, partitionCounts)
	})
}

// openReader follows the topics of the operations' messages, whatever the service has done to them since createTopics.
func (d *serviceDeployment) openReader(ctx context.Context) error {
	topics := slices.DeleteFunc(slices.Clone(d.File.Topics()), func(topic string) bool { return !isDescribedTopic(d.File, topic) })
	if len(topics) == 0 {
		d.reader = nopReader{}
		return nil
	}
	return pool.CallWithTimeout(ctx, d.lease.Server(faults.Broker), func(ctx context.Context) (err error) {
		d.reader, err = d.lease.Broker.NewReader(ctx, topics)
		return err
	})
}

// nopReader is the reader for a service whose operations have no messages.
type nopReader struct{}

func (nopReader) Wake()                              {}
func (nopReader) Sync(context.Context) (bool, error) { return false, nil }
func (nopReader) Read(ctx context.Context, _ func([]adapter.Record)) error {
	<-ctx.Done()
	return ctx.Err()
}
