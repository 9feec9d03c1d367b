package driver

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// A Driver executes one run at a time: it sends the workload, injects the faults, restarts processes and runs the recovery
// phase. It is a state machine that its [Environment] calls. It reuses its memory from run to run.
type Driver struct {
	env               Environment
	subject           Subject
	history           models.History
	isHistoryDetached bool // a case owns the history's memory
	timeouts          timeouts
	err               error

	scenario      *scenarios.Scenario
	suspendedTime time.Duration // real time in which commitgap itself did not run

	clients   clients
	processes processes
	injector  faultInjector
	recovery  recoveryPhase
}

// timeouts are how long the driver waits for conditions that no event reports.
type timeouts struct {
	idle      time.Duration // no step for this long: an operation's trailing steps are done
	blocked   time.Duration // no step for this long during a fault: the operation is blocked
	operation time.Duration // no progress for this long: the operation's client is freed
	start     time.Duration // a process must be ready within this time
	recovery  time.Duration
}

func newTimeouts(subject *Subject, t models.Timers) timeouts {
	deadline := time.Duration(t.Deadline)
	result := timeouts{idle: 40 * time.Millisecond, operation: deadline / 2, start: time.Minute + 2*deadline, recovery: deadline}
	result.blocked = scenarios.BlockedTimeout(t)
	if subject.IsService {
		result.idle, result.blocked, result.operation, result.start = 200*time.Millisecond, 500*time.Millisecond, deadline, 2*time.Minute
	}
	return result
}

// The low bits of a TimerID are its kind. The others are the index of its operation, fault or process.
const (
	operationTimer TimerID = iota
	arrivalTimer
	injectionTimer
	faultTimer
	holdTimer
	restartTimer
	startTimer
	recoveryTimer
	timerKindCount = 8
)

func (d *Driver) setTimer(delay time.Duration, kind TimerID, index int) {
	d.env.After(delay, TimerID(index)*timerKindCount+kind)
}

// History is the run so far. Its header is complete before Environment.Run; probes are appended to its Operations.
func (d *Driver) History() *models.History { return &d.history }

// Scenario is the run's scenario. It is valid until the run's end.
func (d *Driver) Scenario() *scenarios.Scenario { return d.scenario }

// OnSuspended reports real time that the environment's clock left out, because commitgap itself did not run.
func (d *Driver) OnSuspended(duration time.Duration) { d.suspendedTime += duration }

// IsDone reports whether the run is ready for its final reads.
func (d *Driver) IsDone() bool { return d.recovery.stage == stageFinalReads || d.err != nil }

// Err is the error that aborted the run, if any. An aborted run needs no final reads.
func (d *Driver) Err() error { return d.err }

