// Package link is the network between a process and a server: an embedded Toxiproxy whose links can be blocked and
// delayed.
package link

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	control "github.com/Shopify/toxiproxy/v2/client"
	"github.com/rs/zerolog"

	"github.com/commitgap/commitgap/faults"
)

// loopbackAddress makes a listener bind a free loopback port.
const loopbackAddress = "127.0.0.1:0"

// A Network is one Toxiproxy server. Create one for each deployment.
type Network struct {
	server *toxiproxy.ApiServer
	api    *http.Server
	client *control.Client

	mu     sync.Mutex
	links  []*Link
	closed bool
}

// New starts a network with no links.
func New() (*Network, error) {
	listener, err := net.Listen("tcp", loopbackAddress)
	if err != nil {
		return nil, fmt.Errorf("start Toxiproxy: %w", err)
	}
	// The control API can open a proxy to any address, so it is served only under a random path.
	secret := "/" + rand.Text()
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	api := &http.Server{Addr: listener.Addr().String(), Handler: http.StripPrefix(secret, server.Routes()), ReadHeaderTimeout: time.Minute}
	api.SetKeepAlivesEnabled(false)
	go func() { _ = api.Serve(listener) }() // returns when Close is called
	return &Network{server: server, api: api, client: control.NewClient(api.Addr + secret)}, nil
}

// Open opens a healthy link to upstream. Connections made while upstream is down are closed.
func (n *Network) Open(upstream string) (*Link, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.closed {
		return nil, net.ErrClosed
	}
	l := &Link{name: rand.Text(), closed: make(chan struct{})}
	l.Set(faults.Link{})
	linksByName.Store(l.name, l)
	n.links = append(n.links, l)

	created, err := n.client.CreateProxy(l.name, loopbackAddress, upstream)
	if err != nil {
		return nil, fmt.Errorf("open a link to %s: %w", upstream, err)
	}
	l.address = created.Listen
	// Adding or removing a toxic under traffic can deadlock Toxiproxy, so the toxics are added once, here.
	for stream, replies := range map[string]bool{"upstream": false, "downstream": true} {
		if _, err := created.AddToxic(stream, toxicType, stream, 1, control.Attributes{"link": l.name, "replies": replies}); err != nil {
			return nil, fmt.Errorf("open a link to %s: %w", upstream, err)
		}
	}
	return l, nil
}

// Close closes every link and connection, and discards their buffered data.
func (n *Network) Close() error {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.closed = true
	for _, l := range n.links {
		close(l.closed)
		linksByName.Delete(l.name)
	}
	n.links = nil
	return errors.Join(n.server.Collection.Clear(), n.api.Close())
}

// A Link is the connection path between one process and one server.
type Link struct {
	name, address string
	state         atomic.Pointer[linkState]
	closed        chan struct{}
}

// A linkState is an immutable snapshot of a link's state. changed is closed when it is replaced.
type linkState struct {
	faults.Link
	changed chan struct{}
}

// Addr returns the loopback address that forwards to the server.
func (l *Link) Addr() string { return l.address }

// Set changes the link's state for existing and future connections. It never blocks.
func (l *Link) Set(state faults.Link) {
	if old := l.state.Swap(&linkState{state, make(chan struct{})}); old != nil {
		close(old.changed)
	}
}
