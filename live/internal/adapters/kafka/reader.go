package kafka

import (
	"context"
	"maps"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters/partitions"
	"github.com/commitgap/commitgap/live/internal/poll"
)

// A partitionID includes its topic's id, so that a recreated topic is read from offset 0.
type partitionID struct {
	topicID kadm.TopicID
	index   int32
}

type reader struct {
	client     *Client
	topicNames []string
	progress   *partitions.Progress[partitionID]

	// Only Read uses these.
	topics       kadm.TopicDetails
	countHistory partitions.CountHistory
	refreshedAt  time.Time
}

func newReader(client *Client, topics []string, initialCounts map[string]int) *reader {
	return &reader{
		client: client, topicNames: topics,
		progress: partitions.NewProgress[partitionID](), countHistory: partitions.NewCountHistory(topics, initialCounts),
	}
}

func listPartitions(topics kadm.TopicDetails) (all []Partition) {
	topics.EachPartition(func(p kadm.PartitionDetail) { all = append(all, Partition{p.Topic, p.Partition}) })
	return all
}

func addTopicIDs(offsets Offsets, topics kadm.TopicDetails) map[partitionID]int64 {
	byID := map[partitionID]int64{}
	for p, offset := range offsets {
		byID[partitionID{topics[p.Topic].ID, p.Index}] = offset
	}
	return byID
}

// Wake does nothing, because the broker responds to a waiting fetch as soon as it has a record.
func (r *reader) Wake() {}

func (r *reader) refreshMetadata(ctx context.Context) error {
	topics, err := r.client.listTopics(ctx, r.topicNames...)
	if err != nil {
		return err
	}
	r.topics, r.refreshedAt = topics, time.Now()
	for name, topic := range topics {
		r.countHistory.Add(name, len(topic.Partitions))
	}
	return nil
}

func (r *reader) Read(ctx context.Context, deliver func([]adapter.Record)) error {
	if len(r.topics) == 0 || time.Since(r.refreshedAt) >= partitions.MetadataMaxAge {
		if err := r.refreshMetadata(ctx); err != nil {
			return err
		}
	}
	topics := r.topics
	if len(topics) == 0 {
		return poll.Sleep(ctx, reconnectInterval)
	}
	offsets := Offsets{}
	for _, p := range listPartitions(topics) {
		offsets[p], _ = r.progress.GetOffset(partitionID{topics[p.Topic].ID, p.Index})
	}
	fetched, nextOffsets, err := r.client.tryFetch(ctx, offsets, partitions.MetadataMaxAge)
	if err != nil {
		r.refreshedAt = time.Time{}
		if kerr.IsRetriable(err) { // a partition is deleted, or has no leader yet
			return poll.Sleep(ctx, reconnectInterval)
		}
		return err
	}
	if len(fetched) > 0 && r.countHistory.HasSeveralPartitions() {
		if err := r.refreshMetadata(ctx); err != nil {
			return err
		}
	}
	records := make([]adapter.Record, len(fetched))
	for i, record := range fetched {
		records[i] = adapter.Record{
			Topic: record.Topic, Key: record.Key, Value: record.Value, Headers: make(map[string]string, len(record.Headers)),
			Partition: int(record.Partition), PartitionCounts: r.countHistory[record.Topic],
		}
		for _, header := range record.Headers {
			records[i].Headers[header.Key] = string(header.Value)
		}
	}
	deliver(records)
	r.progress.Update(addTopicIDs(nextOffsets, topics))
	return nil
}

func (r *reader) Sync(ctx context.Context) (hasPending bool, err error) {
	return partitions.RetrySync(ctx, r.waitForEndOffsets)
}

func (r *reader) waitForEndOffsets(ctx context.Context) (hasPending bool, err error) {
	topics, err := r.client.listTopics(ctx, r.topicNames...)
	if err != nil || len(topics) == 0 {
		return false, err
	}
	// The last stable offset is below the high watermark while a transaction is open.
	lastStableOffsets, err := listOffsets(ctx, r.client.admin.ListCommittedOffsets, topics.Names()...)
	if err != nil {
		return false, err
	}
	highWatermarks, err := listOffsets(ctx, r.client.admin.ListEndOffsets, topics.Names()...)
	if err != nil {
		return false, err
	}
	return !maps.Equal(lastStableOffsets, highWatermarks), r.progress.WaitFor(ctx, addTopicIDs(lastStableOffsets, topics))
}
