//go:build servers

package rocketmq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adaptertest"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/models"
)

func TestRealBroker(t *testing.T) {
	server := adaptertest.StartBroker(t, Adapter{})
	t.Run("Conn", func(t *testing.T) { testConn(t, server) })
	t.Run("session", func(t *testing.T) { testSession(t, server) })
}

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	if !must(poll.UntilTimeout(t.Context(), 10*time.Millisecond, time.Minute, func() (bool, error) { return condition(), nil })) {
		t.Fatalf("timed out waiting until %s", description)
	}
}

// connectService returns a service's session, and the proxy of its one process.
func connectService(t *testing.T, server *launcher.Server) (*session, *proxy.Proxy) {
	config := adapter.Config{IsService: true, Timers: models.Timers{}.Resolved(models.RocketMQ)}
	s := must(Adapter{}.Connect(t.Context(), server, config)).(*session)
	t.Cleanup(func() { s.Close() })
	brokerProxy := must(proxy.Start(proxy.Config{Upstream: server.Address, Protocol: s.NewProtocol()}))
	t.Cleanup(func() { brokerProxy.Close() })
	return s, brokerProxy
}

func testConn(t *testing.T, server *launcher.Server) {
	const topic, group = "orders", "producers"
	ctx := t.Context()
	nameServer, err := Dial(ctx, server.DiscoveryAddress, nil)
	must(0, err)
	defer nameServer.Close()
	broker, err := Dial(ctx, server.Address, func(c *Conn, request *Frame) {
		if half, m, err := DecodeCheck(request); err == nil && half.Group == group && m.Tag() == "unknown" {
			_ = c.EndTransaction(ctx, half, Commit) // or the message is never delivered
		}
	})
	must(0, err)
	defer broker.Close()

	must(0, broker.UpdateConfig(ctx, map[string]string{"transactionCheckMax": "1000"}))
	if _, _, err := broker.Pull(ctx, "readers", topic, 0, 0); !errors.Is(err, ErrNoTopic) {
		t.Errorf("pulling from no topic: %v", err)
	}
	if _, isStatusError := errors.AsType[*StatusError](broker.CreateTopic(ctx, "no spaces", 1)); !isStatusError {
		t.Error("an invalid topic name caused no StatusError")
	}
	must(0, broker.CreateTopic(ctx, topic, 2))
	waitUntil(t, "the topic has its route", func() bool {
		route, _ := nameServer.GetRoute(ctx, topic)
		return route == Route{Broker: server.Address, Queues: 2}
	})
	for _, expected := range [][]string{nil, {"me"}} {
		if ids, err := broker.listProducerConnections(ctx, group); err != nil || !slices.Equal(ids, expected) {
			t.Errorf("producers %q and %v, expected %q", ids, err, expected)
		}
		must(0, broker.SendHeartbeat(ctx, "me", group))
	}

	newMessage := func(tag string) Message {
		return Message{Topic: topic, Queue: 1, Body: []byte(tag), Properties: map[string]string{PropertyTags: tag}}
	}
	firstOffset := must(broker.GetMaxOffset(ctx, halfTopic, 0))
	must(0, broker.Send(ctx, group, newMessage("plain")))
	for _, state := range []TransactionState{Rollback, Commit, Unknown} {
		half, err := broker.SendHalf(ctx, group, newMessage(state.String()))
		must(0, err)
		must(0, broker.EndTransaction(ctx, half, state))
	}
	waitUntil(t, "the transaction check has caught up", func() bool {
		offset, err := broker.GetConsumerOffset(ctx, checkGroup, halfTopic, 0)
		must(0, err)
		end, err := broker.GetMaxOffset(ctx, halfTopic, 0)
		must(0, err)
		return end > firstOffset+3 && offset == end
	})
	var bodies []string
	var offset int64
	waitUntil(t, "just the committed messages are delivered", func() bool {
		var messages []Message
		messages, offset, err = broker.Pull(ctx, "readers", topic, 1, offset)
		must(0, err)
		for _, m := range messages {
			bodies = append(bodies, string(m.Body))
		}
		return len(messages) == 0 && slices.Equal(slices.Compact(slices.Sorted(slices.Values(bodies))), []string{"commit", "plain", "unknown"})
	})

	must(0, broker.DeleteTopic(ctx, topic))
	must(0, nameServer.DeleteRoute(ctx, topic))
	if _, err := nameServer.GetRoute(ctx, topic); !errors.Is(err, ErrNoTopic) {
		t.Errorf("the route of a deleted topic: %v", err)
	}
}

