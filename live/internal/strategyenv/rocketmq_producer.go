package strategyenv

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapters/rocketmq"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

const (
	maxPrepareAttempts = 3
	reconnectInterval  = 50 * time.Millisecond
	heartbeatInterval  = 30 * time.Second
)

var transactionStates = map[strategies.Decision]rocketmq.TransactionState{strategies.Commit: rocketmq.Commit, strategies.Rollback: rocketmq.Rollback}

// A halfProducer keeps one registered connection to the broker.
type halfProducer struct {
	env   *clientEnv
	group string
	check func(strategies.Message) strategies.Decision

	mu       sync.Mutex
	conn     *rocketmq.Conn // the latest, which may be closed; nil before the first
	replaced chan struct{}  // closed when there is a newer one
}

func (e *clientEnv) HalfProducer(group string, check func(strategies.Message) strategies.Decision) (strategies.HalfProducer, error) {
	p := &halfProducer{env: e, group: e.config.Namespace.qualifyName(group), check: check, replaced: make(chan struct{})}
	ctx, stop := context.WithCancel(e.ctx)
	go func() {
		defer stop()
		for ; ctx.Err() == nil; time.Sleep(reconnectInterval) {
			p.maintainConnection(ctx)
		}
	}()
	err := e.callBroker(func(ctx context.Context) error {
		_, err := p.waitForConn(ctx)
		return err
	})
	if err != nil {
		stop()
		return nil, err
	}
	return p, nil
}

// maintainConnection makes one connection, and keeps it registered until it ends.
func (p *halfProducer) maintainConnection(ctx context.Context) {
	conn, err := rocketmq.Dial(ctx, p.env.config.BrokerAddress, p.handleCheckBack)
	if err != nil {
		return
	}
	defer conn.Close()
	for conn.SendHeartbeat(ctx, p.env.config.Instance, p.group) == nil {
		p.mu.Lock()
		p.conn = conn
		close(p.replaced)
		p.replaced = make(chan struct{})
		p.mu.Unlock()
		select {
		case <-time.After(heartbeatInterval):
		case <-conn.Done():
			return
		case <-ctx.Done():
			return
		}
	}
}

func (p *halfProducer) getLatestConn() (*rocketmq.Conn, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.conn, p.replaced
}

// waitForConn waits for an open connection.
func (p *halfProducer) waitForConn(ctx context.Context) (*rocketmq.Conn, error) {
	for {
		conn, replaced := p.getLatestConn()
		if conn != nil {
			select {
			case <-conn.Done():
			default:
				return conn, nil
			}
		}
		select {
		case <-replaced:
		case <-ctx.Done():
			return nil, fmt.Errorf("no connection to RocketMQ: %w", ctx.Err())
		}
	}
}

func (p *halfProducer) handleCheckBack(_ *rocketmq.Conn, request *rocketmq.Frame) {
	half, stored, err := rocketmq.DecodeCheck(request)
	if err != nil {
		return // some other request, which a producer need not answer
	}
	p.env.Go(func() { halfMessage{p, half}.End(p.check(decodeMessage(models.RocketMQ, nil, stored.Body, nil))) })
}

func (p *halfProducer) Prepare(m strategies.Message) (strategies.HalfMessage, error) {
	message := rocketmq.Message{
		Topic: p.env.config.Namespace.eventsTopic(), Body: encodeRocketMQBody(m),
		Properties: map[string]string{rocketmq.PropertyUniqueKey: rocketmq.NewUniqueKey()},
	}
	var half rocketmq.HalfMessage
	err := p.env.callBroker(func(ctx context.Context) (err error) {
		half, err = p.sendHalfMessage(ctx, message)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("storing a half message: %w", err)
	}
	return halfMessage{p, half}, nil
}

func (p *halfProducer) sendHalfMessage(ctx context.Context, m rocketmq.Message) (rocketmq.HalfMessage, error) {
	for attempt := 1; ; attempt++ {
		conn, err := p.waitForConn(ctx)
		if err != nil {
			return rocketmq.HalfMessage{}, err
		}
		half, err := conn.SendHalf(ctx, p.group, m)
		if err != nil && ctx.Err() != nil {
			conn.Close()
		} else if err != nil && attempt < maxPrepareAttempts {
			continue
		}
		return half, err
	}
}

type halfMessage struct {
	producer *halfProducer
	half     rocketmq.HalfMessage
}

func (h halfMessage) End(decision strategies.Decision) {
	if conn, _ := h.producer.getLatestConn(); conn != nil {
		// If the request is lost, the broker sends a check-back.
		_ = h.producer.env.callWithSendTimeout(func(ctx context.Context) error { return conn.EndTransaction(ctx, h.half, transactionStates[decision]) })
	}
}
