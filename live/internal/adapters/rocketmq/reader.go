package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters/partitions"
	"github.com/commitgap/commitgap/live/internal/poll"
)

const (
	// readerGroup is the consumer group of every reader. It never stores an offset.
	readerGroup = "commitgap-observer"
	// fastPollDuration is how long polls stay frequent after Wake: a message is readable only some time after its commit.
	fastPollDuration = 20 * time.Millisecond
	// parkedPollInterval is longer than that of other topics, because a parked message only explains a verdict.
	parkedPollInterval = 100 * time.Millisecond
)

type queue struct {
	topic string
	index int
}

var parkedQueue = queue{topic: parkedTopic}

type reader struct {
	session  *session
	topics   []string
	progress *partitions.Progress[queue] // in commit log offsets, which grow even if a topic is recreated

	timer         *poll.Timer
	fastPollUntil atomic.Int64 // in Unix nanoseconds

	// Only Read uses these.
	lastRead        map[queue]Message
	readQueueCounts map[string]int // by topic; 0 while it does not exist
	countHistory    partitions.CountHistory
	refreshedAt     time.Time
	parkedPolledAt  time.Time
}

func (s *session) NewReader(ctx context.Context, topics []string) (adapter.Reader, error) {
	s.mu.Lock()
	r := &reader{
		session: s, topics: topics, progress: partitions.NewProgress[queue](), timer: poll.NewTimer(), lastRead: map[queue]Message{},
		readQueueCounts: maps.Clone(s.queueCounts), countHistory: partitions.NewCountHistory(topics, s.queueCounts),
	}
	s.mu.Unlock()
	conn, err := s.getPollingConn(ctx)
	if err != nil {
		return nil, err
	}
	last, found, err := getLastMessage(ctx, conn, parkedQueue)
	if err != nil {
		return nil, err
	}
	if found { // an earlier run parked it
		r.markRead(parkedQueue, last)
	}
	return r, nil
}

func (r *reader) Wake() {
	r.fastPollUntil.Store(time.Now().Add(fastPollDuration).UnixNano())
	r.timer.Wake()
}

func (r *reader) Read(ctx context.Context, deliver func([]adapter.Record)) error {
	if time.Now().UnixNano() < r.fastPollUntil.Load() {
		r.timer.Wake()
	}
	if err := r.timer.Wait(ctx); err != nil {
		return err
	}
	conn, err := r.session.getPollingConn(ctx)
	if err != nil {
		return err
	}
	if err := r.drainTopics(ctx, conn, deliver); err != nil {
		r.refreshedAt = time.Time{} // the queue may have been removed
		if !errors.Is(err, ErrNoTopic) {
			return err
		}
	}
	if time.Since(r.parkedPolledAt) < parkedPollInterval {
		return nil
	}
	r.parkedPolledAt = time.Now()
	if err := r.drainQueue(ctx, conn, parkedQueue, deliver); !errors.Is(err, ErrNoTopic) {
		return err
	}
	return nil // nothing has been parked yet
}

