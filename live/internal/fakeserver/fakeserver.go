// Package fakeserver has an in-memory database and broker, for the tests of the packages that use adapters.
//
// Both are append-only lists of ids. A request is one id, padded to requestSize bytes, and its response is one byte.
package fakeserver

import (
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/pool"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

const (
	requestSize = 40
	// Topic is the topic of every record that a client sends.
	Topic = "events"
)

// New returns a pool and the adapters of two servers, all of which end with the test.
func New(t *testing.T) (*pool.Pool, *Database, *Broker) {
	serverPool := pool.New(launcher.New(launcher.Options{Mode: launcher.Native}))
	t.Cleanup(func() {
		if err := serverPool.Close(); err != nil {
			t.Error(err)
		}
	})
	database := &Database{Server: startServer(t, "db", proxy.Step{Step: faults.DBCommit, Wire: "COMMIT"})}
	return serverPool, database, &Broker{Server: startServer(t, "broker", proxy.NewSendStep("SEND", Topic))}
}

// Append is the client: it stores id in the server at address. It disconnects when ctx ends.
func Append(ctx context.Context, address, id string) error {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if _, err := fmt.Fprintf(conn, "%*s", requestSize, id); err != nil {
		return err
	}
	_, err = conn.Read(make([]byte, 1))
	return err
}

// A Server is what the database and the broker have in common. It is also its own session and protocol.
type Server struct {
	// Address bypasses every proxy.
	Address string
	// IsShared says that several deployments use the server at once, so that Reset keeps its data.
	IsShared   bool
	definition *launcher.Definition
	step       proxy.Step // of each request

	mu  sync.Mutex
	ids []string
}

func startServer(t *testing.T, name string, step proxy.Step) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	s := &Server{Address: listener.Addr().String(), step: step}
	s.definition = &launcher.Definition{
		Name: name, Title: name,
		Executable: launcher.Executable{Title: "bash", Program: "bash", VersionFlag: "--version", VersionPattern: regexp.MustCompile(`(\d+)\.`)},
		BuildPlan: func(launcher.InstanceConfig) launcher.Plan { // the launcher needs a process to supervise
			return launcher.Plan{Endpoint: launcher.Endpoint{Address: s.Address}, Programs: []launcher.Program{{
				Name: name, Command: []string{"bash", "-c", "exec sleep 600"}, Probe: func(context.Context) (string, error) { return "1", nil },
			}}}
		},
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.serve(conn)
		}
	}()
	return s
}

func (s *Server) serve(conn net.Conn) {
	defer conn.Close()
	request := make([]byte, requestSize)
	if _, err := io.ReadFull(conn, request); err == nil {
		s.add(strings.TrimSpace(string(request)))
		_, _ = conn.Write([]byte{1}) // the client may have been killed
	}
}

func (s *Server) add(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ids = append(s.ids, id)
}

// List returns the stored ids.
func (s *Server) List() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.ids)
}

// Name implements [adapter.Server].
func (s *Server) Name() string { return s.definition.Name }

// Definition implements [adapter.Server].
func (s *Server) Definition() *launcher.Definition { return s.definition }

// Placeholders implements [adapter.Server].
func (s *Server) Placeholders(endpoint launcher.Endpoint) map[string]any {
	return map[string]any{s.Name() + ".address": endpoint.Address}
}

// Reset implements [adapter.Session].
func (s *Server) Reset(context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.IsShared {
		s.ids = nil
	}
	return nil
}

// Close implements [adapter.Session].
func (*Server) Close() error { return nil }

// NewProtocol implements [adapter.Session].
func (s *Server) NewProtocol() proxy.Protocol { return s }

// NewDecoder implements [proxy.Protocol].
func (s *Server) NewDecoder(conn *proxy.Conn) proxy.Decoder {
	return &decoder{conn, s.step, make(chan *proxy.InFlightRequest, 1)}
}

type decoder struct {
	conn     *proxy.Conn
	step     proxy.Step
	inFlight chan *proxy.InFlightRequest
}

func (d *decoder) ForwardRequests(stream *proxy.Stream) error {
	return stream.ForEachMessage(func(stream *proxy.Stream) error {
		request, err := stream.Next(requestSize)
		if err != nil {
			return err
		}
		if err := d.conn.Intercept(stream, faults.Before, d.step); err != nil {
			return err
		}
		d.conn.CountRoundTrip()
		d.inFlight <- d.conn.TrackRequest(proxy.WaitFlags{MayWrite: true, MayCommit: d.step.Step == faults.DBCommit})
		return stream.Forward(request, 0)
	})
}

func (d *decoder) ForwardResponses(stream *proxy.Stream) error {
	return stream.ForEachMessage(func(stream *proxy.Stream) error {
		response, err := stream.Next(1)
		if err != nil {
			return err
		}
		(<-d.inFlight).Complete()
		d.conn.InterceptResponse(stream, faults.After, d.step)
		return stream.Forward(response, 0)
	})
}
