package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// epoch is the value of every process's clock at the start of a run.
var epoch = time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)

// A host holds the state that survives a process's crashes: its identity and its links.
type host struct {
	start    func(strategies.Env) (strategies.Handler, error)
	instance int // zero-based index among the processes of its role
	links    [faults.Broker + 1]link
	process  *process
}

// A process is one incarnation of a strategy's process, from start to kill. It implements [strategies.Env].
type process struct {
	w             *world
	host          *host
	index         int
	name          string
	handler       strategies.Handler
	dead          bool
	paused        bool
	resumeWaiters waitList
	spinCount     int
}

func (w *world) initHosts() {
	processes := w.history.Processes
	w.hosts = slices.Grow(w.hosts[:0], len(processes))[:len(processes)]
	for i, p := range processes {
		role := slices.IndexFunc(w.strategy.Processes, func(r strategies.Process) bool { return r.Name == p.Role })
		w.hosts[i] = host{start: w.strategy.Processes[role].Start}
		if i > 0 && processes[i-1].Role == p.Role {
			w.hosts[i].instance = w.hosts[i-1].instance + 1
		}
	}
}

func (w *world) Start(index int) {
	p := w.processes.allocate()
	*p = process{w: w, host: &w.hosts[index], index: index, name: w.history.Processes[index].Name}
	p.host.process = p
	w.spawn(p, w.schedule.drawProcessStartDelay(), runProcessStart, nil)
}

func runProcessStart(t *task) {
	w, p := t.w, t.process
	handler, err := p.host.start(p)
	p.enterCall()
	switch {
	case err != nil:
		w.Kill(p.index)
		w.driver.OnExited(p.index, err.Error())
	case handler == nil && w.history.Processes[p.index].Role == strategies.App && !w.strategy.Consumes:
		w.fail(fmt.Errorf("%s: the Start of %s returned no handler", w.strategy.Name, p.name))
	default:
		p.handler = handler
		w.driver.OnReady(p.index)
	}
}

func serveOperation(t *task) {
	op := t.arg.(*operation)
	err := t.process.handler(op)
	t.process.enterCall()
	switch {
	case err == nil:
		t.w.driver.OnAnswered(op.number, models.Succeeded, "")
	case errors.Is(err, strategies.ErrAborted):
		t.w.driver.OnAnswered(op.number, models.Failed, err.Error())
	default:
		t.w.driver.OnAnswered(op.number, models.Unknown, err.Error())
	}
}

func (w *world) Kill(index int) {
	p := w.hosts[index].process
	p.dead = true
	for _, t := range w.tasks {
		if t.process == p && !t.inFlight {
			w.wake(t.currentWaiter(), 0)
		}
	}
	w.releaseSteps(func(h heldStep) bool { return h.process == p })
	w.db.abortDisconnected()
}

func (w *world) SetPaused(index int, paused bool) {
	p := w.hosts[index].process
	p.paused = paused
	if !paused {
		p.resumeWaiters.wakeAll(w)
	}
}

// enterCall begins every call to Env or to one of its clients, and returns the calling task. It panics if that task is
// dead or belongs to another process.
func (p *process) enterCall() *task {
	w := p.w
	if w.guard != nil {
		w.guard.checkCaller()
	}
	t := w.current
	if t == nil || t.process != p || p.dead {
		p.rejectCall(t)
	}
	return t
}

func (p *process) rejectCall(t *task) {
	if t != nil && (t.process == nil || t.process.dead) {
		t.unwind()
	}
	panic("it used the Env of another process, or an Env from before a restart: keep state only in variables that Start creates")
}

// countSpin counts a call that did not advance virtual time, and fails the run after limits.Spins in a row.
func (p *process) countSpin(t *task) {
	p.w.reportProgress()
	p.spinCount++
	if p.spinCount > limits.Spins {
		p.w.fail(fmt.Errorf("%s spins: %s made %d calls in a row without waiting for a server or sleeping a millisecond",
			p.w.strategy.Name, p.name, limits.Spins))
		t.park()
	}
}

func (p *process) Instance() string { return p.name }

func (p *process) Timers() strategies.Timers { return strategies.TimersOf(p.w.history.Timers) }

func (p *process) Now() time.Time {
	p.countSpin(p.enterCall())
	return epoch.Add(p.w.now)
}

func (p *process) Sleep(duration time.Duration) {
	t := p.enterCall()
	duration = p.prepareWait(t, duration)
	t.sleep(duration + p.w.schedule.drawSleepJitter(duration))
}

// prepareWait updates spinCount for a wait that the strategy requested, and returns duration clamped to the clock's
// range.
func (p *process) prepareWait(t *task, duration time.Duration) time.Duration {
	if duration < time.Millisecond {
		p.countSpin(t)
	} else {
		p.spinCount = 0
	}
	return min(max(duration, time.Microsecond), 100*365*24*time.Hour)
}

func (p *process) Go(f func()) {
	caller := p.enterCall()
	p.countSpin(caller)
	if p.w.spawn(p, p.w.schedule.drawTaskStartDelay(), func(t *task) { t.arg.(func())() }, f) == nil {
		caller.park() // the run has failed, so this unwinds the caller
	}
}

func (p *process) NewSignal() strategies.Signal { return &signal{process: p} }

type signal struct {
	process  *process
	notified bool
	waiters  waitList
}

func (s *signal) Notify() {
	s.process.countSpin(s.process.enterCall())
	s.notified = true
	s.waiters.wakeAll(s.process.w)
}

func (s *signal) Wait(timeout time.Duration) bool {
	p := s.process
	t := p.enterCall()
	spinCount := p.spinCount
	startTime, deadline := p.w.now, p.w.now+p.prepareWait(t, timeout)
	for !s.notified && p.w.now < deadline {
		s.waiters.waitUntil(t, deadline)
	}
	if p.w.now == startTime {
		p.spinCount = spinCount
		p.countSpin(t)
	}
	notified := s.notified
	s.notified = false
	return notified
}