func (r *reader) drainTopics(ctx context.Context, conn *Conn, deliver func([]adapter.Record)) error {
	refresh := time.Since(r.refreshedAt) >= partitions.MetadataMaxAge
	if refresh {
		if err := r.refreshQueueCounts(ctx, conn); err != nil {
			return err
		}
		r.refreshedAt = time.Now()
	}
	for _, topic := range r.topics {
		for index := range r.readQueueCounts[topic] {
			q := queue{topic, index}
			if refresh {
				if _, err := r.rewindIfRecreated(ctx, conn, q); err != nil {
					return err
				}
			}
			if err := r.drainQueue(ctx, conn, q, deliver); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *reader) refreshQueueCounts(ctx context.Context, conn *Conn) error {
	for _, topic := range r.topics {
		counts, err := conn.getQueueCounts(ctx, topic)
		if err != nil {
			return err
		}
		r.readQueueCounts[topic] = counts.Read
		r.countHistory.Add(topic, counts.Write)
	}
	return nil
}

// pullUnread returns the next unread messages of a queue.
func (r *reader) pullUnread(ctx context.Context, conn *Conn, q queue) ([]Message, error) {
	offset := int64(0)
	if last, started := r.lastRead[q]; started {
		offset = last.QueueOffset + 1
	}
	messages, _, err := conn.Pull(ctx, readerGroup, q.topic, q.index, offset)
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	if rewound, err := r.rewindIfRecreated(ctx, conn, q); rewound || err != nil {
		return nil, err
	}
	return messages, nil
}

// rewindIfRecreated makes the next pull of q start at offset 0 if its topic has been deleted and created again. RocketMQ
// has no topic ids, so it checks whether the last message read is still in the queue.
func (r *reader) rewindIfRecreated(ctx context.Context, conn *Conn, q queue) (rewound bool, err error) {
	last, started := r.lastRead[q]
	if !started {
		return false, nil
	}
	messages, _, err := conn.Pull(ctx, readerGroup, q.topic, q.index, last.QueueOffset)
	if err != nil || len(messages) > 0 && messages[0].CommitLogOffset == last.CommitLogOffset {
		return false, err
	}
	delete(r.lastRead, q)
	return true, nil
}

// getLastMessage returns the newest message of a queue. The result found is false if the queue is empty.
func getLastMessage(ctx context.Context, conn *Conn, q queue) (last Message, found bool, err error) {
	end, err := conn.GetMaxOffset(ctx, q.topic, q.index)
	if err != nil || end == 0 {
		return last, false, err
	}
	messages, _, err := conn.Pull(ctx, readerGroup, q.topic, q.index, end-1)
	if err != nil {
		return last, false, err
	}
	if len(messages) == 0 {
		return last, false, fmt.Errorf("queue %d of topic %s has no message at offset %d", q.index, q.topic, end-1)
	}
	return messages[0], true, nil
}

func (r *reader) markRead(q queue, last Message) {
	r.lastRead[q] = last
	r.progress.Update(map[queue]int64{q: last.CommitLogOffset + 1})
}

// drainQueue reads a queue to its end. The broker returns only a few dozen messages at a time.
func (r *reader) drainQueue(ctx context.Context, conn *Conn, q queue, deliver func([]adapter.Record)) error {
	for {
		messages, err := r.pullUnread(ctx, conn, q)
		if err != nil || len(messages) == 0 {
			return err
		}
		if r.countHistory.HasSeveralPartitions() {
			if err := r.refreshQueueCounts(ctx, conn); err != nil {
				return err
			}
		}
		var records []adapter.Record
		for _, m := range messages {
			record := adapter.Record{
				Topic: q.topic, Key: []byte(m.Properties[PropertyKeys]), Value: m.Body, Headers: m.Properties,
				Partition: q.index, PartitionCounts: r.countHistory[q.topic],
			}
			if q == parkedQueue {
				record.Topic, record.Parked = m.Properties[PropertyRealTopic], true
			}
			if slices.Contains(r.topics, record.Topic) {
				records = append(records, record)
			}
		}
		deliver(records)
		r.markRead(q, messages[len(messages)-1])
		r.timer.Wake()
	}
}

func (r *reader) Sync(ctx context.Context) (hasPending bool, err error) {
	return partitions.RetrySync(ctx, r.waitForEndOffsets)
}

func (r *reader) waitForEndOffsets(ctx context.Context) (hasPending bool, err error) {
	if hasPending, err = r.session.hasPendingHalfMessage(ctx); err != nil {
		return false, err
	}
	conn, err := r.session.getPollingConn(ctx)
	if err != nil {
		return false, err
	}
	queues := []queue{parkedQueue}
	for _, topic := range r.topics {
		counts, err := conn.getQueueCounts(ctx, topic)
		if err != nil {
			return false, err
		}
		for index := range counts.Read {
			queues = append(queues, queue{topic, index})
		}
	}
	endOffsets := map[queue]int64{}
	for _, q := range queues {
		last, found, err := getLastMessage(ctx, conn, q)
		if err != nil {
			return false, err
		}
		if found {
			endOffsets[q] = last.CommitLogOffset + 1
		}
	}
	return hasPending, r.progress.WaitFor(ctx, endOffsets)
}
