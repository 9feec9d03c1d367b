package proxy_test

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/proxy/proxytest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// minimalProtocol has length-prefixed requests, each of which is a send, and one-byte responses.
type minimalProtocol struct{}

type minimalDecoder struct {
	conn    *proxy.Conn
	pending proxy.Queue[proxy.InFlightRequest]
}

func (minimalProtocol) NewDecoder(conn *proxy.Conn) proxy.Decoder { return &minimalDecoder{conn: conn} }

var sendStep = proxy.NewSendStep("put", "orders")

func (d *minimalDecoder) ForwardRequests(s *proxy.Stream) error {
	return s.ForEachMessage(func(s *proxy.Stream) error {
		if err := s.RejectTLSAndGRPC(); err != nil {
			return err
		}
		prefix := proxytest.Must(s.Next(4))
		if err := d.conn.Intercept(s, faults.Before, sendStep); err != nil {
			return err
		}
		d.pending.Push(d.conn.TrackBrokerRequest())
		return s.Forward(prefix, int(binary.BigEndian.Uint32(prefix)))
	})
}

func (d *minimalDecoder) ForwardResponses(s *proxy.Stream) error {
	return s.ForEachMessage(func(s *proxy.Stream) error {
		response, err := s.Next(1)
		if err != nil {
			return err
		}
		d.pending.Peek().Complete()
		d.pending.Pop()
		d.conn.InterceptResponse(s, faults.After, sendStep)
		return s.Forward(response, 0)
	})
}

func TestContractWithMinimalProtocol(t *testing.T) {
	proxytest.Fixture{
		NewProtocol:     func() proxy.Protocol { return minimalProtocol{} },
		Write:           proxytest.Exchange{Request: []byte("\x00\x00\x00\x01a"), Response: []byte("k")},
		WriteSteps:      proxytest.ExpandPhases("broker.send put orders"),
		OversizedHeader: []byte("\x7f\xff\xff\xff"),
	}.RunContract(t)
}

func TestStartRejectsInvalidAdvertisedAddress(t *testing.T) {
	_, err := proxy.Start(proxy.Config{Protocol: minimalProtocol{}, AdvertisedAddress: "no port"})
	if err == nil || !strings.Contains(err.Error(), `AdvertisedAddress "no port"`) {
		t.Errorf("Start returned %v, expected an error that names AdvertisedAddress", err)
	}
}

func TestNewSendStep(t *testing.T) {
	for _, c := range []struct {
		command          string
		topics, expected []string
		expectedWire     string
	}{
		{"Produce", []string{"b", "a", "b"}, []string{"a", "b"}, "Produce a b"},
		{"half message", []string{"message"}, []string{"message"}, "half message message"},
		{"send", []string{"%DLQ%billing"}, []string{"%DLQ%billing"}, "send %DLQ%billing"},
		{"half message", []string{"a b", "\x1b[", ""}, nil, "half message"},
	} {
		if step := proxy.NewSendStep(c.command, c.topics...); step.Wire != c.expectedWire || !slices.Equal(step.Topics, c.expected) {
			t.Errorf("NewSendStep(%q, %q) = %+v, expected Wire %q and Topics %q", c.command, c.topics, step, c.expectedWire, c.expected)
		}
	}
}

func TestFullBoundedSetEvictsAnOlderKey(t *testing.T) {
	const capacity = 1 << 16
	var set proxy.BoundedSet[int]
	for key := range capacity + 1 {
		set.Add(key)
	}
	if keyCount := len(slices.Collect(set.Keys())); keyCount != capacity || !set.Get(capacity) {
		t.Errorf("the set has %d keys and Get(newest) = %v, expected %d and true", keyCount, set.Get(capacity), capacity)
	}
}
