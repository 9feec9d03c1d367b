package fakeserver

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/poll"
)

const pollInterval = 2 * time.Millisecond

// A Broker is an [adapter.Broker] with one topic. Each id is the value of a record.
type Broker struct{ *Server }

// IsShareable implements [adapter.Broker].
func (*Broker) IsShareable(adapter.Config) bool { return false }

// Connect implements [adapter.Broker].
func (b *Broker) Connect(context.Context, *launcher.Server, adapter.Config) (adapter.BrokerSession, error) {
	return brokerSession{b.Server}, nil
}

type brokerSession struct{ *Server }

func (brokerSession) CreateTopics(context.Context, map[string]int) error { return nil }

func (s brokerSession) Publish(_ context.Context, records ...adapter.Record) error {
	for _, record := range records {
		s.add(string(record.Value))
	}
	return nil
}

func (s brokerSession) NewReader(context.Context, []string) (adapter.Reader, error) {
	return &reader{server: s.Server}, nil
}

type reader struct {
	server *Server
	offset atomic.Int64
}

func (*reader) Wake() {}

func (r *reader) Read(ctx context.Context, deliver func([]adapter.Record)) error {
	for _, id := range r.server.List()[r.offset.Load():] {
		deliver([]adapter.Record{{Topic: Topic, Value: []byte(id)}})
		r.offset.Add(1)
	}
	return poll.Sleep(ctx, pollInterval)
}

func (r *reader) Sync(ctx context.Context) (hasPending bool, err error) {
	end := int64(len(r.server.List()))
	return false, poll.Until(ctx, pollInterval, func() (bool, error) { return r.offset.Load() >= end, nil })
}
