package rocketmq

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

const (
	// retryTopicPrefix and a consumer group's name form the topic on which the group gets its redeliveries.
	retryTopicPrefix = "%RETRY%"
	// scheduleTopic holds delayed messages, in one queue for each delay level.
	scheduleTopic = "SCHEDULE_TOPIC_XXXX"
)

// delayLevels are the broker's first six. A consumer's first four redeliveries use the last four of them.
var delayLevels = []time.Duration{time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute}

// createRetryTopic runs before a consumer first requests the topic's route. The group's first heartbeat creates it too
// late: a Java consumer then gets no redelivery until its next route refresh and rebalance, up to 50 s later.
func (s *session) createRetryTopic(group string) error {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return withConnection(ctx, s.endpoint.Address, func(conn *Conn) error {
		counts, err := conn.getQueueCounts(ctx, retryTopicPrefix+group)
		if err != nil || counts.Read > 0 {
			return err
		}
		return conn.CreateTopic(ctx, retryTopicPrefix+group, 1)
	})
}

// EstablishGroups need not wait for offsets: the broker starts a group without one at 0 while a queue still has its
// first message, even under CONSUME_FROM_LAST_OFFSET.
func (s *session) EstablishGroups(context.Context, time.Duration) error { return s.groups.Seal(nil) }

// ExpireClient releases the queue locks of an orderly consumer, which outlast its connection by 60 s.
func (s *session) ExpireClient(ctx context.Context, dead *proxy.Proxy, _ []*proxy.Proxy) ([]string, error) {
	client := dead.Protocol().(*protocol)
	lockRequests := client.takeLockRequests()
	if len(lockRequests) == 0 {
		return nil, nil
	}
	adapter.WaitForResponses(ctx, dead) // a request in flight may take a lock
	var requests []Frame
	for _, body := range lockRequests {
		requests = append(requests, Frame{Code: codeUnlock, Body: []byte(body)}) // the broker skips a queue that another client holds
	}
	// The other consumers rebalanced when the connection closed, and found the queues still locked. The broker makes
	// them rebalance again whenever a client unregisters, even one that was no member.
	for _, group := range client.listConsumerGroups() {
		requests = append(requests, Frame{Code: CodeUnregister, Fields: map[string]string{"clientID": clientName, "consumerGroup": group}})
	}
	if err := withConnection(ctx, s.endpoint.Address, func(conn *Conn) (err error) {
		for _, request := range requests {
			_, requestErr := conn.callChecked(ctx, request)
			err = errors.Join(err, requestErr)
		}
		return err
	}); err != nil {
		return nil, err
	}
	return []string{"released the RocketMQ queue locks"}, nil
}

// ReadTimers reports the redeliveries of messages that a consumer failed to process. It ignores delays over 2 minutes.
func (s *session) ReadTimers(ctx context.Context) (timers adapter.PendingTimers, err error) {
	s.mu.Lock()
	mayHaveConsumers := slices.ContainsFunc(s.protocols, (*protocol).hasPersistentState)
	s.mu.Unlock()
	if !mayHaveConsumers {
		return timers, nil
	}
	conn, err := s.getPollingConn(ctx)
	if err != nil {
		return timers, err
	}
	for queue, delay := range delayLevels {
		end, err := conn.GetMaxOffset(ctx, scheduleTopic, queue)
		if err != nil {
			return timers, err
		}
		for offset := int64(0); offset < end; {
			messages, next, err := conn.Pull(ctx, readerGroup, scheduleTopic, queue, offset)
			if err != nil {
				return timers, err
			}
			for _, m := range messages {
				if strings.HasPrefix(m.Properties[PropertyRealTopic], retryTopicPrefix) {
					timers.RedeliveryDelays = append(timers.RedeliveryDelays, time.Until(time.UnixMilli(m.StoreTimestamp).Add(delay)))
				}
			}
			offset = max(next, offset+1)
		}
	}
	return timers, nil
}
