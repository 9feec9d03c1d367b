package kafka

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

// setupTimeout bounds the broker requests that a proxy triggers, and the reset after a service.
const setupTimeout = 10 * time.Second

var errReconfigured = errors.New("cannot reuse the Kafka broker: the service has changed its configuration")

type session struct {
	client *Client
	config adapter.Config

	groups         *proxy.Groups // nil for a strategy
	shareGroups    sync.Map      // the names of those that the session has configured
	evictedMembers sync.Map      // of GroupMember

	mu              sync.Mutex
	partitionCounts map[string]int // of the topics, as created
	protocols       []*protocol

	publishMu sync.Mutex
	producer  *Producer // nil before the first Publish, and after an error
}

func newSession(client *Client, config adapter.Config) *session {
	s := &session{client: client, config: config, partitionCounts: map[string]int{}}
	if config.IsService {
		s.groups = proxy.NewGroups(s.prepareShareGroup)
	}
	return s
}

func (s *session) NewProtocol() proxy.Protocol {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := newProtocol(s.groups)
	s.protocols = append(s.protocols, p)
	return p
}

func (s *session) CreateTopics(ctx context.Context, partitionCounts map[string]int) error {
	if len(partitionCounts) == 0 {
		return nil
	}
	s.mu.Lock()
	maps.Copy(s.partitionCounts, partitionCounts)
	s.mu.Unlock()
	return s.client.createTopics(ctx, partitionCounts)
}

func (s *session) NewReader(_ context.Context, topics []string) (adapter.Reader, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return newReader(s.client, topics, s.partitionCounts), nil
}

// Publish retries through an outage, since the producer is idempotent.
func (s *session) Publish(ctx context.Context, records ...adapter.Record) (err error) {
	batches := map[Partition][]*kgo.Record{}
	for _, r := range records {
		record := &kgo.Record{Value: r.Value}
		for _, name := range slices.Sorted(maps.Keys(r.Headers)) {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: name, Value: []byte(r.Headers[name])})
		}
		if len(r.Key) > 0 {
			record.Key = r.Key
		}
		if r.Partition == adapter.PartitionByKey && record.Key != nil {
			topics, err := s.client.listTopics(ctx, r.Topic)
			if err != nil {
				return err
			}
			r.Partition = kgo.StickyKeyPartitioner(nil).ForTopic(r.Topic).Partition(record, max(len(topics[r.Topic].Partitions), 1))
		}
		partition := Partition{r.Topic, int32(max(r.Partition, 0))}
		batches[partition] = append(batches[partition], record)
	}
	s.publishMu.Lock()
	defer s.publishMu.Unlock()
	if s.producer == nil {
		if s.producer, err = s.client.NewProducer(ctx, "", 0); err != nil {
			return err
		}
	}
	for partition, batch := range batches {
		if err := s.producer.Produce(ctx, partition, batch); err != nil {
			s.producer = nil
			return err
		}
	}
	return nil
}

func (s *session) AfterRestart(ctx context.Context) (remark string, err error) {
	if err := s.client.waitForCoordinators(ctx); err != nil {
		return "", err
	}
	restoredCount, err := s.client.restoreMarkers(ctx)
	if restoredCount > 0 {
		remark = fmt.Sprintf("Kafka lost transaction markers while it restarted; commitgap wrote them (%d) as its coordinator had decided", restoredCount)
	}
	return remark, err
}

func (s *session) ReadTimers(ctx context.Context) (timers adapter.PendingTimers, err error) {
	transactions, err := s.client.listTransactions(ctx, stateOngoing)
	for _, t := range transactions {
		timers.Transactions = append(timers.Transactions, adapter.OpenTransaction{
			Age: time.Since(time.UnixMilli(t.StartTimestamp)), Timeout: time.Duration(t.TimeoutMillis) * time.Millisecond,
		})
	}
	return timers, err
}

func (s *session) ExpireClient(ctx context.Context, dead *proxy.Proxy, running []*proxy.Proxy) (actions []string, err error) {
	client := dead.Protocol().(*protocol)
	if ids := client.ListTransactionalIDs(); len(ids) > 0 {
		adapter.WaitForResponses(ctx, dead) // a request in flight may open a transaction
		hasAborted, err := s.client.abortTransactions(ctx, func(id string) bool {
			usesID := func(p *proxy.Proxy) bool { return slices.Contains(p.Protocol().(*protocol).ListTransactionalIDs(), id) }
			return slices.Contains(ids, id) && !slices.ContainsFunc(running, usesID)
		})
		if hasAborted {
			actions = append(actions, "aborted the open Kafka transaction")
		}
		if err != nil {
			return actions, err
		}
	}
	groups, err := s.evictMembers(ctx, client)
	for _, group := range groups {
		actions = append(actions, fmt.Sprintf("evicted from the group %s the dead consumer", group))
	}
	return actions, err
}

func (s *session) Reset(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.config.IsService {
		return s.resetBroker(ctx)
	}
	return errors.Join(s.client.deleteGroups(ctx, s.config.Namespace), s.client.deleteTopics(ctx, slices.Collect(maps.Keys(s.partitionCounts))...))
}

// resetBroker removes every open transaction, group and topic.
func (s *session) resetBroker(ctx context.Context) error {
	if slices.ContainsFunc(s.protocols, (*protocol).hasPersistentState) {
		return errReconfigured
	}
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	for _, client := range s.protocols {
		if _, err := s.evictMembers(ctx, client); err != nil {
			return err
		}
	}
	for group := range s.shareGroups.Range {
		if err := s.client.alterShareOffsetReset(ctx, group.(string), kmsg.IncrementalAlterConfigOpDelete, nil); err != nil {
			return err
		}
	}
	if _, err := s.client.abortTransactions(ctx, func(string) bool { return true }); err != nil {
		return err
	}
	if err := s.client.deleteGroups(ctx, ""); err != nil {
		return err
	}
	// The broker's metadata shows a deletion only after the controller has responded.
	return poll.Until(ctx, retryInterval, func() (bool, error) {
		topics, err := s.client.listTopics(ctx)
		if err != nil {
			return false, err
		}
		return len(topics) == 0, s.client.deleteTopics(ctx, topics.Names()...)
	})
}

func (s *session) Close() error {
	s.client.Close()
	return nil
}
