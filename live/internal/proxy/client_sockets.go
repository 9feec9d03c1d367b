package proxy

import (
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"time"
)

// closeTimeout is how long the close of a socket gets to cross the loopback interface.
const closeTimeout = 500 * time.Millisecond

// ClientSockets are duplicates of a proxy's sockets to its process. They keep those connections open after
// [Proxy.CloseConnections], so that only the process's side can close them.
type ClientSockets []*os.File

// DuplicateClientSockets returns the sockets of the open connections. The caller closes them.
func (p *Proxy) DuplicateClientSockets() (sockets ClientSockets) {
	for _, c := range p.listConns() {
		if tcp, ok := c.client.(*net.TCPConn); ok {
			if socket, err := tcp.File(); err == nil { // otherwise it has just been closed
				sockets = append(sockets, socket)
			}
		}
	}
	return sockets
}

// HasOpenPeer reports whether some process still holds the other end of a socket. It discards unread data.
func (s ClientSockets) HasOpenPeer() bool {
	return slices.ContainsFunc(s, func(socket *os.File) bool {
		// The first deadline can expire before any read, if commitgap is suspended.
		for range 2 {
			_ = socket.SetReadDeadline(time.Now().Add(closeTimeout)) // a duplicate of a net.Conn is pollable
			if _, err := io.Copy(io.Discard, socket); !errors.Is(err, os.ErrDeadlineExceeded) {
				return false
			}
		}
		return true
	})
}

// Close closes the duplicates.
func (s ClientSockets) Close() {
	for _, socket := range s {
		socket.Close()
	}
}
