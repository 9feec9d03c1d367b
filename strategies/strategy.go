// Package strategies defines what a strategy is: ordinary blocking Go against a few client interfaces, which runs
// unchanged in the simulator and on real servers. A strategy contains no failpoints or other test hooks.
//
// A strategy must block only in those interfaces, start concurrent work only with [Env.Go], read the time only from
// [Env.Now], and keep all state in variables that [Process.Start] creates, so that a crash discards it. In return, the
// tasks of one process are scheduled cooperatively: they switch only at blocking calls, and need no locks.
package strategies

import (
	"errors"
	"fmt"
	"time"

	"github.com/commitgap/commitgap/models"
)

// A Strategy is a way to commit a row and publish its messages.
type Strategy struct {
	Name         string
	Summary      string   // one line, for listings
	Needs        string   // operational requirements, for comparisons
	Broker       Broker   // defaults to Kafka
	Tables       []string // created empty for each run, all with the schema of [Row]
	Consumes     bool     // operations arrive through [Env.Consume], not through a [Handler]
	PostgresOnly bool     // set if the strategy reads transaction ids
	Processes    []Process
}

// A Broker is a kind of message broker.
type Broker = models.Broker

// The brokers.
const (
	Kafka    = models.Kafka
	RocketMQ = models.RocketMQ
)

// App is the name of the process that receives operations. Every strategy has one.
const App = "app"

// A Process is a program that can be killed independently.
type Process struct {
	Name      string // [App], or by convention "relay"
	Instances int    // defaults to 1; a scenario may override it
	// Start runs at startup and after each crash. The process is ready once Start returns, so loops belong in [Env.Go].
	// An error exits the process, which is then restarted. Only an app that does not consume returns a Handler.
	Start func(Env) (Handler, error)
}

// A Handler executes one operation; several may run concurrently. It returns nil if the operation committed, and an
// error that wraps [ErrAborted] if it did not. Any other error leaves the outcome unknown.
type Handler func(Op) error

// An Op is one business operation.
type Op interface {
	// ID is unique to the operation, and stays the same when an input is redelivered.
	ID() string
	// Messages returns what must be published if, and only if, the operation commits. Do not modify it.
	Messages() []Message
	// Apply makes the business write in one statement: it locks the operation's key, increments the key's version and
	// inserts a row into the business table. If the operation is planned to roll back, it then returns [ErrRejected].
	Apply(Tx) error
}

// A Message is what consumers receive.
type Message struct {
	Topic, Key, ID, Body string
	Op                   string // ID of the operation that must publish it
}

// Errors that mean that a request definitely had no effect. Any other error from a client leaves the outcome unknown.
var (
	// ErrAborted means that a database transaction did not commit and never will.
	ErrAborted = errors.New("transaction aborted")
	// ErrRejected is returned by [Op.Apply] for an operation that must roll back. It wraps [ErrAborted].
	ErrRejected = fmt.Errorf("operation rejected: %w", ErrAborted)
	// ErrDuplicate means that a row with the same ID exists. The transaction remains usable.
	ErrDuplicate = errors.New("duplicate id")
)

// Env is a process's only access to time, concurrency and servers.
type Env interface {
	// Instance returns this process's name, such as "app" or "relay-2". The name is stable across restarts.
	Instance() string
	Timers() Timers
	Now() time.Time
	Sleep(time.Duration)
	// Go starts a task in this process. It first runs when the caller next blocks.
	Go(func())
	NewSignal() Signal

	DB() DB
	// Changes opens the named replication slot, creating it if needed, and streams the rows inserted into table from
	// the slot's confirmed position. A new slot starts at the end of the log. Changes fails while another stream uses
	// the slot.
	Changes(slot, table string) (ChangeStream, error)

	// Producer returns an idempotent Kafka producer. It connects at its first send.
	Producer() Producer
	// TxProducer connects a transactional Kafka producer. That fences any earlier one with the same id, and aborts its
	// open transaction.
	TxProducer(id string) (TxProducer, error)
	// Consume reads this instance's partition of the input topic, starting at the group's committed offset.
	Consume(group string) (Consumer, error)
	// HalfProducer connects to RocketMQ as a member of group, and reconnects automatically. The broker sends the
	// check-back for an undecided message to any one connected member, which calls check in a new task.
	HalfProducer(group string, check func(Message) Decision) (HalfProducer, error)
}

// Timers come from the scenario, so that a search knows how long a fault must last to exceed them.
type Timers struct {
	Poll  time.Duration // interval after an empty poll or an error
	Send  time.Duration // the broker client's timeout for one request, including retries
	Lease time.Duration // duration of a claim on a row
}

// TimersOf returns the subset of a scenario's timers that is visible to a strategy.
func TimersOf(t models.Timers) Timers {
	return Timers{Poll: time.Duration(t.Poll), Send: time.Duration(t.Send), Lease: time.Duration(t.Lease)}
}

// A Signal lets one task wake another in the same process.
type Signal interface {
	// Notify wakes one waiting task or, if there is none, the next task to wait. Pending notifications are coalesced.
	Notify()
	// Wait reports whether a notification arrived within timeout.
	Wait(timeout time.Duration) bool
}

// Retry calls attempt until it succeeds, and sleeps for [Timers.Poll] after each failure.
func Retry(env Env, attempt func() error) {
	for attempt() != nil {
		env.Sleep(env.Timers().Poll)
	}
}
