package deployment

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/process"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

// A supervisedProcess is one of the deployment's processes, across its restarts.
type supervisedProcess struct {
	index     int
	name      string
	routes    [faults.Broker + 1]route
	isStarted atomic.Bool // at least once

	// These are guarded by the driver's mutex.
	current  *Incarnation
	isKilled bool // from a kill until the next launch: a step that arrives is the dead process's
	isPaused bool
	logs     []*process.Log // of its latest incarnations
}

// An Incarnation is one start of a process.
type Incarnation struct {
	Process int // an index into ProcessNames
	Endpoints
	// Context ends when the process exits or is killed, even during its launch.
	Context context.Context
	// ListenAddress, if Launch sets it, must refuse connections after a kill.
	ListenAddress string

	deployment *Deployment
	cancel     context.CancelFunc
	exitDelays sync.WaitGroup
	ready      chan struct{}
	exited     chan struct{}

	// These are guarded by the driver's mutex.
	running   process.Process // nil until launched
	isReady   bool
	wasKilled bool                // by a fault
	sockets   proxy.ClientSockets // of the connections that the kill has closed
}

// ErrUnexpectedExit says that a process exited while no driver supervised it: between runs, or as a helper.
var ErrUnexpectedExit = errors.New("exited by itself, with no fault active")

// WithDriver is [Deployment.WithDriver], unless the process has been killed or reported dead.
func (i *Incarnation) WithDriver(f func(*driver.Driver)) {
	i.withLock(func() { i.deployment.callDriver(i.Process, f) })
}

func (i *Incarnation) withLock(f func()) {
	i.deployment.withLock(func() {
		if i.Context.Err() == nil {
			f()
		}
	})
}

// Ready reports that the process has started. Call it once.
func (i *Incarnation) Ready() {
	i.withLock(func() {
		i.isReady = true
		close(i.ready)
		i.deployment.callDriver(i.Process, func(d *driver.Driver) { d.OnReady(i.Process) })
	})
}

// DelayExit runs task on a goroutine, and keeps the process's exit unreported until it returns. Call it from Launch.
func (i *Incarnation) DelayExit(task func()) { i.exitDelays.Go(task) }

// StartBeforeRun starts a process outside a run, and returns a channel that is closed once it is ready.
func (d *Deployment) StartBeforeRun(index int) <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.Start(index)
	return d.processes[index].current.ready
}

// Start implements [driver.Environment].
func (d *Deployment) Start(index int) {
	p := d.processes[index]
	previous := p.current
	next := &Incarnation{Process: index, Endpoints: d.Endpoints(index), deployment: d, ready: make(chan struct{}), exited: make(chan struct{})}
	next.Context, next.cancel = context.WithCancel(d.ctx)
	p.current = next
	p.isPaused = false
	p.isStarted.Store(true)
	d.Go(func(context.Context) error {
		defer close(next.exited)
		if previous != nil {
			<-previous.exited // it may hold a port, and none of its requests must count as its successor's
		}
		return d.supervise(p, next)
	})
}

// supervise launches a process, and returns once it has exited.
func (d *Deployment) supervise(p *supervisedProcess, incarnation *Incarnation) error {
	defer incarnation.cancel()
	incarnation.withLock(func() {
		if p.isKilled {
			d.closeConnections(p)
			p.isKilled = false
		}
	})
	if incarnation.Context.Err() != nil {
		return nil
	}
	running, err := d.config.Launch(incarnation)
	if err != nil {
		if incarnation.Context.Err() != nil {
			return nil
		}
		return fmt.Errorf("starting %s: %w", p.name, err)
	}
	d.mu.Lock()
	incarnation.running = running
	p.addLog(running.Log())
	if p.current == incarnation && p.isPaused {
		d.SetPaused(p.index, true)
	}
	d.mu.Unlock()

	select {
	case <-running.Done():
	case <-incarnation.Context.Done():
		running.Kill()
		<-running.Done()
	}
	incarnation.exitDelays.Wait()
	d.expireClientState(p) // before a restart, so that it cannot abort a transaction of the successor
	incarnation.withLock(func() {
		incarnation.cancel()
		description := describeExit(running)
		if !d.callDriver(p.index, func(runDriver *driver.Driver) { runDriver.OnExited(p.index, description) }) {
			d.Fail(fmt.Errorf("%s %w: %s", p.name, ErrUnexpectedExit, description))
		}
	})
	d.checkKill(p, incarnation, running.Err())
	return nil
}

// describeExit returns a process's exit status, and its panic message or else its last log line.
func describeExit(p process.Process) string {
	status, detail := "exit status 0", p.Log().Tail(1)
	if err := p.Err(); err != nil {
		status = err.Error()
	}
	for line := range strings.Lines(p.Log().String()) {
		if strings.HasPrefix(line, "panic: ") {
			detail = strings.TrimSpace(line)
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("%s: %.300s", status, detail), ": ")
}

// Kill implements [driver.Environment].
func (d *Deployment) Kill(index int) {
	p := d.processes[index]
	incarnation := p.current
	isAlive := incarnation.Context.Err() == nil
	incarnation.wasKilled = incarnation.wasKilled || isAlive
	p.isKilled = true
	if isAlive && incarnation.running != nil {
		incarnation.running.Kill()
		incarnation.keepSockets(p)
	}
	d.closeConnections(p)
	incarnation.cancel()
}

// SetPaused implements [driver.Environment].
func (d *Deployment) SetPaused(index int, isPaused bool) {
	p := d.processes[index]
	p.isPaused = isPaused
	if p.current.running == nil {
		return
	}
	sendSignal := p.current.running.Resume
	if isPaused {
		sendSignal = p.current.running.Pause
	}
	if err := sendSignal(); err != nil {
		d.Fail(fmt.Errorf("pausing or resuming %s: %w", p.name, err))
	}
}
