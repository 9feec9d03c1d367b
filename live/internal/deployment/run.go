package deployment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/observer"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/models"
)

const (
	syncTimeout         = time.Minute
	serverCheckInterval = 250 * time.Millisecond
)

// ErrDirectFault is returned for a run with faults on a direct deployment.
var ErrDirectFault = errors.New("cannot inject faults: a direct deployment has no proxies")

// A run is the state of one call of [Deployment.Run].
type run struct {
	driver       *driver.Driver
	driverDone   chan struct{}
	observer     *observer.Observer
	initialStats proxy.Stats
}

// Run implements [driver.Environment]. It starts those of the history's processes that have never been started, and
// leaves all running. After an error, only Close may follow.
func (d *Deployment) Run(ctx context.Context, runDriver *driver.Driver, sources observer.Sources) error {
	if d.config.Direct && len(runDriver.History().Faults) > 0 {
		return ErrDirectFault
	}
	defer context.AfterFunc(ctx, func() { d.Fail(ctx.Err()) })()
	err := d.executeRun(runDriver, sources)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return d.AppendLogs(cmp.Or(context.Cause(d.ctx), err))
}

func (d *Deployment) executeRun(runDriver *driver.Driver, sources observer.Sources) error {
	d.clock.takeSuspended()
	database := d.config.Lease.Database
	initialLogSize, err := database.LogSize(d.ctx)
	if err != nil {
		return err
	}
	r := d.beginRun(runDriver, sources)
	defer d.endRun(r)
	if err := d.awaitDriver(r); err != nil {
		return err
	}
	err = r.observer.Finish(d.ctx)
	if err = cmp.Or(context.Cause(d.ctx), d.config.Lease.Err(), err); err != nil {
		return err
	}
	finalLogSize, err := database.LogSize(d.ctx)
	d.WithDriver(func(*driver.Driver) {
		runDriver.History().Costs.LogBytes = int(finalLogSize - initialLogSize)
		d.recordProxyStats(r)
	})
	return err
}

func (d *Deployment) beginRun(runDriver *driver.Driver, sources observer.Sources) *run {
	config := observer.Config{Sources: sources, WithDriver: d.WithDriver, ListOpenWriters: d.config.Lease.Database.ListOpenWriters}
	if !d.config.Direct {
		config.Fence = d.Fence
	}
	if d.config.IsService {
		config.Reader = resolvingReader{sources.Reader, d}
		if timerReader, ok := d.config.Lease.Broker.(adapter.TimerReader); ok {
			config.ReadTimers = timerReader.ReadTimers
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.runStartTime = d.clock.Now()
	d.run = &run{driver: runDriver, driverDone: make(chan struct{}, 1), observer: observer.Start(d.ctx, config), initialStats: d.sumProxyStats()}
	d.callDriver(0, func(*driver.Driver) {
		isStarting := false
		for i := range runDriver.History().Processes {
			if d.processes[i].current == nil {
				d.Start(i)
				isStarting = true
			} else {
				runDriver.OnReady(i)
			}
		}
		if isStarting {
			runDriver.OnStarting()
		}
	})
	return d.run
}

func (d *Deployment) endRun(r *run) {
	r.observer.Stop()
	d.withLock(func() {
		r.driver.OnSuspended(d.clock.takeSuspended())
		d.run = nil
	})
}

func (d *Deployment) awaitDriver(r *run) (err error) {
	for ticks := time.Tick(serverCheckInterval); err == nil; {
		select {
		case <-r.driverDone:
			d.withLock(func() { err = r.driver.Err() })
			return err
		case <-d.ctx.Done():
			return context.Cause(d.ctx)
		case <-ticks:
			err = d.config.Lease.Err()
		}
	}
	return err
}

// Answer reports an operation's outcome. Call it inside WithDriver.
func (d *Deployment) Answer(op int, outcome models.Outcome, note string) {
	if d.config.Direct { // no proxy has woken the observer
		d.run.observer.ExpectCommit()
		d.run.observer.Reader.Wake()
	}
	d.run.driver.OnAnswered(op, outcome, note)
}

// Now implements [driver.Environment].
func (d *Deployment) Now() time.Duration { return d.clock.Now() - d.runStartTime }

// After implements [driver.Environment].
func (d *Deployment) After(delay time.Duration, id driver.TimerID) {
	r := d.run
	d.clock.afterFunc(d.ctx, delay, func() {
		d.WithDriver(func(runDriver *driver.Driver) {
			if d.run == r {
				runDriver.OnTimer(id)
			}
		})
	})
}

// KillsServer reports whether a fault of h kills server, whose lease then needs [adapter.Config.WillCrash].
func KillsServer(h *models.History, server faults.Server) bool {
	return slices.ContainsFunc(h.Faults, func(f faults.Fault) bool { return f.Do == faults.KillServer && f.To == server })
}

// KillServer implements [driver.Environment]. It holds the driver's mutex until the server has exited, so no step can reach it.
func (d *Deployment) KillServer(server faults.Server) {
	d.crashCount++
	d.servers[server] = serverDown
	if err := d.config.Lease.Crash(server); err != nil {
		d.Fail(err)
	}
}

// StartServer implements [driver.Environment]. No process reaches the server before the driver knows that it is up.
func (d *Deployment) StartServer(server faults.Server) {
	d.setServerState(server, serverRestarting)
	d.Go(func(ctx context.Context) error {
		remark, err := d.config.Lease.Restart(ctx, server)
		if err != nil {
			return err
		}
		d.WithDriver(func(runDriver *driver.Driver) {
			d.setServerState(server, serverUp)
			if remark != "" {
				runDriver.OnObserved(models.Event{Type: models.Remark, Note: remark})
			}
			runDriver.OnServerUp(server)
		})
		return nil
	})
}

// SyncObserver implements [driver.Environment].
func (d *Deployment) SyncObserver() {
	r, crashCount := d.run, d.crashCount
	areServersUp := d.servers[faults.DB] == serverUp && d.servers[faults.Broker] == serverUp
	d.Go(func(ctx context.Context) error {
		ctx, cancel := d.clock.WithTimeout(ctx, syncTimeout)
		defer cancel()
		hasPending, err := r.observer.Sync(ctx)
		d.WithDriver(func(runDriver *driver.Driver) {
			switch {
			case d.run != r:
			case err == nil:
				runDriver.OnObserverSynced(hasPending)
			case areServersUp && d.crashCount == crashCount:
				d.Fail(fmt.Errorf("the observer could not catch up within %s: %w", syncTimeout, err))
			default: // a late fault has killed a server
				d.SyncObserver()
			}
		})
		return nil
	})
}
