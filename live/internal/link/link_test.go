package link

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/commitgap/commitgap/faults"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type fixture struct {
	*Link
	t        *testing.T
	network  *Network
	upstream net.Listener
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, network: must(New()), upstream: must(net.Listen("tcp", loopbackAddress))}
	f.Link = must(f.network.Open(f.upstream.Addr().String()))
	t.Cleanup(func() {
		f.network.Close()
		f.upstream.Close()
	})
	return f
}

func (f *fixture) connect() (client, server net.Conn) {
	client, server = must(net.Dial("tcp", f.Addr())), must(f.upstream.Accept())
	f.t.Cleanup(func() {
		client.Close()
		server.Close()
	})
	return client, server
}

// assertReceived asserts that conn receives expected, followed by EOF if closed is set and by nothing otherwise.
func (f *fixture) assertReceived(conn net.Conn, expected string, closed bool) {
	f.t.Helper()
	got := make([]byte, len(expected))
	_ = conn.SetReadDeadline(time.Now().Add(time.Minute))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != expected {
		f.t.Fatalf("got %q and %v, expected %q", got, err, expected)
	}
	expectedErr := io.EOF
	if !closed {
		expectedErr = os.ErrDeadlineExceeded
		_ = conn.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
	}
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, expectedErr) {
		f.t.Fatalf("after %q got %v, expected %v", expected, err, expectedErr)
	}
}

func TestDirectionsAreBlockedIndependently(t *testing.T) {
	f := newFixture(t)
	client, server := f.connect()
	for link, conns := range map[faults.Link][2]net.Conn{{BlockRequests: true}: {client, server}, {BlockReplies: true}: {server, client}} {
		f.Set(link)
		must(conns[0].Write([]byte("waits")))
		must(conns[1].Write([]byte("passes")))
		f.assertReceived(conns[0], "passes", false)
		f.assertReceived(conns[1], "", false)
		f.Set(faults.Link{})
		f.assertReceived(conns[1], "waits", false)
	}
}

func TestClosedClientDataArrivesAfterUnblocking(t *testing.T) {
	for _, last := range []string{"", "final request"} {
		f := newFixture(t)
		f.Set(faults.Link{BlockRequests: true, BlockReplies: true})
		client, server := f.connect()
		must(client.Write([]byte(last)))
		client.Close()
		f.assertReceived(server, "", false)
		f.Set(faults.Link{})
		f.assertReceived(server, last, true)
	}
}

// Writing to a closed client fails, and that must not close the other direction.
func TestRepliesToClosedClientDoNotDropRequests(t *testing.T) {
	f := newFixture(t)
	client, server := f.connect()
	f.Set(faults.Link{BlockRequests: true})
	must(client.Write([]byte("final request")))
	client.Close()
	for range 3 {
		must(server.Write([]byte("reply")))
		f.assertReceived(server, "", false)
	}
	f.Set(faults.Link{})
	f.assertReceived(server, "final request", true)
}

func TestDelaysDoNotAccumulate(t *testing.T) {
	const delay, chunks = 300 * time.Millisecond, 50
	f := newFixture(t)
	client, server := f.connect()
	f.Set(faults.Link{Delay: delay})
	startTime := time.Now()
	for range chunks {
		must(client.Write([]byte("x")))
		time.Sleep(time.Millisecond)
	}
	must(io.ReadFull(server, make([]byte, 1)))
	first := time.Since(startTime)
	must(io.ReadFull(server, make([]byte, chunks-1)))
	if last := time.Since(startTime); first < delay || last > chunks*delay/3 {
		t.Errorf("the first byte took %v and the last %v", first, last)
	}
}

func TestLinkSurvivesUpstreamRestart(t *testing.T) {
	f := newFixture(t)
	client, server := f.connect()
	f.upstream.Close()
	server.Close()
	f.assertReceived(client, "", true)
	refused := must(net.Dial("tcp", f.Addr()))
	defer refused.Close()
	f.assertReceived(refused, "", true)

	f.upstream = must(net.Listen("tcp", f.upstream.Addr().String()))
	client, server = f.connect()
	must(client.Write([]byte("again")))
	f.assertReceived(server, "again", false)
}

// TestMain checks for leaked goroutines.
func TestCloseEndsBlockedAndSaturatedConnections(t *testing.T) {
	f := newFixture(t)
	var writers sync.WaitGroup
	for i := range 6 {
		client, server := f.connect()
		for _, conn := range []net.Conn{client, server} {
			writers.Go(func() {
				for chunk := make([]byte, 1024); ; {
					if _, err := conn.Write(chunk); err != nil {
						return
					}
				}
			})
		}
		f.Set(faults.Link{BlockRequests: i%2 == 1, BlockReplies: i%3 == 0})
		time.Sleep(5 * time.Millisecond)
		if i%2 == 0 {
			client.Close()
		}
	}
	must(0, f.network.Close())
	writers.Wait()
	if _, err := f.network.Open("127.0.0.1:1"); !errors.Is(err, net.ErrClosed) {
		t.Errorf("Open on a closed network returned %v", err)
	}
}

func TestControlAPIRequiresSecretPath(t *testing.T) {
	reply, err := http.Get("http://" + newFixture(t).network.api.Addr + "/proxies")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusNotFound {
		t.Errorf("status %d, expected 404", reply.StatusCode)
	}
}
