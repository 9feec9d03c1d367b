// Package faults defines steps and faults, and the trigger that matches a fault to a step. The simulator and the real
// servers share it, so a scenario means the same in both.
package faults

import "github.com/commitgap/commitgap/internal/base/enum"

// A Step is one request between a process and a server that reads or writes data: a send, a read or write that touches
// a row, the commit of a transaction with any of those, or a confirm that advances the position. If only the reply
// shows that (a read, an UPDATE, a DELETE), the step has only an [After] injection point.
type Step uint8

// The steps. The zero Step means no step.
const (
	DBRead        Step = iota + 1 // a query that returned a row
	DBWrite                       // a write inside a transaction
	DBCommit                      // a COMMIT, or a write in autocommit
	CDCConfirm                    // a confirmation of a log position
	BrokerSend                    // a Kafka Produce; a RocketMQ send or half message
	BrokerCommit                  // a Kafka EndTxn; a RocketMQ END_TRANSACTION
	BrokerOffsets                 // a commit of consumed offsets
	BrokerCheck                   // a check-back, which the broker initiates
)

var steps = enum.Enum[Step]{What: "step", Names: []string{
	"", "db.read", "db.write", "db.commit", "cdc.confirm", "broker.send", "broker.commit", "broker.offsets", "broker.check",
}}

func (s Step) String() string { return steps.Name(s) }

// MarshalText implements [encoding.TextMarshaler].
func (s Step) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Step) UnmarshalText(text []byte) error { return steps.Parse(s, text) }

// Server returns the server that takes part in the step.
func (s Step) Server() Server {
	if s <= CDCConfirm {
		return DB
	}
	return Broker
}

// A Phase is one of a step's two injection points.
type Phase uint8

// The phases.
const (
	Before Phase = iota // before the receiver gets the request
	After               // after it took effect and before the reply arrives; for a one-way request, just after forwarding
)

var phases = enum.Enum[Phase]{What: "phase", Names: []string{"before", "after"}}

func (p Phase) String() string { return phases.Name(p) }

// MarshalText implements [encoding.TextMarshaler].
func (p Phase) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *Phase) UnmarshalText(text []byte) error { return phases.Parse(p, text) }

// A Server is the database or the broker.
type Server uint8

// The servers. The zero Server means no server.
const (
	DB Server = iota + 1
	Broker
)

var servers = enum.Enum[Server]{What: "server", Names: []string{"", "db", "broker"}}

func (s Server) String() string { return servers.Name(s) }

// MarshalText implements [encoding.TextMarshaler].
func (s Server) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Server) UnmarshalText(text []byte) error { return servers.Parse(s, text) }
