package sim

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// A world implements [driver.Environment]. It reuses its coroutines and memory across runs.
type world struct {
	strategy *strategies.Strategy
	ctx      context.Context
	driver   *driver.Driver
	history  *models.History
	costs    models.Costs
	finished bool
	err      error

	now      time.Duration
	events   eventQueue
	schedule schedule

	current    *task
	tasks      []*task
	idle       []*task
	unkillable []*task
	held       []heldStep
	waitCount  uint32
	progress   *atomic.Uint64
	guard      *goroutineGuard

	hosts    []host // indexed by process
	servers  [faults.Broker + 1]server
	db       postgres
	kafka    kafka
	rocketMQ rocketMQ
	observer observer

	processes   arena[process]
	operations  arena[operation]
	messages    arena[strategies.Message]
	connections arena[connection]
	calls       arena[call]
}

type server struct {
	down       bool
	generation int // incremented by a crash, which invalidates every connection
}

func newWorld(s *strategies.Strategy) *world {
	w := &world{strategy: s}
	w.db.init(w)
	w.kafka.w, w.rocketMQ.w, w.observer.w = w, w, w
	return w
}

func (w *world) Run(ctx context.Context, d *driver.Driver) error {
	w.reset(ctx, d)
	w.progress.Add(1)
	d.OnStarting()
	for i := range w.hosts {
		w.Start(i)
	}
	w.runUntil(nil)
	if w.err == nil && d.Err() == nil {
		w.observer.runFinalReads()
	}
	w.endTasks()
	w.history.Costs = w.costs
	return w.err
}

func (w *world) reset(ctx context.Context, d *driver.Driver) {
	w.ctx, w.driver, w.history, w.costs = ctx, d, d.History(), models.Costs{}
	w.finished, w.err, w.now, w.held, w.servers = false, nil, 0, w.held[:0], [len(w.servers)]server{}
	w.events.reset()
	w.schedule.reset(w.history.Seed)
	w.processes.reset()
	w.operations.reset()
	w.messages.reset()
	w.connections.reset()
	w.calls.reset()
	w.initHosts()
	w.db.reset()
	w.kafka.reset()
	w.rocketMQ.reset()
	w.observer.reset()
}

func (w *world) Close() {
	for _, t := range w.tasks {
		t.stop()
	}
}

func (w *world) fail(err error) {
	w.finished = true
	if w.err == nil {
		w.err = err
	}
}

// reportProgress increments the watchdog's progress counter, and fails the run if its context is canceled.
func (w *world) reportProgress() {
	w.waitCount++
	if w.waitCount%64 == 0 {
		w.progress.Add(1)
		if err := w.ctx.Err(); err != nil {
			w.fail(err)
		}
	}
}

func (w *world) scheduleEvent(delay time.Duration, kind eventKind, arg uint64) {
	w.events.push(w.now, delay, kind, arg)
}

func (w *world) handleEvent(e event) {
	w.reportProgress()
	switch e.kind {
	case fireDriverTimer:
		w.driver.OnTimer(driver.TimerID(e.arg))
	case deliverRecord:
		w.observer.readDueRecords()
	case acceptInput:
		w.kafka.acceptInput(int(e.arg>>8), int(uint8(e.arg)))
	case syncObserver:
		w.observer.syncWithServers()
	case finishRestart:
		w.finishRestart(faults.Server(e.arg))
	case expireTransaction:
		w.kafka.expireTransaction(int(e.arg))
	case commitHalf:
		w.rocketMQ.publishCommitted(e.arg>>32, uint32(e.arg))
	case sweepHalves:
		w.rocketMQ.sweep(int(e.arg))
	}
	w.finished = w.finished || w.driver.IsDone()
}

func (w *world) Now() time.Duration { return w.now }

func (w *world) After(delay time.Duration, timerID driver.TimerID) {
	w.scheduleEvent(delay, fireDriverTimer, uint64(timerID))
}

func (w *world) SyncObserver() { w.scheduleEvent(0, syncObserver, 0) }

func (w *world) Invoke(op, process int) {
	w.costs.RoundTrips++
	requestLatency, _ := w.schedule.drawRoundTrip()
	if host := &w.hosts[process]; w.strategy.Consumes {
		// One producer sends all inputs, so they reach the broker in order.
		w.kafka.lastInputAt = max(w.kafka.lastInputAt, w.now+requestLatency)
		w.scheduleEvent(w.kafka.lastInputAt-w.now, acceptInput, uint64(op)<<8|uint64(host.instance))
	} else {
		w.spawn(host.process, requestLatency, serveOperation, w.newOperation(op))
	}
}

func (w *world) KillServer(s faults.Server) {
	w.servers[s].down = true
	w.servers[s].generation++
	if s == faults.DB {
		w.db.crash()
	} else {
		w.rocketMQ.crash()
	}
}

func (w *world) StartServer(s faults.Server) {
	startupTime := w.schedule.drawDuration(100*time.Millisecond, 300*time.Millisecond, time.Second)
	if s == faults.Broker {
		startupTime *= 8
	}
	w.scheduleEvent(startupTime, finishRestart, uint64(s))
}

func (w *world) finishRestart(s faults.Server) {
	w.servers[s].down = false
	if s == faults.Broker {
		w.kafka.acceptPendingInputs()
		w.rocketMQ.scheduleSweep()
	}
	w.driver.OnServerUp(s)
}

// Reset does nothing, since every run starts from a clean state.
func (*world) Reset() {}

// Logs returns nil, since simulated processes have no output.
func (*world) Logs() map[string]string { return nil }
