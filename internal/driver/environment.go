// Package driver holds the state machine of one run: the workload, fault injection and the recovery phase. It has no
// clock and no goroutine, so the simulator and real servers share it.
package driver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

// A Subject describes the strategy or service under test.
type Subject struct {
	Name      string
	Broker    models.Broker
	Roles     []Role
	Requests  []Request // a strategy has one
	IsService bool      // its timers are unknown, and each run takes seconds
}

// A Role is a kind of process that can be faulted.
type Role struct {
	Name      string
	Instances int
}

// A Request is a kind of operation that a subject takes.
type Request struct {
	Name       string   // empty for a strategy, whose messages and rollbacks the workload decides
	Role       string   // that handles it
	Topics     []string // of the messages that it must publish
	RollsBack  bool     // it never commits
	IsConsumed bool     // it travels through the broker, so it can be sent while its process is down
}

// An EnvironmentFactory provides the environments for one subject. It is safe for concurrent use.
type EnvironmentFactory interface {
	Subject() Subject
	World() models.World
	// Acquire returns an environment for one worker, until its Close. It starts nothing.
	Acquire() Environment
}

// An Environment executes runs, one at a time: the simulator, or real servers.
//
// It makes one call to the [Driver] at a time. During that call the driver may call Now and the methods after it, which
// return at once and never call the driver; their results are reported later. A process is an index into the history's
// Processes, and operations count from 1.
type Environment interface {
	// Run starts the history's processes, and reports to the driver until [Driver.IsDone]. It then makes the final reads,
	// and fills in the history's Costs. An error means that the environment or the subject failed.
	Run(ctx context.Context, d *Driver) error
	// Reset gives the next run a clean state, in an environment that otherwise keeps its processes from run to run.
	Reset()
	// Logs returns the end of each process's output in the last run, by process name.
	Logs() map[string]string
	Close()

	// Now is the time since Run began.
	Now() time.Duration
	// After calls [Driver.OnTimer] after a delay.
	After(time.Duration, TimerID)

	// Invoke sends an operation to a process, or to its input partition. [Driver.OnAnswered] follows, unless the process dies.
	Invoke(op, process int)
	// Release forwards a held step. It does nothing if the step has been discarded.
	Release(HoldID)

	// Kill ends a process at once, even a paused or starting one. Its held steps are discarded, and nothing more
	// is reported of it until Start.
	Kill(process int)
	// Start starts a process that is not running. [Driver.OnReady] or [Driver.OnExited] follows.
	Start(process int)
	SetPaused(process int, paused bool)
	// SetLink changes a link, which outlives its process's crashes.
	SetLink(process int, to faults.Server, link faults.Link)
	// KillServer crashes a server: no step that passes after this call reaches the old one.
	KillServer(faults.Server)
	// StartServer restarts a crashed server on its data. [Driver.OnServerUp] follows.
	StartServer(faults.Server)

	// SyncObserver makes the observer report all that both servers hold now. [Driver.OnObserverSynced] follows. Calls do
	// not overlap, and both servers are up.
	SyncObserver()
}

// A TimerID identifies a timer. It is opaque to the environment.
type TimerID uint64

// A HoldID identifies a held step.
type HoldID int32

// A StepAction is what the proxy must do with a step. The zero value forwards it.
type StepAction struct {
	CloseConnection bool   // close the connection at both ends, forwarding nothing more
	Hold            HoldID // if not zero: block the connection until Environment.Release, then forward the step even if its sender has disconnected
}

// FindRequest returns the index of the request with that name, or -1.
func (s *Subject) FindRequest(name string) int {
	return slices.IndexFunc(s.Requests, func(r Request) bool { return r.Name == name })
}

// FirstCommittingRequest returns the first request that is not meant to roll back.
func (s *Subject) FirstCommittingRequest() Request {
	return s.Requests[slices.IndexFunc(s.Requests, func(r Request) bool { return !r.RollsBack })]
}

// RequestNames lists the names of the requests.
func (s *Subject) RequestNames() (names []string) {
	for _, r := range s.Requests {
		names = append(names, r.Name)
	}
	return names
}

// A ConcurrencyLimiter is an [EnvironmentFactory] that can execute only so many runs at once.
type ConcurrencyLimiter interface {
	// MaxConcurrency may decrease as the factory learns of its subject. Further runs wait for their turn.
	MaxConcurrency() int
}

// ErrRepeatRun is returned by an [Environment] that has removed the cause of a failed run, which is then worth repeating.
var ErrRepeatRun = errors.New("the run must be repeated")
