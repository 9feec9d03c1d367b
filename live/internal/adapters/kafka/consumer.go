package kafka

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const readCommitted = 1 // the isolation level in a request

// Offsets maps partitions to offsets.
type Offsets map[Partition]int64

var decompressor = kgo.DefaultDecompressor()

// Fetch reads as a read_committed consumer, waiting up to a second for the first record. It returns the records and
// the next offsets, which are past any aborted records and markers.
func (c *Client) Fetch(ctx context.Context, from Offsets) ([]*kgo.Record, Offsets, error) {
	return c.fetch(ctx, from, time.Second, func(r *kmsg.FetchResponse) int16 {
		if r.ErrorCode != 0 {
			return r.ErrorCode
		}
		return findErrorCode(r.Topics, func(t kmsg.FetchResponseTopic) int16 {
			return findErrorCode(t.Partitions, func(p kmsg.FetchResponseTopicPartition) int16 { return p.ErrorCode })
		})
	})
}

// tryFetch is [Client.Fetch] for partitions that may have been deleted: it returns a partition's error instead of
// retrying. The broker waits up to maxWait for the first record.
func (c *Client) tryFetch(ctx context.Context, from Offsets, maxWait time.Duration) ([]*kgo.Record, Offsets, error) {
	return c.fetch(ctx, from, maxWait, func(r *kmsg.FetchResponse) int16 { return r.ErrorCode })
}

func (c *Client) fetch(ctx context.Context, from Offsets, maxWait time.Duration, getErrorCode func(*kmsg.FetchResponse) int16) ([]*kgo.Record, Offsets, error) {
	request := kmsg.NewPtrFetchRequest()
	request.MaxWaitMillis = int32(maxWait.Milliseconds())
	request.MinBytes, request.MaxBytes, request.IsolationLevel = 1, 16<<20, readCommitted
	for p, offset := range from {
		partition := kmsg.NewFetchRequestTopicPartition()
		partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = p.Index, offset, 4<<20
		index := slices.IndexFunc(request.Topics, func(t kmsg.FetchRequestTopic) bool { return t.Topic == p.Topic })
		if index < 0 {
			index = len(request.Topics)
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: p.Topic})
		}
		request.Topics[index].Partitions = append(request.Topics[index].Partitions, partition)
	}
	response, err := call(ctx, c, request, getErrorCode)
	if err != nil {
		return nil, nil, err
	}
	var records []*kgo.Record
	next := Offsets{}
	for _, topic := range response.Topics {
		for i, part := range topic.Partitions {
			p := Partition{topic.Topic, part.Partition}
			options := kgo.ProcessFetchPartitionOpts{Offset: from[p], IsolationLevel: kgo.ReadCommitted(), Topic: p.Topic, Partition: p.Index}
			fetched, offset := kgo.ProcessFetchPartition(options, &topic.Partitions[i], decompressor, nil)
			if fetched.Err != nil {
				return nil, nil, fmt.Errorf("kafka topic %s: %w", p.Topic, fetched.Err)
			}
			records, next[p] = append(records, fetched.Records...), offset
		}
	}
	for p, offset := range from {
		next[p] = max(next[p], offset)
	}
	return records, next, nil
}

// FetchGroupOffset returns the group's next offset, or 0 if it has none. It waits while a transaction has one pending.
func (c *Client) FetchGroupOffset(ctx context.Context, group string, p Partition) (int64, error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = group, true
	request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: p.Topic, Partitions: []int32{p.Index}}}
	response, err := call(ctx, c, request, func(r *kmsg.OffsetFetchResponse) int16 {
		if r.ErrorCode != 0 {
			return r.ErrorCode
		}
		return r.Topics[0].Partitions[0].ErrorCode
	})
	if err != nil {
		return 0, err
	}
	return max(response.Topics[0].Partitions[0].Offset, 0), nil
}

// CommitOffset stores the group's next offset, outside any transaction.
func (c *Client) CommitOffset(ctx context.Context, group string, p Partition, next int64) error {
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = group
	request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: p.Topic, Partitions: []kmsg.OffsetCommitRequestTopicPartition{
		{Partition: p.Index, Offset: next, LeaderEpoch: -1},
	}}}
	_, err := call(ctx, c, request, func(r *kmsg.OffsetCommitResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
	return err
}
