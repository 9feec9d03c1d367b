// Package kafka is the adapter of a single-node Apache Kafka.
package kafka

import (
	"context"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
)

// Adapter implements [adapter.Broker].
type Adapter struct{}

var (
	_ adapter.Broker           = Adapter{}
	_ adapter.Warmer           = Adapter{}
	_ adapter.RestartHandler   = (*session)(nil)
	_ adapter.ClientExpirer    = (*session)(nil)
	_ adapter.GroupEstablisher = (*session)(nil)
	_ adapter.TimerReader      = (*session)(nil)
)

// Name implements [adapter.Server].
func (Adapter) Name() string { return "kafka" }

// Definition implements [adapter.Server].
func (Adapter) Definition() *launcher.Definition { return definition }

// Placeholders implements [adapter.Server].
func (Adapter) Placeholders(endpoint launcher.Endpoint) map[string]any {
	return map[string]any{"broker.address": endpoint.Address}
}

// IsShareable implements [adapter.Broker]. A strategy's topics, groups and transactional ids start with its namespace.
func (Adapter) IsShareable(config adapter.Config) bool { return !config.IsService && !config.WillCrash }

// Connect implements [adapter.Broker].
func (Adapter) Connect(_ context.Context, server *launcher.Server, config adapter.Config) (adapter.BrokerSession, error) {
	client, err := NewClient(server.Address)
	if err != nil {
		return nil, err
	}
	return newSession(client, config), nil
}