func (d *Driver) abortRun(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

// OnTimer is the callback of Environment.After.
func (d *Driver) OnTimer(id TimerID) {
	if d.IsDone() {
		return
	}
	switch index := int(id / timerKindCount); id % timerKindCount {
	case operationTimer:
		d.onOperationTimer(index)
	case arrivalTimer:
		d.clients.hasArrivalTimer = false
	case injectionTimer:
		d.injectTimedFault(index)
	case faultTimer:
		d.continueFault(index)
	case holdTimer:
		d.releaseBlockedHold(index)
	case restartTimer:
		d.restartProcess(index)
	case startTimer:
		d.checkReadiness()
	case recoveryTimer:
		d.recovery.onTimer(d.env.Now())
	}
	d.advance()
}

// OnObserved records what the observer saw, and sets its time: a Committed, Delivered, Corrupted, Absent,
// Parked, Remark, FirstRead, SecondRead or Unsound event.
func (d *Driver) OnObserved(e models.Event) {
	d.recordEvent(e)
	if e.Op == 0 || d.IsDone() {
		return
	}
	switch e.Type {
	case models.Committed:
		d.markCommitted(int(e.Op))
	case models.Delivered, models.Corrupted:
		d.markDelivered(int(e.Op), int(e.N))
	default:
		return
	}
	d.advance()
}

// advance makes the transitions that the last event has enabled.
func (d *Driver) advance() {
	if d.processes.hasBooted && !d.IsDone() {
		d.invokeDueOperations()
		d.advanceRecovery()
	}
}

func (d *Driver) recordEvent(e models.Event) time.Duration {
	slot := d.newEvent()
	e.At = slot.At
	*slot = e
	return e.At
}

// newEvent appends an event with only its time set. Filling steps in place saves a copy on the hottest path.
func (d *Driver) newEvent() *models.Event {
	h := &d.history
	if len(h.Events) == limits.HistoryEvents {
		d.abortRun("the run's history passed the limit of %d events", limits.HistoryEvents)
	}
	if len(h.Events) == cap(h.Events) {
		d.growHistory()
	}
	h.Events = append(h.Events, models.Event{})
	e := &h.Events[len(h.Events)-1]
	e.At = d.env.Now()
	return e
}

// growHistory reserves capacity for the whole run, extrapolated from the events per operation so far. Growing a long
// history in small steps would leave several times its size as garbage.
func (d *Driver) growHistory() {
	const minSampleSize = 1 << 14
	events, c := d.history.Events, &d.clients
	extraCapacity := max(len(events)/2, 64)
	if len(events) >= minSampleSize && c.invokedCount > 0 {
		perOperation := min(len(events)/max(c.invokedCount-c.inFlightCount, 1)+4, 64) // the final reads add two
		extraCapacity = max(extraCapacity/4, perOperation*len(c.ops)-len(events))
	}
	d.history.Events = slices.Grow(events, extraCapacity)
}

// OnStep reports one phase of a step, with its protocol command name, and returns what the proxy must do with it.
func (d *Driver) OnStep(process int, phase faults.Phase, step faults.Step, wire string) StepAction {
	e := d.newEvent()
	e.Type, e.Process, e.Step, e.Note = models.StepBefore+models.EventType(phase), uint8(process), step, wire
	due := d.injector.trigger.Step(process, phase, step)
	if len(due) == 0 && d.injector.dropCount == 0 {
		d.clients.lastStepAt = e.At
		return StepAction{}
	}
	return d.decideStepAction(process, phase, step, due)
}

// resetSlice returns a zeroed slice of n elements, in the old one's memory if it fits.
func resetSlice[T any](old []T, n int) []T {
	return append(old[:0], make([]T, n)...)
}

// New returns a driver for a subject in an environment.
func New(env Environment, world models.World, subject Subject) *Driver {
	return &Driver{env: env, subject: subject, history: models.History{World: world}}
}

// Run runs a scenario that has been resolved for the subject. The history is valid until the next run.
func (d *Driver) Run(ctx context.Context, s *scenarios.Scenario) (*models.History, error) {
	d.prepare(d.history.World, s)
	err := d.env.Run(ctx, d)
	return &d.history, cmp.Or(err, d.err)
}

// SuspendedTime is the real time during the last run in which commitgap itself did not run.
func (d *Driver) SuspendedTime() time.Duration { return d.suspendedTime }

func (d *Driver) prepare(world models.World, s *scenarios.Scenario) {
	h := &d.history
	if d.isHistoryDetached {
		h.Faults, h.Operations, h.Events, d.isHistoryDetached = nil, nil, nil, false
	}
	*h = models.History{
		Format: models.Format, Scenario: s.Name, Subject: d.subject.Name, World: world, Broker: d.subject.Broker,
		Contract: s.Contract, Timers: s.Timers.Resolved(d.subject.Broker),
		Processes: h.Processes, Faults: h.Faults, Operations: h.Operations[:0], Events: h.Events[:0],
	}
	if world == models.Sim {
		h.Seed = s.Seed
	}
	d.timeouts, d.err, d.recovery = newTimeouts(&d.subject, h.Timers), nil, recoveryPhase{}
	d.scenario, d.suspendedTime = s, 0
	d.planProcesses(s.Workload.Instances)
	d.planWorkload(&s.Workload)
	d.planFaults(s.Faults)
}

// Replay runs the driver's scenario again in another environment. The simulator uses it to check determinism.
func (d *Driver) Replay(ctx context.Context, env Environment) (*models.History, error) {
	h := &d.history
	replica := &Driver{env: env, subject: d.subject}
	replica.prepare(h.World, &scenarios.Scenario{
		Name: h.Scenario, Seed: h.Seed, Workload: *d.clients.workload, Faults: h.Faults, Contract: h.Contract, Timers: h.Timers,
	})
	if err := env.Run(ctx, replica); err != nil {
		return nil, err
	}
	return &replica.history, replica.err
}

// DetachHistory returns the last run's history, and transfers its memory to the caller.
func (d *Driver) DetachHistory() *models.History {
	detached := d.history
	d.isHistoryDetached = true
	return &detached
}
