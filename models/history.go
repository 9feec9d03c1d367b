package models

import (
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/enum"
)

// Format is the version of the history and result files that this release writes.
const Format = 1

// A History is the record of one run. It is sufficient to check the run again.
type History struct {
	Format     int              `json:"format"`
	Scenario   string           `json:"scenario"`
	Subject    string           `json:"subject"`
	World      World            `json:"world"`
	Database   Database         `json:"database"`
	Broker     Broker           `json:"broker"`
	Seed       uint64           `json:"seed,omitempty"` // of the simulator's schedule; 0 is the default schedule
	Contract   Contract         `json:"contract"`
	Timers     Timers           `json:"timers"`
	Processes  []faults.Process `json:"processes"`
	Faults     []faults.Fault   `json:"faults"`
	Operations []Operation      `json:"operations"` // operation n is at index n-1; probes follow the workload
	Events     []Event          `json:"events"`     // in order of observation
	Costs      Costs            `json:"costs"`
	Placements []Placement      `json:"placements,omitempty"` // of the records on topics with several partitions
}

// An Operation is one request to the subject: commit a row under a key, and publish some messages.
type Operation struct {
	Key      int      `json:"key"`                // counted from 1
	Messages int      `json:"messages"`           // how many it must publish if it commits
	Rollback bool     `json:"rollback,omitempty"` // it is expected to roll back
	Probe    bool     `json:"probe,omitempty"`    // sent in the recovery phase, to test that the subject still works
	Name     string   `json:"name,omitempty"`     // which of a service's operations it is
	Topics   []string `json:"topics,omitempty"`   // the topic of each message; empty if the subject has only one
}

// Costs count the work of a run.
type Costs struct {
	RoundTrips   int `json:"round_trips"`             // to servers, including idle polls
	RowsWritten  int `json:"rows_written,omitempty"`  // inserted, updated or deleted; simulator only
	MessagesSent int `json:"messages_sent,omitempty"` // stored by the broker, including its internal copies; simulator only
	LogBytes     int `json:"log_bytes,omitempty"`     // written to the database's log; real servers only
}

// An Event is one entry of a history. Its [EventType] determines which other fields are set.
type Event struct {
	At      time.Duration `json:"at"` // nanoseconds since the run began
	Type    EventType     `json:"type"`
	Step    faults.Step   `json:"step,omitempty"`
	Outcome Outcome       `json:"outcome,omitempty"`
	Process uint8         `json:"process,omitempty"` // an index into History.Processes
	Op      int32         `json:"op,omitempty"`      // counted from 1; 0 is none
	N       int64         `json:"n,omitempty"`
	Note    string        `json:"note,omitempty"`
}

// An EventType is a kind of event.
type EventType uint8

// The kinds of event, with the fields that each sets.
const (
	// Client events. An operation has at most one Answered; with none, its outcome is unknown.
	Invoked  EventType = iota // Op, Process
	Answered                  // Op, Process, Outcome; Note: the error or status

	// Requests that read or write data, recorded by the protocol proxies. Note is the protocol command name ("EndTxn",
	// "INSERT outbox"). Op is not set, since payloads are not parsed.
	StepBefore // Process, Step, Note
	StepAfter  // Process, Step, Note

	// Faults. N is an index into History.Faults. FaultFired directly follows the step that triggered it.
	FaultFired // N, Process
	FaultEnded // N, Process: its duration has elapsed
	Dropped    // N, Process, Step: a drop fault closed the connection of the preceding step

	// Processes and servers.
	Ready      // Process: it has started, or started again
	Killed     // Process: by a fault, or by the recovery phase
	Exited     // Process, Note: unexpectedly; it is restarted
	ServerDown // N: a faults.Server
	ServerUp   // N: a faults.Server
	Remark     // Note, optionally Op: information that does not affect the verdict, such as a fenced transaction

	// Observer events, recorded during the run.
	Committed // Op; N: the key's version, or 0 if there are none. One for each effect row, at or after its commit
	Delivered // Op, N: which of its messages, from 0. Op is 0 if the record matches none; Note then describes it
	Corrupted // Op, N, Note: as Delivered, but with different content
	Absent    // Op: after a delivery and the replies to all forwarded commits, the database had no row for it
	Parked    // Op: the broker exhausted the check-backs of a half message

	// The recovery phase. Its stages are StageWait to StageRead; StageRestart is optional.
	StageBegan // N: the stage
	TimedOut   // N: the stage in which the recovery timeout expired, with no fault active
	FirstRead  // Op, N: as Committed, for each effect row in the first final read
	SecondRead // as FirstRead, for the second final read
	Unsound    // Note: why the history is invalid
)

var eventTypes = enum.Enum[EventType]{What: "event", Names: []string{
	"invoked", "answered", "before", "after", "fault", "fault-ended", "dropped",
	"ready", "killed", "exited", "server-down", "server-up", "remark",
	"committed", "delivered", "corrupted", "absent", "parked",
	"stage", "timed-out", "first-read", "second-read", "unsound",
}}

func (t EventType) String() string { return eventTypes.Name(t) }

// MarshalText implements [encoding.TextMarshaler].
func (t EventType) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *EventType) UnmarshalText(text []byte) error { return eventTypes.Parse(t, text) }

// An Outcome is the response that the caller of an operation received.
type Outcome uint8

// The outcomes.
const (
	Unknown   Outcome = iota // indeterminate: a timeout, a closed connection or an ambiguous error
	Succeeded                // reported as committed
	Failed                   // reported as not committed
	Accepted                 // the broker stored it as input: it must eventually commit, unless Operation.Rollback is set
)

var outcomes = enum.Enum[Outcome]{What: "outcome", Names: []string{"unknown", "succeeded", "failed", "accepted"}}

func (o Outcome) String() string { return outcomes.Name(o) }

// MarshalText implements [encoding.TextMarshaler].
func (o Outcome) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *Outcome) UnmarshalText(text []byte) error { return outcomes.Parse(o, text) }

// The stages of the recovery phase.
const (
	StageWait = iota + 1
	StageProbe
	StageRestart
	StageRead
)

// Topic returns the topic of one of the operation's messages.
func (o *Operation) Topic(message int) string {
	if message < len(o.Topics) {
		return o.Topics[message]
	}
	return ""
}

// AddEvent appends an event to a history whose run has ended, with the time of the last event.
func (h *History) AddEvent(e Event) {
	if len(h.Events) > 0 {
		e.At = h.Events[len(h.Events)-1].At
	}
	h.Events = append(h.Events, e)
}

// RemarkRetained is the N of a Remark which says that an operation's undelivered message is still in a table.
const RemarkRetained = 1

// HasProcess reports whether events of this type set Process.
func (t EventType) HasProcess() bool { return t <= Exited }

// A Placement says which Kafka partition or RocketMQ queue held a delivered record. Records of a topic that has only
// ever had one partition have no placement, and are on partition 0.
type Placement struct {
	Event     int `json:"event"` // the index in History.Events of the record's Delivered or Corrupted event
	Partition int `json:"partition"`
	// PartitionCounts lists the topic's partition counts that the producer may have used: more than one after a
	// change, since clients cache the count.
	PartitionCounts []int `json:"partition_counts"`
	// RecordKey numbers the history's distinct record keys from 1; 0 is no key. It does not affect the verdict.
	RecordKey int `json:"record_key,omitempty"`
}
