package proxy

import "bytes"

// A Warning is an error that ends a connection and is reported to the user by [Proxy.Warnings].
type Warning string

func (w Warning) Error() string { return string(w) }

// The errors of [Stream.RejectTLSAndGRPC].
const (
	ErrTLS  = Warning("a client requires TLS, which hides its steps: disable TLS in its settings")
	ErrGRPC = Warning("a client uses gRPC, which the proxy cannot decode")
)

const refusedTLSWarning = "a client disconnected when it was offered no TLS: if it requires TLS, disable that in its settings"

// NewMalformedWarning returns the warning for bytes that are not valid in the named protocol.
func NewMalformedWarning(protocolName string) Warning {
	return Warning("a connection was closed because its bytes were not the " + protocolName + " protocol")
}

// RejectTLSAndGRPC fails if the next bytes begin a TLS handshake or an HTTP/2 connection. It consumes nothing.
func (s *Stream) RejectTLSAndGRPC() error {
	prefix, err := s.Peek(4)
	switch {
	case bytes.HasPrefix(prefix, []byte{0x16, 0x03}):
		return ErrTLS
	case string(prefix) == "PRI ":
		return ErrGRPC
	default:
		return err
	}
}

// RecordTLSRefusal causes a warning, unless RecordPlaintextLogin is also called on some connection of the proxy.
func (c *Conn) RecordTLSRefusal() { c.proxy.hasRefusedTLS.Store(true) }

// RecordPlaintextLogin records that the client works without TLS.
func (c *Conn) RecordPlaintextLogin() { c.proxy.hasSeenPlaintext.Store(true) }
