package kafka

import (
	"context"
	"encoding/binary"
	"hash/crc32"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A Producer is one producer id: idempotent, or transactional by the protocol of Kafka 4, in which the broker adds
// partitions implicitly. It makes one call at a time. After a failed Produce only an aborting EndTransaction makes it usable again.
type Producer struct {
	client          *Client
	transactionalID *string
	id              int64
	epoch           int16
	sequences       map[Partition]int32
}

// NewProducer gets a producer id. With a transactional id, that fences the id's previous producer and aborts its transaction.
func (c *Client) NewProducer(ctx context.Context, transactionalID string, timeout time.Duration) (*Producer, error) {
	request := kmsg.NewPtrInitProducerIDRequest()
	if transactionalID != "" {
		request.TransactionalID, request.TransactionTimeoutMillis = &transactionalID, int32(timeout.Milliseconds())
	}
	response, err := call(ctx, c, request, func(r *kmsg.InitProducerIDResponse) int16 { return r.ErrorCode })
	if err != nil {
		return nil, err
	}
	return &Producer{c, request.TransactionalID, response.ProducerID, response.ProducerEpoch, map[Partition]int32{}}, nil
}

// countBatchRecords returns how many of the first records fit into one Produce: all, unless that would exceed the broker's limit.
func countBatchRecords(records []*kgo.Record) int {
	const maxBatchBytes, overhead = 900 << 10, 32
	size := 0
	for i, r := range records {
		size += overhead + len(r.Key) + len(r.Value)
		for _, h := range r.Headers {
			size += overhead + len(h.Key) + len(h.Value)
		}
		if size > maxBatchBytes {
			return max(i, 1)
		}
	}
	return len(records)
}

// Produce stores the records' keys, values and headers, in one request unless they are too large for that.
func (p *Producer) Produce(ctx context.Context, partition Partition, records []*kgo.Record) (err error) {
	for err == nil && len(records) > 0 {
		count := countBatchRecords(records)
		err = p.produceBatch(ctx, partition, records[:count])
		records = records[count:]
	}
	return err
}

func (p *Producer) produceBatch(ctx context.Context, partition Partition, records []*kgo.Record) error {
	request := kmsg.NewPtrProduceRequest()
	request.TransactionID, request.Acks, request.TimeoutMillis = p.transactionalID, -1, 30_000
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: partition.Topic, Partitions: []kmsg.ProduceRequestTopicPartition{
		{Partition: partition.Index, Records: p.encodeBatch(p.sequences[partition], records)},
	}}}
	_, err := call(ctx, p.client, request, func(r *kmsg.ProduceResponse) int16 { return r.Topics[0].Partitions[0].ErrorCode })
	p.sequences[partition] = (p.sequences[partition] + int32(len(records))) & math.MaxInt32
	return err
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func (p *Producer) encodeBatch(sequence int32, records []*kgo.Record) []byte {
	const transactionalBit, lengthEnd, checksumEnd = 0x10, 12, 21
	now := time.Now().UnixMilli()
	batch := kmsg.RecordBatch{
		PartitionLeaderEpoch: -1, Magic: 2, FirstTimestamp: now, MaxTimestamp: now,
		ProducerID: p.id, ProducerEpoch: p.epoch, FirstSequence: sequence,
		NumRecords: int32(len(records)), LastOffsetDelta: int32(len(records) - 1),
	}
	if p.transactionalID != nil {
		batch.Attributes = transactionalBit
	}
	var scratch []byte
	for i, r := range records {
		record := kmsg.Record{OffsetDelta: int32(i), Key: r.Key, Value: r.Value}
		for _, h := range r.Headers {
			record.Headers = append(record.Headers, kmsg.Header(h))
		}
		scratch = record.AppendTo(scratch[:0]) // its length is unset, and takes one byte
		batch.Records = append(binary.AppendVarint(batch.Records, int64(len(scratch)-1)), scratch[1:]...)
	}
	data := batch.AppendTo(nil)
	binary.BigEndian.PutUint32(data[lengthEnd-4:], uint32(len(data)-lengthEnd))
	binary.BigEndian.PutUint32(data[checksumEnd-4:], crc32.Checksum(data[checksumEnd:], castagnoli))
	return data
}

// AddOffsets puts a group's next offsets in the transaction, beginning one if necessary.
func (p *Producer) AddOffsets(ctx context.Context, group, topic string, next map[int32]int64) error {
	request := kmsg.NewPtrTxnOffsetCommitRequest()
	request.TransactionalID, request.Group, request.ProducerID, request.ProducerEpoch = *p.transactionalID, group, p.id, p.epoch
	offsets := kmsg.TxnOffsetCommitRequestTopic{Topic: topic}
	for partition, offset := range next {
		offsets.Partitions = append(offsets.Partitions,
			kmsg.TxnOffsetCommitRequestTopicPartition{Partition: partition, Offset: offset, LeaderEpoch: -1})
	}
	request.Topics = append(request.Topics, offsets)
	_, err := call(ctx, p.client, request, func(r *kmsg.TxnOffsetCommitResponse) int16 {
		return findErrorCode(r.Topics[0].Partitions, func(part kmsg.TxnOffsetCommitResponseTopicPartition) int16 { return part.ErrorCode })
	})
	return err
}

// EndTransaction commits or aborts the transaction. The next one has a new epoch, which fences this one's delayed requests.
func (p *Producer) EndTransaction(ctx context.Context, commit bool) error {
	request := kmsg.NewPtrEndTxnRequest()
	request.TransactionalID, request.ProducerID, request.ProducerEpoch, request.Commit = *p.transactionalID, p.id, p.epoch, commit
	response, err := call(ctx, p.client, request, func(r *kmsg.EndTxnResponse) int16 { return r.ErrorCode })
	if err != nil {
		return err
	}
	p.id, p.epoch = response.ProducerID, response.ProducerEpoch
	clear(p.sequences)
	return nil
}
