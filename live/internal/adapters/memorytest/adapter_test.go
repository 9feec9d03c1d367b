//go:build servers

package memorytest

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters/partitions"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

// testBinary also runs as the broker and as the service: see TestMain.
var testBinary, _ = os.Executable()

var definition = &launcher.Definition{
	Name: "memory", Title: "the in-memory broker",
	Executable: launcher.Executable{
		Title: "the test binary", Program: filepath.Base(testBinary), SystemDirs: []string{filepath.Dir(testBinary)},
		VersionFlag: "version", VersionPattern: regexp.MustCompile(`version (\d+)`),
	},
	BuildPlan: func(instance launcher.InstanceConfig) launcher.Plan {
		address := instance.Address(0)
		return launcher.Plan{Endpoint: launcher.Endpoint{Address: address}, Programs: []launcher.Program{{
			Name: "memory", Command: []string{filepath.Base(testBinary), "broker", address},
			Probe: func(ctx context.Context) (string, error) {
				_, err := sendRequest(ctx, address, request{Command: "read"})
				return "", err
			},
		}}}
	},
}

type memoryAdapter struct{}

func (memoryAdapter) Name() string                     { return definition.Name }
func (memoryAdapter) Definition() *launcher.Definition { return definition }
func (memoryAdapter) IsShareable(adapter.Config) bool  { return false }

func (memoryAdapter) Placeholders(endpoint launcher.Endpoint) map[string]any {
	return map[string]any{"broker.address": endpoint.Address}
}

func (memoryAdapter) Connect(_ context.Context, server *launcher.Server, _ adapter.Config) (adapter.BrokerSession, error) {
	return session{server.Address}, nil
}

type session struct{ address string }

func (session) NewProtocol() proxy.Protocol { return protocol{} }
func (session) Close() error                { return nil }

func (s session) send(ctx context.Context, r request) error {
	_, err := sendRequest(ctx, s.address, r)
	return err
}

func (s session) Reset(ctx context.Context) error { return s.send(ctx, request{Command: "reset"}) }

func (s session) CreateTopics(ctx context.Context, partitionCounts map[string]int) error {
	return s.send(ctx, request{Command: "create", PartitionCounts: partitionCounts})
}

func (s session) Publish(ctx context.Context, records ...adapter.Record) error {
	return s.send(ctx, request{Command: "publish", Records: records})
}

func (s session) NewReader(ctx context.Context, topics []string) (adapter.Reader, error) {
	result, err := sendRequest(ctx, s.address, request{Command: "read"})
	return &reader{
		Timer: poll.NewTimer(), address: s.address, topics: topics,
		progress: partitions.NewProgress[wholeLog](), countHistory: partitions.NewCountHistory(topics, result.PartitionCounts),
	}, err
}

// wholeLog is the reader's only position, since the broker has one log.
type wholeLog struct{}

type reader struct {
	*poll.Timer
	address      string
	topics       []string
	progress     *partitions.Progress[wholeLog]
	countHistory partitions.CountHistory
}

func (r *reader) Read(ctx context.Context, deliver func([]adapter.Record)) error {
	if err := r.Wait(ctx); err != nil {
		return err
	}
	offset, _ := r.progress.GetOffset(wholeLog{})
	result, err := sendRequest(ctx, r.address, request{Command: "read", Offset: offset})
	if err != nil {
		return err
	}
	var records []adapter.Record
	for _, record := range result.Records {
		if slices.Contains(r.topics, record.Topic) {
			r.countHistory.Add(record.Topic, result.PartitionCounts[record.Topic])
			record.PartitionCounts = r.countHistory[record.Topic]
			records = append(records, record)
		}
	}
	deliver(records)
	r.progress.Update(map[wholeLog]int64{{}: result.EndOffset})
	return nil
}

func (r *reader) Sync(ctx context.Context) (hasPending bool, err error) {
	result, err := sendRequest(ctx, r.address, request{Command: "read"})
	if err != nil {
		return false, err
	}
	return false, r.progress.WaitFor(ctx, map[wholeLog]int64{{}: result.EndOffset})
}

type protocol struct{}

func (protocol) NewDecoder(conn *proxy.Conn) proxy.Decoder { return &decoder{conn: conn} }

type decoder struct {
	conn  *proxy.Conn
	sends proxy.Queue[pendingSend]
}

type pendingSend struct {
	step     proxy.Step
	inFlight *proxy.InFlightRequest
}

func readLine(s *proxy.Stream) (line []byte, err error) {
	for err == nil && !bytes.HasSuffix(line, []byte("\n")) {
		var next []byte
		next, err = s.Next(1)
		line = append(line, next...)
	}
	return line, err
}

func (d *decoder) ForwardRequests(s *proxy.Stream) error {
	return s.ForEachMessage(func(s *proxy.Stream) error {
		line, err := readLine(s)
		if err != nil {
			return err
		}
		var r request
		if json.Unmarshal(line, &r) != nil {
			return proxy.NewMalformedWarning("memory")
		}
		if r.Command == "publish" {
			var topics []string
			for _, record := range r.Records {
				topics = append(topics, record.Topic)
			}
			step := proxy.NewSendStep(r.Command, topics...)
			if err := d.conn.Intercept(s, faults.Before, step); err != nil {
				return err
			}
			d.sends.Push(&pendingSend{step, d.conn.TrackBrokerRequest()})
		}
		d.conn.CountRoundTrip()
		return s.Forward(line, 0)
	})
}

func (d *decoder) ForwardResponses(s *proxy.Stream) error {
	return s.ForEachMessage(func(s *proxy.Stream) error {
		line, err := readLine(s)
		if err != nil {
			return err
		}
		if send := d.sends.Peek(); send != nil {
			d.sends.Pop()
			send.inFlight.Complete()
			d.conn.InterceptResponse(s, faults.After, send.step)
		}
		return s.Forward(line, 0)
	})
}
