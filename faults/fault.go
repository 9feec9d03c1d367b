package faults

import (
	"fmt"
	"strings"
	"time"

	"github.com/commitgap/commitgap/internal/base/enum"
)

// A Kind is a type of fault.
type Kind uint8

// The fault kinds. The zero Kind means no fault.
const (
	Kill       Kind = iota + 1 // SIGKILL the process, discard its held requests, and restart it
	Pause                      // SIGSTOP the process and hold the step, then resume both
	Drop                       // close the connection: Before loses the request; After leaves the outcome unknown
	Hold                       // delay the step, and so its connection, while everything else continues
	Partition                  // block the link between the process and a server; buffered bytes arrive when it ends
	Slow                       // add latency to that link
	KillServer                 // SIGKILL a server and restart it with the same data directory
)

// Kinds returns every fault kind.
func Kinds() []Kind { return []Kind{Kill, Pause, Drop, Hold, Partition, Slow, KillServer} }

var kinds = enum.Enum[Kind]{What: "fault", Names: []string{
	"", "kill", "pause", "drop", "hold", "partition", "slow", "kill-server",
}}

func (k Kind) String() string { return kinds.Name(k) }

// MarshalText implements [encoding.TextMarshaler].
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *Kind) UnmarshalText(text []byte) error { return kinds.Parse(k, text) }

// A Direction selects which direction of a link a partition blocks.
type Direction uint8

// The directions.
const (
	Both     Direction = iota
	Requests           // from the process to the server
	Replies            // from the server to the process
)

var directions = enum.Enum[Direction]{What: "direction", Names: []string{"both", "requests", "replies"}}

func (d Direction) String() string { return directions.Name(d) }

// MarshalText implements [encoding.TextMarshaler].
func (d Direction) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Direction) UnmarshalText(text []byte) error { return directions.Parse(d, text) }

// A Site is an injection point: the Nth Step of Process after Operation is invoked.
type Site struct {
	// Process is a role ("relay"), which matches any of its instances, or one instance ("relay-2"). Empty means the
	// instance that handles the operation.
	Process   string
	Operation int // one-based
	Phase     Phase
	Step      Step // zero for a timed fault
	Nth       int  // one-based
}

func (s Site) String() string {
	text := fmt.Sprintf("%s %s", s.Phase, s.Step)
	if s.Nth > 1 {
		text += fmt.Sprintf(" #%d", s.Nth)
	}
	if s.Process != "" {
		text += " of " + s.Process
	}
	return fmt.Sprintf("%s, operation %d", text, s.Operation)
}

// A Fault is one failure to inject, with its injection point and options.
type Fault struct {
	Do Kind
	Site
	At        time.Duration // if Step is zero: inject this long after the operation is invoked
	Wait      time.Duration // kill: hold the step this long before the kill
	Until     int           // hold: until this operation has replied or is blocked, and then for For
	For       time.Duration // duration; for a drop, how long retries are dropped too
	To        Server        // partition, slow, kill-server
	Direction Direction     // partition
	Delay     time.Duration // slow: latency added in each direction
}

// Length returns Wait + For, the part of the fault's duration that is known in advance.
func (f Fault) Length() time.Duration { return f.Wait + f.For }

func (f Fault) String() string {
	var text strings.Builder
	text.WriteString(f.Do.String())
	appendIf := func(condition bool, format string, value any) {
		if condition {
			fmt.Fprintf(&text, format, value)
		}
	}
	appendIf(f.To != 0, " (%s)", f.To)
	appendIf(f.Step != 0, " %s", f.Site)
	appendIf(f.Step == 0 && f.Process != "", " %s", f.Process)
	appendIf(f.Step == 0, " %s", fmt.Sprintf("%s into operation %d", f.At, f.Operation))
	appendIf(f.Wait > 0, ", after a wait of %s", f.Wait)
	appendIf(f.Until > 0, ", until operation %d", f.Until)
	appendIf(f.Direction != Both, ", %s only", f.Direction)
	appendIf(f.Delay > 0, ", by %s", f.Delay)
	appendIf(f.For > 0, ", for %s", f.For)
	return text.String()
}

// A Link is the state of the network path between one process and one server. The zero Link is healthy.
type Link struct {
	BlockRequests, BlockReplies bool // data and connection closes are buffered until the link is unblocked
	Delay                       time.Duration
}
