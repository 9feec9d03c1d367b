package models

import (
	"cmp"
	"time"

	"github.com/commitgap/commitgap/faults"
)

// Timers are the timeouts of a subject and its servers. A zero field means the default.
type Timers struct {
	Poll        faults.Duration `json:"poll,omitempty"`        // a relay's delay after an empty poll or an error
	Send        faults.Duration `json:"send,omitempty"`        // the broker client's request timeout
	Lease       faults.Duration `json:"lease,omitempty"`       // the duration of a claim on a row
	Transaction faults.Duration `json:"transaction,omitempty"` // Kafka's transaction timeout
	Check       faults.Duration `json:"check,omitempty"`       // the interval of RocketMQ's transaction check
	Checks      int             `json:"checks,omitempty"`      // check-backs before RocketMQ parks a message
	Deadline    faults.Duration `json:"deadline,omitempty"`    // the recovery timeout
}

const (
	millisecond = faults.Duration(time.Millisecond)
	second      = faults.Duration(time.Second)
)

// SweepStall is how long RocketMQ's transaction check sleeps when it finds decisions ahead of a pending half message.
// It is not configurable.
const SweepStall = time.Second

// StockTimers returns the vendor default timeouts of the servers and their Java clients. Poll and Lease have no vendor
// default, so they get typical values.
func StockTimers() Timers {
	return Timers{Poll: 500 * millisecond, Send: 120 * second, Lease: 30 * second, Transaction: 60 * second, Check: 30 * second, Checks: 15}
}

// Resolved replaces zero fields with defaults. The default Deadline exceeds every timer that a correct recovery on
// broker depends on.
func (t Timers) Resolved(broker Broker) Timers {
	t.Poll = cmp.Or(t.Poll, 50*millisecond)
	t.Send = cmp.Or(t.Send, second)
	t.Lease = cmp.Or(t.Lease, second)
	t.Transaction = cmp.Or(t.Transaction, 1500*millisecond)
	t.Check = cmp.Or(t.Check, 200*millisecond)
	t.Checks = cmp.Or(t.Checks, 15)
	recovery := max(t.Send, t.Lease, t.Transaction+faults.Duration(t.TransactionSweep()))
	if broker.HasCheckBacks() {
		// A message may be younger than CheckAge at one check, and both that check and the next may sleep for
		// SweepStall.
		recovery = max(t.Send, t.Lease, faults.Duration(t.CheckAge()+2*SweepStall)+t.Check)
	}
	t.Deadline = cmp.Or(t.Deadline, recovery+recovery/10+3*t.Poll+400*millisecond)
	return t
}

// TransactionSweep is the interval of Kafka's scan for timed-out transactions: 10 s with the vendor defaults.
func (t Timers) TransactionSweep() time.Duration { return time.Duration(t.Transaction / 6) }

// CheckAge is the minimum age of a half message at its first check-back: RocketMQ's transactionTimeOut, 6 s with the
// vendor defaults.
func (t Timers) CheckAge() time.Duration { return time.Duration(min(t.Check, 6*second)) }

// CheckBudget is the minimum time in which RocketMQ exhausts a message's check-backs and parks it.
func (t Timers) CheckBudget() time.Duration {
	return t.CheckAge() + time.Duration(t.Checks-1)*time.Duration(t.Check)
}
