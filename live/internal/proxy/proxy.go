// Package proxy forwards a client process's TCP connections to a server, and calls an interceptor at each step that a
// [Protocol] decodes from them. It knows no wire protocol itself.
//
//	process -> proxy -> link -> server
//
// A proxy belongs to one instance of a process, listens on loopback, and outlives that instance's restarts.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Config configures a proxy.
type Config struct {
	Upstream    string // the address of a link, or of the server
	Protocol    Protocol
	Interceptor Interceptor // nil forwards every step
	// AdvertisedAddress is the IP address and port that replace the server's in responses. It defaults to the proxy's own.
	AdvertisedAddress string
}

// A Proxy forwards one client process's connections to one server. It is safe for concurrent use.
type Proxy struct {
	config            Config
	listener          net.Listener
	advertisedAddress netip.AddrPort
	goroutines        sync.WaitGroup

	roundTripCount, connectionCount, sendCount atomic.Int64

	warnings BoundedSet[string]
	// A client that only prefers TLS also disconnects when it is refused, and then reconnects in plaintext.
	hasRefusedTLS, hasSeenPlaintext atomic.Bool

	mu       sync.Mutex
	isClosed bool
	conns    map[*Conn]struct{}
	inFlight map[*InFlightRequest]struct{}
}

// Stats are a proxy's counters since it started.
type Stats struct {
	RoundTrips  int64 // requests forwarded, whether steps or not
	Connections int64
	Sends       int64 // broker.send steps forwarded
}

// Start starts a proxy on a free loopback port.
func Start(config Config) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("start a proxy for %s: %w", config.Upstream, err)
	}
	config.AdvertisedAddress = cmp.Or(config.AdvertisedAddress, listener.Addr().String())
	p, err := newProxy(config)
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	p.listener = listener
	p.goroutines.Go(p.acceptConnections)
	return p, nil
}

func newProxy(config Config) (*Proxy, error) {
	address, err := netip.ParseAddrPort(config.AdvertisedAddress)
	if err != nil {
		return nil, fmt.Errorf("AdvertisedAddress %q: %w", config.AdvertisedAddress, err)
	}
	return &Proxy{config: config, advertisedAddress: address, conns: map[*Conn]struct{}{}, inFlight: map[*InFlightRequest]struct{}{}}, nil
}

func (p *Proxy) acceptConnections() {
	const retryInterval = 10 * time.Millisecond
	for {
		client, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil { // most likely out of file descriptors
			p.warnings.Add("a proxy could not accept a connection: " + err.Error())
			time.Sleep(retryInterval)
			continue
		}
		p.connectionCount.Add(1)
		// A loopback dial is fast, and dialing here preserves the order of connections.
		server, err := net.Dial("tcp", p.config.Upstream)
		if err != nil {
			client.Close()
			continue
		}
		p.goroutines.Go(p.addConn(client, server).serve)
	}
}

// Addr returns the host and port to give to the process.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Protocol returns Config.Protocol.
func (p *Proxy) Protocol() Protocol { return p.config.Protocol }

// CloseConnections calls [Conn.Close] on every open connection, for a process that has been killed. It never blocks or
// calls the interceptor, and the proxy keeps accepting connections.
func (p *Proxy) CloseConnections() {
	for _, c := range p.listConns() {
		c.Close()
	}
}

// Close stops the proxy and waits for its goroutines, so release every held step first.
func (p *Proxy) Close() error {
	p.mu.Lock()
	p.isClosed = true
	p.mu.Unlock()
	err := p.listener.Close()
	for _, c := range p.listConns() {
		c.abort()
	}
	p.goroutines.Wait()
	if errors.Is(err, net.ErrClosed) {
		return nil
	}
	return err
}

// Stats returns the proxy's counters.
func (p *Proxy) Stats() Stats {
	return Stats{RoundTrips: p.roundTripCount.Load(), Connections: p.connectionCount.Load(), Sends: p.sendCount.Load()}
}

// IsBusy reports whether a request that may write has been forwarded and has no response yet. Reads do not count, nor
// does a step that the interceptor holds.
func (p *Proxy) IsBusy() bool {
	return len(p.listInFlight(func(r *InFlightRequest) bool { return r.flags.MayWrite })) > 0
}

// WaitForCommits waits until the server has responded to every commit forwarded so far, or has closed its connection.
// It does not wait for a response that the interceptor holds, but does for one behind a blocked link.
func (p *Proxy) WaitForCommits(ctx context.Context) error {
	return waitForCompletion(ctx, p.listInFlight(func(r *InFlightRequest) bool { return r.flags.MayCommit }))
}

// Warnings describes, for the user, what clients did that the proxy could not decode, such as requiring TLS.
func (p *Proxy) Warnings() []string {
	warnings := slices.Sorted(p.warnings.Keys())
	if p.hasRefusedTLS.Load() && !p.hasSeenPlaintext.Load() {
		warnings = append(warnings, refusedTLSWarning)
	}
	return warnings
}

func (p *Proxy) listConns() []*Conn {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.conns))
}
