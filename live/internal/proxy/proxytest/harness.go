package proxytest

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live/internal/proxy"
)

// A Harness is a proxy whose client and server sockets both belong to the test.
type Harness struct {
	*proxy.Proxy
	Client, Server net.Conn

	t        testing.TB
	upstream net.Listener
}

// NewHarness starts a proxy and connects to it. recorder may be nil.
func NewHarness(t testing.TB, protocol proxy.Protocol, recorder *Recorder) *Harness {
	config := proxy.Config{Protocol: protocol}
	if recorder != nil {
		config.Interceptor = recorder.Intercept
	}
	return NewHarnessWithConfig(t, config)
}

// NewHarnessWithConfig is NewHarness for any config. It sets Upstream.
func NewHarnessWithConfig(t testing.TB, config proxy.Config) *Harness {
	upstream := Must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { upstream.Close() })
	config.Upstream = upstream.Addr().String()
	h := &Harness{t: t, upstream: upstream, Proxy: Must(proxy.Start(config))}
	t.Cleanup(func() { h.Close() })
	h.Reconnect()
	return h
}

// Reconnect replaces Client and Server with a new connection, and leaves the old one open.
func (h *Harness) Reconnect() {
	h.Client = Must(net.Dial("tcp", h.Addr()))
	h.Server = Must(h.upstream.Accept())
	for _, socket := range []net.Conn{h.Client, h.Server} {
		h.t.Cleanup(func() { socket.Close() })
		_ = socket.SetDeadline(time.Now().Add(Timeout))
	}
}

// An Exchange is what a client writes, and what the server then writes. Either may be empty.
type Exchange struct {
	Request, Response []byte
	Rewritten         []byte // what the client should receive, if not Response
}

// Pipeline joins exchanges into one: all the requests, then all the responses.
func Pipeline(exchanges ...Exchange) (joined Exchange) {
	for _, e := range exchanges {
		joined.Request = append(joined.Request, e.Request...)
		joined.Response = append(joined.Response, e.Response...)
	}
	return joined
}

const unchunked = 1 << 30

// RunExchanges checks that each exchange is forwarded.
func (h *Harness) RunExchanges(exchanges ...Exchange) {
	h.t.Helper()
	h.RunChunked(unchunked, exchanges...)
}

// RunChunked is RunExchanges with writes of chunkSize bytes.
func (h *Harness) RunChunked(chunkSize int, exchanges ...Exchange) {
	h.t.Helper()
	for _, e := range exchanges {
		h.transfer(h.Client, h.Server, chunkSize, e.Request, e.Request)
		if e.Rewritten == nil {
			e.Rewritten = e.Response
		}
		h.transfer(h.Server, h.Client, chunkSize, e.Response, e.Rewritten)
	}
}

func (h *Harness) transfer(source, destination net.Conn, chunkSize int, data, expected []byte) {
	h.t.Helper()
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for chunk := range slices.Chunk(data, chunkSize) {
			if _, err := source.Write(chunk); err != nil {
				return
			}
			if chunkSize != unchunked {
				time.Sleep(time.Microsecond) // so that the chunks are read separately
			}
		}
	})
	h.ExpectBytes(destination, expected)
}

// ExpectBytes checks the next bytes on socket.
func (h *Harness) ExpectBytes(socket net.Conn, expected []byte) {
	h.t.Helper()
	actual := make([]byte, len(expected))
	if n, err := io.ReadFull(socket, actual); err != nil || !bytes.Equal(actual, expected) {
		h.t.Fatalf("received %d of %d bytes (%v):\n  actual %.200q\nexpected %.200q", n, len(expected), err, actual[:n], expected)
	}
}

// ExpectEOF checks that socket receives a clean close and no more bytes.
func (h *Harness) ExpectEOF(socket net.Conn) {
	h.t.Helper()
	if actual, err := io.ReadAll(socket); err != nil || len(actual) > 0 {
		h.t.Fatalf("received %.200q (%v), expected EOF", actual, err)
	}
}

// ExpectNoData checks that socket receives neither a byte nor a close for 30 ms.
func (h *Harness) ExpectNoData(socket net.Conn) {
	h.t.Helper()
	_ = socket.SetReadDeadline(time.Now().Add(30 * time.Millisecond))
	if n, err := socket.Read(make([]byte, 1)); n > 0 || errors.Is(err, io.EOF) {
		h.t.Fatalf("received %d bytes (%v), expected a timeout", n, err)
	}
	_ = socket.SetReadDeadline(time.Now().Add(Timeout))
}

// ExpectWarning checks that the proxy has exactly one warning, which contains substring.
func (h *Harness) ExpectWarning(substring string) {
	h.t.Helper()
	if warnings := h.Warnings(); len(warnings) != 1 || !strings.Contains(warnings[0], substring) {
		h.t.Errorf("warnings are %q, expected one that contains %q", warnings, substring)
	}
}
