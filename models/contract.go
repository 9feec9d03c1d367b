// Package models defines the data types of a run and its results: histories, contracts, anomalies, cases and
// comparisons. Its subpackages check, explain, store and merge them.
package models

import (
	"encoding/json"
	"strings"

	"github.com/commitgap/commitgap/internal/base/enum"
)

// A Kind is a kind of anomaly.
type Kind uint8

// The anomalies.
const (
	Lost         Kind = iota // committed; none of its messages was delivered, but a later probe was
	Torn                     // as Lost, but some were delivered
	Stalled                  // undelivered for the whole recovery timeout; then delivered late, or never and no later probe either
	Phantom                  // a delivered record that matches no committed operation
	Early                    // delivered before its commit
	Corrupt                  // delivered with content that differs from the committed content
	FalseAck                 // success was reported and there is no row, or failure was reported and there is a row
	AppliedTwice             // two effect rows for one operation
	Duplicate                // more records of one message than effect rows
	Reordered                // a key's messages were first delivered out of commit order
	kindCount
)

var kinds = enum.Enum[Kind]{What: "anomaly", Names: []string{
	"lost", "torn", "stalled", "phantom", "early", "corrupt", "false-ack", "applied-twice", "duplicate", "reordered",
}}

func (k Kind) String() string { return kinds.Name(k) }

// MarshalText implements [encoding.TextMarshaler].
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (k *Kind) UnmarshalText(text []byte) error { return kinds.Parse(k, text) }

// Kinds is a set of anomaly kinds. Its JSON encoding is a list.
type Kinds uint16

// AllKinds holds every kind.
const AllKinds Kinds = 1<<kindCount - 1

// KindsOf returns the set of the given kinds.
func KindsOf(list ...Kind) Kinds {
	var set Kinds
	for _, k := range list {
		set |= 1 << k
	}
	return set
}

// Has reports whether k is in the set.
func (s Kinds) Has(k Kind) bool { return s&(1<<k) != 0 }

// List returns the kinds in the set, in order of decreasing severity.
func (s Kinds) List() []Kind {
	list := []Kind{}
	for k := range kindCount {
		if s.Has(k) {
			list = append(list, k)
		}
	}
	return list
}

func (s Kinds) String() string {
	var names []string
	for _, k := range s.List() {
		names = append(names, k.String())
	}
	return strings.Join(names, ", ")
}

// MarshalJSON writes a list of names.
func (s Kinds) MarshalJSON() ([]byte, error) { return json.Marshal(s.List()) }

// UnmarshalJSON reads a list of names.
func (s *Kinds) UnmarshalJSON(data []byte) error {
	var list []Kind
	err := json.Unmarshal(data, &list)
	*s = KindsOf(list...)
	return err
}

// Delivery says whether a contract allows duplicates.
type Delivery uint8

// The delivery guarantees.
const (
	AtLeastOnce Delivery = iota
	ExactlyOnce
)

var deliveries = enum.Enum[Delivery]{What: "delivery", Names: []string{"at-least-once", "exactly-once"}}

func (d Delivery) String() string { return deliveries.Name(d) }

// MarshalText implements [encoding.TextMarshaler].
func (d Delivery) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Delivery) UnmarshalText(text []byte) error { return deliveries.Parse(d, text) }

// Order says whether a contract allows a key's messages to be reordered.
type Order uint8

// The ordering guarantees.
const (
	Unordered Order = iota
	PerKey
)

var orders = enum.Enum[Order]{What: "order", Names: []string{"none", "per-key"}}

func (o Order) String() string { return orders.Name(o) }

// MarshalText implements [encoding.TextMarshaler].
func (o Order) MarshalText() ([]byte, error) { return []byte(o.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (o *Order) UnmarshalText(text []byte) error { return orders.Parse(o, text) }

// A Contract is the set of guarantees that a subject must provide. It decides only the verdict; every kind of anomaly
// is always counted.
type Contract struct {
	Delivery Delivery `json:"delivery"`
	Order    Order    `json:"order"`
}

// Forbids returns the kinds that violate the contract.
func (c Contract) Forbids() Kinds {
	set := AllKinds
	if c.Delivery == AtLeastOnce {
		set &^= KindsOf(Duplicate)
	}
	if c.Order == Unordered {
		set &^= KindsOf(Reordered)
	}
	return set
}

// A Verdict is the outcome of checking a run, a case or a result.
type Verdict string

// The verdicts.
const (
	Pass         Verdict = "pass"
	Fail         Verdict = "fail"
	Inconclusive Verdict = "inconclusive"
)