func testSession(t *testing.T, server *launcher.Server) {
	ctx := t.Context()
	admin := must(Dial(ctx, server.Address, nil))
	defer admin.Close()

	t.Run("a key selects the queue that a producer would", func(t *testing.T) {
		s, _ := connectService(t, server)
		must(0, s.CreateTopics(ctx, map[string]int{"requests": 7}))
		// In Java, "a" hashes to 97 and "polygenelubricants" to Integer.MIN_VALUE.
		for key, queue := range map[string]int{"": 0, "a": 6, "polygenelubricants": 2} {
			must(0, s.Publish(ctx, adapter.Record{Topic: "requests", Key: []byte(key), Value: []byte("body"), Partition: adapter.PartitionByKey}))
			waitUntil(t, fmt.Sprintf("key %q is in queue %d", key, queue), func() bool { return must(admin.GetMaxOffset(ctx, "requests", queue)) == 1 })
		}
	})

	t.Run("ResolvePending parks an undecided half message", func(t *testing.T) {
		s, _ := connectService(t, server)
		must(0, s.CreateTopics(ctx, map[string]int{"undecided": 1}))
		reader := must(s.NewReader(ctx, []string{"undecided"}))
		must(admin.SendHalf(ctx, "unregistered", Message{Topic: "undecided", Body: []byte("body")}))
		waitUntil(t, "the half message is pending", func() bool { return must(s.hasPendingHalfMessage(ctx)) })
		if err := s.Reset(ctx); !errors.Is(err, errNotReusable) {
			t.Errorf("Reset with a pending half message returned %v, expected errNotReusable", err)
		}
		must(0, s.ResolvePending(ctx))
		var records []adapter.Record
		waitUntil(t, "a record is read", func() bool {
			must(0, reader.Read(ctx, func(batch []adapter.Record) { records = append(records, batch...) }))
			return len(records) > 0
		})
		if !records[0].Parked || records[0].Topic != "undecided" {
			t.Errorf("record = %+v, expected a parked one of the topic undecided", records[0])
		}
		must(0, s.Reset(ctx))
	})

	send := func(topic string, properties map[string]string) func(*Conn) error {
		return func(conn *Conn) error {
			return conn.Send(ctx, "producers", Message{Topic: topic, Properties: properties, Body: []byte("body")})
		}
	}
	for name, test := range map[string]struct {
		request  func(*Conn) error
		reusable bool
	}{
		"a send":            {send("requests", nil), true},
		"a new topic":       {send("audit", nil), false},
		"a delayed message": {send("requests", map[string]string{"DELAY": "3"}), false},
		"a setting":         {func(c *Conn) error { return c.UpdateConfig(ctx, map[string]string{"traceOn": "false"}) }, false},
	} {
		t.Run("reuse after "+name, func(t *testing.T) {
			s, brokerProxy := connectService(t, server)
			must(0, s.CreateTopics(ctx, map[string]int{"requests": 1}))
			conn := must(Dial(ctx, brokerProxy.Addr(), nil))
			defer conn.Close()
			must(0, test.request(conn))
			if err := s.Reset(ctx); test.reusable && err != nil || !test.reusable && !errors.Is(err, errNotReusable) {
				t.Errorf("Reset returned %v, expected reusable=%t", err, test.reusable)
			}
		})
	}
}

// listProducerConnections returns the client ids that a broker would send a group's check-backs to.
func (c *Conn) listProducerConnections(ctx context.Context, group string) ([]string, error) {
	// The general error means that the group has no connection.
	reply, err := c.callChecked(ctx, Frame{Code: CodeProducerConnections, Fields: map[string]string{"producerGroup": group}}, statusError)
	if err != nil || reply.Code == statusError {
		return nil, err
	}
	var list struct{ ConnectionSet []struct{ ClientID string } }
	if err := json.Unmarshal(reply.Body, &list); err != nil {
		return nil, fmt.Errorf("%w: producer connections: %w", ErrMalformed, err)
	}
	var ids []string
	for _, connection := range list.ConnectionSet {
		ids = append(ids, connection.ClientID)
	}
	return ids, nil
}
