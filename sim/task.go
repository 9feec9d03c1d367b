package sim

import (
	"fmt"
	"iter"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/commitgap/commitgap/internal/base/limits"
)

// maxUnwinds is how many times a dead task may recover from killSignal before it is ended with runtime.Goexit.
const maxUnwinds = 100

// A task is a thread of a simulated process: a pooled coroutine that runs one job after another.
//
// There is no separate scheduler. A task that blocks runs the event loop itself and resumes the next task from its own
// stack. Tasks therefore nest, and one yields only when a task lower on the stack is next. That halves the context
// switches.
type task struct {
	w      *world
	id     uint32
	waitID uint32 // incremented on each wake-up, which invalidates the other wake-ups for the same wait

	process *process // nil while the task is idle
	job     func(*task)
	arg     any

	inFlight       bool // the task represents a request in transit, which a kill or pause does not stop
	nested         bool // the task is below the running task on the stack
	unwindCount    int
	replyLatency   time.Duration // of the current round trip
	pendingCommit  int           // sequence number of the in-flight commit, for the observer's fence
	requestElapsed time.Duration // how long the next request has already been in transit
	autocommitTx   transaction   // reused for autocommit statements

	resume func() (struct{}, bool)
	stop   func()
	yield  func(struct{}) bool
}

// killSignal is the panic value that unwinds a dead process's task.
type killSignal struct{}

// A waiter identifies one wait of one task: task.id<<32 | task.waitID.
type waiter uint64

func (t *task) currentWaiter() waiter { return waiter(t.id)<<32 | waiter(t.waitID) }

func (w *world) wake(target waiter, delay time.Duration) {
	w.scheduleEvent(delay, wakeTask, uint64(target))
}

// A waitList is a condition variable. A woken task must check its condition again.
type waitList []waiter

func (l *waitList) wait(t *task) {
	*l = append(*l, t.currentWaiter())
	t.park()
}

func (l *waitList) waitUntil(t *task, deadline time.Duration) {
	t.w.wake(t.currentWaiter(), deadline-t.w.now)
	l.wait(t)
}

func (l *waitList) wakeAll(w *world) {
	for _, target := range *l {
		w.wake(target, 0)
	}
	*l = (*l)[:0]
}

// spawn starts job as a task of p after delay. Beyond limits.Tasks, it fails the run and returns nil.
func (w *world) spawn(p *process, delay time.Duration, job func(*task), arg any) *task {
	var t *task
	if n := len(w.idle); n > 0 {
		t, w.idle = w.idle[n-1], w.idle[:n-1]
	} else if len(w.tasks) < limits.Tasks {
		t = &task{w: w, id: uint32(len(w.tasks))}
		t.resume, t.stop = iter.Pull(t.loop)
		w.tasks = append(w.tasks, t)
	} else {
		w.fail(fmt.Errorf("%s has more than the limit of %d tasks at once: tasks start faster than they finish", p.name, limits.Tasks))
		return nil
	}
	t.process, t.job, t.arg, t.inFlight, t.unwindCount, t.pendingCommit, t.requestElapsed = p, job, arg, false, 0, 0, 0
	w.wake(t.currentWaiter(), delay)
	return t
}

func (t *task) loop(yield func(struct{}) bool) {
	t.yield = yield
	for {
		t.work()
		t.process, t.arg = nil, nil
		t.waitID++
		t.w.idle = append(t.w.idle, t)
		if !t.w.runUntil(t) {
			return
		}
	}
}

// work runs the task's job. The stall detector in internal/runner finds a hung task's stack by this method's name.
func (t *task) work() {
	defer func() {
		if r := recover(); r != nil && r != (killSignal{}) && !t.process.dead {
			t.w.fail(fmt.Errorf("%s panicked in %s: %v\n\n%s", t.w.strategy.Name, t.process.name, r, debug.Stack()))
		}
	}()
	t.w.current = t
	if !t.process.dead {
		if !t.inFlight {
			t.returnToProcess()
		}
		t.job(t)
	}
}

// runUntil runs the event loop until t is woken, or until the run ends if t is nil. It returns false if t must exit.
func (w *world) runUntil(t *task) bool {
	for !w.finished {
		heap := w.events.selectHeap()
		if len(*heap) == 0 {
			w.fail(fmt.Errorf("the simulation of %s has an empty event queue before the end of the run", w.strategy.Name))
			break
		}
		e := (*heap)[0]
		if e.kind != wakeTask {
			heap.pop()
			w.now = e.at
			w.handleEvent(e)
			continue
		}
		next := w.tasks[e.arg>>32]
		stale := next.waitID != uint32(e.arg)
		if !stale && next.nested {
			break
		}
		heap.pop()
		if stale {
			continue
		}
		w.now = e.at
		next.waitID++
		if next == t {
			return true
		}
		if t != nil {
			t.nested = true
		}
		next.resume()
		if t != nil {
			t.nested = false
		}
	}
	return t == nil || t.yield(struct{}{})
}

// park blocks until a wake-up for the current waitID arrives.
func (t *task) park() {
	w := t.w
	w.reportProgress()
	w.runUntil(t)
	w.current = t
	if w.finished {
		t.unwind()
	}
	if !t.inFlight {
		t.returnToProcess()
	}
}

func (t *task) sleep(duration time.Duration) {
	w := t.w
	if at := w.now + duration; w.events.isIdleUntil(at) && !w.finished {
		w.now = at
		w.reportProgress()
		return
	}
	w.wake(t.currentWaiter(), duration)
	t.park()
}

// returnToProcess ends the in-flight state. It unwinds the task if its process was killed, and blocks if it is paused.
func (t *task) returnToProcess() {
	t.inFlight = false
	if p := t.process; p.dead {
		t.unwind()
	} else if p.paused {
		p.resumeWaiters.wait(t)
	}
}

// unwind ends a dead task. Its deferred calls run, but every Env call in them panics again before it has any effect.
func (t *task) unwind() {
	t.unwindCount++
	if t.unwindCount <= maxUnwinds {
		panic(killSignal{})
	}
	// The strategy recovers in a loop. Goexit cannot be recovered, but it also exits the goroutine that resumed the
	// coroutine, so the task waits for replaceCoroutine to resume it from a disposable goroutine.
	if t.process != nil {
		t.process = nil
		t.waitID++
		t.w.unkillable = append(t.w.unkillable, t)
		t.yield(struct{}{})
	}
	runtime.Goexit()
}

// endTasks unwinds the tasks that outlive a run, and resets the pool so that the next run is independent of this one.
func (w *world) endTasks() {
	w.finished = true
	for _, t := range w.tasks {
		if t.process != nil {
			t.process.dead = true
			t.resume()
		}
	}
	for _, t := range w.unkillable {
		w.replaceCoroutine(t)
	}
	w.current, w.unkillable = nil, w.unkillable[:0]
}

func (w *world) replaceCoroutine(t *task) {
	w.current = t
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		t.stop()
	}()
	<-stopped
	replacement := &task{w: w, id: t.id}
	replacement.resume, replacement.stop = iter.Pull(replacement.loop)
	w.tasks[t.id], w.idle = replacement, append(w.idle, replacement)
}
