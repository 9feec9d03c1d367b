// Package node is the subset of Maelstrom's node protocol that a run uses with its child processes: one JSON message
// per line, an init message first, and errors that are either definite or indefinite.
package node

import (
	"encoding/json"
	"fmt"
	"io"
	"sync"
)

// Client is the parent's node id.
const Client = "c1"

// The values of Body.Type.
const (
	Init        = "init"
	InitOK      = "init_ok"
	Operation   = "operation"
	OperationOK = "operation_ok"
	Error       = "error"
)

// A Code is the type of error that a node reports.
type Code int

// The protocol's error codes that commitgap uses.
const (
	NotSupported Code = 10 // definite: the node does not support the request type
	Malformed    Code = 12 // definite: the request could not be decoded
	Crash        Code = 13 // indefinite: the request may or may not have taken effect
	Abort        Code = 14 // definite: the request had no effect
)

// Definite reports whether the code means that the request had no effect, and never will.
func (c Code) Definite() bool { return c == NotSupported || c == Malformed || c == Abort }

// A Message is one line of the protocol.
type Message struct {
	Src  string `json:"src"`
	Dest string `json:"dest"`
	Body Body   `json:"body"`
}

// A Body is a request or a reply. Type determines which other fields are set.
type Body struct {
	Type      string `json:"type"`
	MsgID     int    `json:"msg_id,omitempty"`
	InReplyTo int    `json:"in_reply_to,omitempty"`

	NodeID  string   `json:"node_id,omitempty"`
	NodeIDs []string `json:"node_ids,omitempty"`

	Code Code   `json:"code,omitempty"`
	Text string `json:"text,omitempty"`

	// Value is the configuration in an Init, and the operation in an Operation.
	Value json.RawMessage `json:"value,omitempty"`
}

// Reply returns the reply to m with the given body.
func (m Message) Reply(body Body) Message {
	body.InReplyTo = m.Body.MsgID
	return Message{Src: m.Dest, Dest: m.Src, Body: body}
}

// A Conn is one end of a connection. Send is safe for concurrent use; Receive is not.
type Conn struct {
	in  *json.Decoder
	mu  sync.Mutex
	out *json.Encoder
}

// NewConn returns a Conn that reads from in and writes to out.
func NewConn(in io.Reader, out io.Writer) *Conn {
	return &Conn{in: json.NewDecoder(in), out: json.NewEncoder(out)}
}

// Send writes a message.
func (c *Conn) Send(m Message) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.out.Encode(m)
}

// Receive blocks until a message arrives. Its error wraps [io.EOF] after the peer has closed the stream.
func (c *Conn) Receive() (Message, error) {
	var m Message
	if err := c.in.Decode(&m); err != nil {
		return m, fmt.Errorf("node protocol: %w", err)
	}
	return m, nil
}
