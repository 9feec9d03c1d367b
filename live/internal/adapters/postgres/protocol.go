package postgres

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/sqlproto"
)

// The values of the version field in a client's first message.
const (
	cancelRequestCode    = 80877102
	sslRequestCode       = 80877103
	gssRequestCode       = 80877104
	protocolMajorVersion = 3
)

// messageHeaderSize is the size of a message's type and length.
const messageHeaderSize = 5

var errMalformedMessage = proxy.NewMalformedWarning("PostgreSQL")

var wireDialect = &sqlproto.Dialect{
	SQLDialect:    Adapter{}.Dialect(),
	EscapeStrings: true, NestedComments: true, PrepareTransaction: true, OpaqueFunctions: true,
}

// A protocol is the state of one client process's connections.
type protocol struct{ calls sqlproto.CallTracker }

// newProtocol returns a protocol that uses detector, which may be nil.
func newProtocol(detector sqlproto.WriteDetector) *protocol {
	return &protocol{calls: sqlproto.CallTracker{Detector: detector}}
}

func (p *protocol) NewDecoder(conn *proxy.Conn) proxy.Decoder {
	return &decoder{Session: sqlproto.NewSession(conn, &p.calls), conn: conn}
}

// A decoder decodes one connection.
type decoder struct {
	*sqlproto.Session
	conn        *proxy.Conn
	replication replicationState

	prepared, portals proxy.BoundedMap[string, sqlproto.Statement]
	unsubmitted       []sqlproto.Statement // held in the request stream, and not yet intercepted
}

// peekMessage returns the type of the next message, and its size including the prefix.
func peekMessage(s *proxy.Stream) (messageType byte, size int, err error) {
	prefix, err := s.Peek(messageHeaderSize)
	if err != nil {
		return 0, 0, err
	}
	size = 1 + int(int32(binary.BigEndian.Uint32(prefix[1:])))
	if size < messageHeaderSize {
		return 0, 0, errMalformedMessage
	}
	return prefix[0], size, nil
}

// parseString returns the null-terminated string at the start of data.
func parseString(data []byte) string {
	text, _, _ := bytes.Cut(data, []byte{0})
	return string(text)
}

// cutName splits off the name of a statement or portal, truncated as the server truncates it.
func cutName(data []byte) (name string, rest []byte) {
	const maxLength = 63
	text, rest, _ := bytes.Cut(data, []byte{0})
	return string(text[:min(len(text), maxLength)]), rest
}

func (d *decoder) ForwardRequests(s *proxy.Stream) error {
	err := d.forwardStartup(s)
	if err == nil {
		err = s.ForEachMessage(d.forwardRequest)
	}
	if errors.Is(err, io.EOF) {
		return d.submitStatements(s, 0, false)
	}
	if len(d.unsubmitted) > 0 {
		d.conn.Close() // or they would be flushed without being intercepted
	}
	return err
}

// forwardStartup refuses encryption, and forwards the startup message.
func (d *decoder) forwardStartup(s *proxy.Stream) error {
	for {
		if err := s.RejectTLSAndGRPC(); err != nil {
			return err
		}
		head, err := s.Next(8)
		if err != nil {
			return err
		}
		size, code := int(int32(binary.BigEndian.Uint32(head))), binary.BigEndian.Uint32(head[4:])
		switch {
		case size == len(head) && (code == sslRequestCode || code == gssRequestCode):
			d.conn.RecordTLSRefusal()
			if err := d.conn.Respond([]byte{'N'}); err != nil {
				return err
			}
			continue
		case size < len(head) || code != cancelRequestCode && code>>16 != protocolMajorVersion:
			return errMalformedMessage
		}
		d.conn.RecordPlaintextLogin()
		d.Pending.Push(&sqlproto.Request{EndsBatch: true}) // a login also ends with ReadyForQuery
		return s.Forward(head, size-len(head))
	}
}

// forwardRequest forwards one message. Those of the extended protocol are held until the client asks for their
// responses, so that the whole batch is classified before any of it reaches the server.
func (d *decoder) forwardRequest(s *proxy.Stream) error {
	messageType, size, err := peekMessage(s)
	if err != nil {
		return err
	}
	if !s.CanHold(size) {
		if err := d.submitStatements(s, messageType, false); err != nil {
			return err
		}
		s.Flush()
	}
	maxHeadSize := proxy.BufferSize
	if messageType == 'Q' || messageType == 'P' {
		maxHeadSize = proxy.WindowSize
	}
	head, restSize, err := s.ReadHead(size, maxHeadSize)
	if err != nil {
		return err
	}
	switch body := head[messageHeaderSize:]; messageType {
	case 'P', 'B', 'E', 'C', 'D':
		d.decodeExtendedQuery(messageType, body)
		s.Hold()
	case 'Q':
		d.unsubmitted = append(d.unsubmitted, wireDialect.Classify(parseString(body))...)
		err = d.submitStatements(s, messageType, true)
	case 'S', 'F': // Sync, FunctionCall
		err = d.submitStatements(s, messageType, true)
	default:
		err = d.submitStatements(s, messageType, false)
		if err == nil && messageType == 'd' {
			return d.forwardCopyData(s, head, restSize)
		}
	}
	if err != nil {
		return err
	}
	return s.Forward(head, restSize)
}

// decodeExtendedQuery resolves names: an Execute has no SQL, only the name of a portal bound to a prepared statement.
func (d *decoder) decodeExtendedQuery(messageType byte, body []byte) {
	name, rest := cutName(body)
	switch messageType {
	case 'P': // Parse
		d.prepared.Store(name, wireDialect.ClassifyFirst(parseString(rest)))
	case 'B': // Bind
		statementName, _ := cutName(rest)
		d.portals.Store(name, d.prepared.Get(statementName))
	case 'E': // Execute
		d.unsubmitted = append(d.unsubmitted, d.portals.Get(name))
	case 'C': // Close
		if len(body) == 0 {
			return
		}
		name, _ = cutName(body[1:])
		if body[0] == 'S' {
			d.prepared.Delete(name)
		} else {
			d.portals.Delete(name)
		}
	}
}

// submitStatements intercepts the held statements, and releases them.
func (d *decoder) submitStatements(s *proxy.Stream, messageType byte, endsBatch bool) error {
	if endsBatch || len(d.unsubmitted) > 0 {
		if err := d.SubmitRequest(s, &sqlproto.Request{Statements: d.unsubmitted, EndsBatch: endsBatch, Command: messageType}); err != nil {
			return err
		}
		d.unsubmitted = nil
	}
	s.Release()
	return nil
}
