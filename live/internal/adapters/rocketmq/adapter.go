// Package rocketmq is the adapter of Apache RocketMQ: one broker and one name server, over the remoting protocol.
package rocketmq

import (
	"context"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/poll"
)

// offsetFlushDelay is the uptime from which a broker saves the offset of its transaction check. If it crashes sooner,
// it checks the half messages of earlier runs again.
const offsetFlushDelay = 10*time.Second + 500*time.Millisecond

// Adapter implements [adapter.Broker].
type Adapter struct{}

var (
	_ adapter.Broker           = Adapter{}
	_ adapter.Warmer           = Adapter{}
	_ adapter.RestartHandler   = (*session)(nil)
	_ adapter.ClientExpirer    = (*session)(nil)
	_ adapter.GroupEstablisher = (*session)(nil)
	_ adapter.TimerReader      = (*session)(nil)
	_ adapter.PendingResolver  = (*session)(nil)
)

// Name implements [adapter.Server].
func (Adapter) Name() string { return "rocketmq" }

// Definition implements [adapter.Server].
func (Adapter) Definition() *launcher.Definition { return definition }

// Placeholders implements [adapter.Server]. A client is configured with the name server's address.
func (Adapter) Placeholders(endpoint launcher.Endpoint) map[string]any {
	return map[string]any{"broker.address": endpoint.DiscoveryAddress}
}

// IsShareable implements [adapter.Broker]. The transaction check and its timers are broker-wide.
func (Adapter) IsShareable(adapter.Config) bool { return false }

// Connect implements [adapter.Broker].
func (Adapter) Connect(ctx context.Context, server *launcher.Server, config adapter.Config) (adapter.BrokerSession, error) {
	if config.WillCrash {
		if err := poll.Sleep(ctx, offsetFlushDelay-time.Since(server.StartTime())); err != nil {
			return nil, err
		}
	}
	s := newSession(server.Endpoint, config)
	if err := s.applyTimers(ctx); err != nil {
		return nil, err
	}
	return s, nil
}
