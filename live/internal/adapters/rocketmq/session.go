package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

// clientName is the client id and the producer group of a session.
const clientName = "commitgap"

var errNotReusable = errors.New("cannot reuse the RocketMQ broker")

type session struct {
	endpoint launcher.Endpoint
	config   adapter.Config
	groups   *proxy.Groups // nil for a strategy

	mu          sync.Mutex
	queueCounts map[string]int // of the topics, as created
	protocols   []*protocol

	connMu      sync.Mutex
	pollingConn *Conn

	checkMu sync.Mutex
	// The end offset of halfTopic at which the transaction check had caught up, or -1, and since when.
	caughtUpOffset int64
	caughtUpSince  time.Time
}

func newSession(endpoint launcher.Endpoint, config adapter.Config) *session {
	s := &session{endpoint: endpoint, config: config, queueCounts: map[string]int{}, caughtUpOffset: -1}
	if config.IsService {
		s.config.Timers.Checks = unlimitedChecks
		s.groups = proxy.NewGroups(s.createRetryTopic)
	}
	return s
}

// withConnection calls use on a new connection to address.
func withConnection(ctx context.Context, address string, use func(*Conn) error) error {
	conn, err := Dial(ctx, address, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

// getPollingConn returns the broker connection for frequent, repeatable requests. It reconnects if necessary.
func (s *session) getPollingConn(ctx context.Context) (_ *Conn, err error) {
	s.connMu.Lock()
	defer s.connMu.Unlock()
	if s.pollingConn != nil {
		select {
		case <-s.pollingConn.Done():
		default:
			return s.pollingConn, nil
		}
	}
	s.pollingConn, err = Dial(ctx, s.endpoint.Address, nil)
	return s.pollingConn, err
}

func (s *session) NewProtocol() proxy.Protocol {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := newProtocol(s.groups)
	s.protocols = append(s.protocols, p)
	return p
}

func (s *session) CreateTopics(ctx context.Context, queueCounts map[string]int) error {
	s.mu.Lock()
	maps.Copy(s.queueCounts, queueCounts)
	s.mu.Unlock()
	return withConnection(ctx, s.endpoint.Address, func(conn *Conn) (err error) {
		for topic, count := range queueCounts {
			err = errors.Join(err, conn.CreateTopic(ctx, topic, count))
		}
		return err
	})
}

// Publish does not retry, since the broker would store a repeated send twice.
func (s *session) Publish(ctx context.Context, records ...adapter.Record) error {
	return withConnection(ctx, s.endpoint.Address, func(conn *Conn) (err error) {
		for _, r := range records {
			message := Message{Topic: r.Topic, Queue: r.Partition, Properties: map[string]string{}, Body: r.Value}
			maps.Copy(message.Properties, r.Headers)
			if len(r.Key) > 0 {
				message.Properties[PropertyKeys] = string(r.Key)
			}
			if r.Partition == adapter.PartitionByKey {
				if message.Queue, err = conn.selectQueue(ctx, r.Topic, string(r.Key)); err != nil {
					return err
				}
			}
			if err := conn.Send(ctx, clientName, message); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *session) AfterRestart(ctx context.Context) (remark string, err error) {
	return "", s.applyTimers(ctx)
}

// Reset deletes the session's topics. Only a new broker is free of anything else that a client has left.
func (s *session) Reset(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if interval := time.Duration(s.config.Timers.Check); interval > time.Second {
		return fmt.Errorf("%w: timers.check=%s exceeds 1s, and would delay the next run's first check", errNotReusable, interval)
	}
	if s.config.IsService {
		if err := s.checkClientsLeftNoState(); err != nil {
			return err
		}
	}
	hasPending, err := s.hasPendingHalfMessage(ctx)
	if err != nil {
		return err
	}
	if hasPending {
		return fmt.Errorf("%w: a half message awaits a check-back", errNotReusable)
	}
	return withConnection(ctx, s.endpoint.Address, func(broker *Conn) error {
		return withConnection(ctx, s.endpoint.DiscoveryAddress, func(nameServer *Conn) (err error) {
			for topic := range s.queueCounts {
				err = errors.Join(err, broker.DeleteTopic(ctx, topic), nameServer.DeleteRoute(ctx, topic))
			}
			return err
		})
	})
}

func (s *session) checkClientsLeftNoState() error {
	if slices.ContainsFunc(s.protocols, (*protocol).hasPersistentState) {
		return fmt.Errorf("%w: it may hold the service's consumer groups, delayed messages or settings", errNotReusable)
	}
	for _, client := range s.protocols {
		for _, topic := range client.listSentTopics() {
			if s.queueCounts[topic] == 0 {
				return fmt.Errorf("%w: the service has created the topic %s", errNotReusable, topic)
			}
		}
	}
	return nil
}

func (s *session) Close() error {
	s.connMu.Lock()
	defer s.connMu.Unlock()
	if s.pollingConn != nil {
		s.pollingConn.Close() // it fails if the broker has closed the connection first
	}
	return nil
}
