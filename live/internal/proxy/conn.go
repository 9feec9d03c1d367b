package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/commitgap/commitgap/faults"
)

// lingerTimeout bounds how long a close waits for the responses to the requests that were forwarded before it.
const lingerTimeout = 2 * time.Second

// A Conn is one client connection and its upstream connection.
type Conn struct {
	proxy          *Proxy
	client, server io.ReadWriteCloser

	isClosed         atomic.Bool   // nothing more is forwarded or intercepted
	requestsDone     chan struct{} // closed once no more requests will be forwarded
	markRequestsDone func()
	responsesDone    atomic.Bool
}

func (p *Proxy) addConn(client, server io.ReadWriteCloser) *Conn {
	c := &Conn{proxy: p, client: client, server: server, requestsDone: make(chan struct{})}
	c.markRequestsDone = sync.OnceFunc(func() { close(c.requestsDone) })
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[c] = struct{}{}
	if p.isClosed {
		c.abort()
	}
	return c
}

func (c *Conn) serve() {
	decoder := c.proxy.config.Protocol.NewDecoder(c)
	var directions sync.WaitGroup
	directions.Go(func() {
		c.runDecoder(decoder.ForwardRequests, newStream(c.client, serverWriter{c}))
		c.markRequestsDone()
	})
	directions.Go(func() {
		c.runDecoder(decoder.ForwardResponses, newStream(c.server, clientWriter{c}))
		c.client.Close()
		c.server.Close()
		c.markRequestsDone()
		c.completeAllRequests()
	})
	<-c.requestsDone
	c.closeUpstream()
	directions.Wait()

	c.proxy.mu.Lock()
	defer c.proxy.mu.Unlock()
	delete(c.proxy.conns, c)
}

func (c *Conn) runDecoder(forward func(*Stream) error, s *Stream) {
	err := forward(s)
	s.Release()
	s.Flush()
	if warning, ok := errors.AsType[Warning](err); ok {
		c.proxy.warnings.Add(string(warning))
		c.abort()
	}
}

// closeUpstream propagates the client's close. The link then closes both directions, which would hide when a commit
// finishes, and a server may drop requests that it has not yet read. So it first waits for their responses.
func (c *Conn) closeUpstream() {
	ctx, cancel := context.WithTimeout(context.Background(), lingerTimeout)
	defer cancel()
	requests := c.proxy.listInFlight(func(r *InFlightRequest) bool { return r.conn == c && r.flags.DelaysClose })
	_ = waitForCompletion(ctx, requests) // after the timeout it closes regardless
	// A full close with an unread response would reset the connection.
	if tcp, ok := c.server.(*net.TCPConn); !ok || tcp.CloseWrite() != nil {
		c.server.Close()
	}
}

// Close disconnects the client at once and discards what has not been forwarded, held steps included. The server gets a
// clean close after what has been forwarded, so it still acts on that.
func (c *Conn) Close() {
	c.isClosed.Store(true)
	c.client.Close()
	c.markRequestsDone()
}

// abort closes both sockets at once.
func (c *Conn) abort() {
	c.Close()
	c.server.Close()
}

// Err returns [net.ErrClosed] after Close, and otherwise nil.
func (c *Conn) Err() error {
	if c.isClosed.Load() {
		return net.ErrClosed
	}
	return nil
}

// RequestsDone is closed once no more requests will be forwarded.
func (c *Conn) RequestsDone() <-chan struct{} { return c.requestsDone }

// AdvertisedAddress is the address that must replace the server's in responses.
func (c *Conn) AdvertisedAddress() netip.AddrPort { return c.proxy.advertisedAddress }

// CountRoundTrip increments Stats.RoundTrips.
func (c *Conn) CountRoundTrip() { c.proxy.roundTripCount.Add(1) }

// Respond sends data to the client on the server's behalf. The server must have nothing to send at that point.
func (c *Conn) Respond(data []byte) error {
	_, err := c.client.Write(data)
	return err
}

// Intercept flushes s, then passes step to the interceptor with the given phase. It fails if the connection is closed,
// by the interceptor or otherwise.
func (c *Conn) Intercept(s *Stream, phase faults.Phase, step Step) error {
	s.Flush()
	if s.writeErr != nil {
		return s.writeErr
	}
	step.Phase = phase
	if intercept := c.proxy.config.Interceptor; intercept != nil && !c.isClosed.Load() && !intercept(step) {
		c.Close()
	}
	if err := c.Err(); err != nil {
		return err
	}
	if phase == faults.Before && step.Step == faults.BrokerSend {
		c.proxy.sendCount.Add(1)
	}
	return nil
}

// InterceptResponse is Intercept for the response stream. It cannot fail: after a close, responses are still read and
// discarded, so that in-flight requests complete.
func (c *Conn) InterceptResponse(s *Stream, phase faults.Phase, step Step) {
	_ = c.Intercept(s, phase, step)
}

type serverWriter struct{ conn *Conn }

func (w serverWriter) Write(data []byte) (int, error) {
	if err := w.conn.Err(); err != nil {
		return 0, err
	}
	return w.conn.server.Write(data)
}

// A clientWriter never fails, since the requests of a client that has disconnected must still be forwarded.
type clientWriter struct{ conn *Conn }

func (w clientWriter) Write(data []byte) (int, error) {
	if !w.conn.isClosed.Load() {
		_, _ = w.conn.client.Write(data)
	}
	return len(data), nil
}
