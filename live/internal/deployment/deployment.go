// Package deployment runs a subject's processes on one lease of servers, with a proxy and a link between each process
// and each server, and carries out a driver's faults. It does not know what the processes are. A service's deployment
// lasts for many runs, and a Go strategy's for one.
package deployment

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/link"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/pool"
	"github.com/commitgap/commitgap/live/internal/process"
)

// A Config describes a deployment.
type Config struct {
	Lease *pool.Lease
	// ProcessNames begins with the processes of each run's history. The rest are helpers, which no driver knows.
	ProcessNames []string
	// Launch starts a process, without the driver's mutex. It must arrange for a call of [Incarnation.Ready].
	Launch func(*Incarnation) (process.Process, error)
	// Direct omits proxies and links, and so all steps and faults.
	Direct bool
	// IsService says that the clients' timeouts are not the history's timers. The deployment then expires a dead client's
	// broker state at once, and waits for or resolves what is pending at the end of a run.
	IsService bool
	// OnStep, if set, is called for each step with the driver's mutex held. An ignored step cannot be faulted.
	OnStep func(Step) (isIgnored bool)
}

// A Deployment has the methods of [driver.Environment] that do not depend on the subject. The caller of those holds the
// driver's mutex. Between runs there is no driver, and every step is forwarded.
type Deployment struct {
	config    Config
	ctx       context.Context
	cancel    context.CancelCauseFunc
	tasks     sync.WaitGroup
	clock     *Clock
	network   *link.Network // nil if direct
	processes []*supervisedProcess
	inputs    *Queue[input]

	mu           sync.Mutex // the driver's mutex, which guards the fields below
	isClosed     bool
	run          *run          // nil between runs
	runStartTime time.Duration // on the clock
	holds        map[driver.HoldID]heldStep
	servers      [faults.Broker + 1]serverState
	crashCount   int
	lastStepTime time.Time
}

type serverState uint8

const (
	serverUp serverState = iota
	serverDown
	serverRestarting
)

// New starts the proxies, and no process. The caller releases the lease after Close.
func New(config Config) (_ *Deployment, err error) {
	d := &Deployment{config: config, holds: map[driver.HoldID]heldStep{}, inputs: NewQueue[input]()}
	d.ctx, d.cancel = context.WithCancelCause(context.Background())
	d.clock = startClock(d.ctx)
	for i, name := range config.ProcessNames {
		d.processes = append(d.processes, &supervisedProcess{index: i, name: name})
	}
	if !config.Direct {
		if err := d.startProxies(); err != nil {
			d.Close()
			return nil, err
		}
	}
	d.Go(d.publishInputs)
	return d, nil
}

// Close kills the processes and stops the proxies.
func (d *Deployment) Close() {
	d.withLock(func() { d.isClosed = true })
	d.cancel(nil)
	d.tasks.Wait()
	d.closeProxies()
}

// Prepare does work between runs. The work's context ends early if the deployment fails, as when a process exits.
func (d *Deployment) Prepare(ctx context.Context, work func(context.Context) error) error {
	defer context.AfterFunc(ctx, func() { d.Fail(ctx.Err()) })()
	err := work(d.ctx)
	return cmp.Or(ctx.Err(), context.Cause(d.ctx), d.config.Lease.Err(), err)
}

// IsHealthy reports whether a run can begin: the deployment has not failed, and every started process is ready.
func (d *Deployment) IsHealthy() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.processes {
		if p.current != nil && (!p.current.isReady || p.current.Context.Err() != nil) {
			return false
		}
	}
	return d.ctx.Err() == nil
}

// Fail ends the deployment with an error. Only Close may follow.
func (d *Deployment) Fail(err error) { d.cancel(err) }

// Go starts a task, from another task or with the driver's mutex held. Close ends the task's context and waits for it.
// An error fails the deployment.
func (d *Deployment) Go(task func(context.Context) error) {
	d.tasks.Go(func() {
		if err := task(d.ctx); err != nil {
			d.Fail(err)
		}
	})
}

// Clock returns the clock of the deployment's timeouts.
func (d *Deployment) Clock() *Clock { return d.clock }

// WithDriver runs f with the driver's mutex held, if a run is in progress.
func (d *Deployment) WithDriver(f func(*driver.Driver)) {
	d.withLock(func() { d.callDriver(0, f) })
}

// withLock runs f with the driver's mutex held, unless the deployment is closed.
func (d *Deployment) withLock(f func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.isClosed {
		f()
	}
}

// callDriver runs f, and reports whether it did: a run must be in progress, and the process must not be a helper.
func (d *Deployment) callDriver(processIndex int, f func(*driver.Driver)) bool {
	r := d.run
	if r == nil || processIndex >= len(r.driver.History().Processes) {
		return false
	}
	f(r.driver)
	if r.driver.IsDone() {
		poll.Notify(r.driverDone)
	}
	return true
}
