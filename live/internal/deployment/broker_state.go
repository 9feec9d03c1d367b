package deployment

import (
	"context"
	"fmt"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/models"
)

// expiryTimeout is short, because the broker may be down. Its own timeouts then do the work.
const expiryTimeout = 5 * time.Second

// expireClientState does at once what the broker's timeouts would do for a dead process.
func (d *Deployment) expireClientState(dead *supervisedProcess) {
	expirer, ok := d.config.Lease.Broker.(adapter.ClientExpirer)
	if !ok || !d.config.IsService {
		return
	}
	ctx, cancel := context.WithTimeout(d.ctx, expiryTimeout)
	defer cancel()
	var running []*proxy.Proxy
	for _, p := range d.processes {
		if p != dead && p.isStarted.Load() {
			running = append(running, p.routes[faults.Broker].proxy)
		}
	}
	actions, _ := expirer.ExpireClient(ctx, dead.routes[faults.Broker].proxy, running)
	d.WithDriver(func(runDriver *driver.Driver) {
		for _, action := range actions {
			runDriver.OnObserved(models.Event{Type: models.Remark, Note: fmt.Sprintf("commitgap %s of %s, as a timeout would have", action, dead.name)})
		}
	})
}

// A resolvingReader extends Sync for a service: it reports the broker's timers to the driver, and has the broker park
// the messages that the service will never resolve.
type resolvingReader struct {
	adapter.Reader
	deployment *Deployment
}

func (r resolvingReader) Sync(ctx context.Context) (hasPending bool, err error) {
	d := r.deployment
	if err := d.reportBrokerTimers(ctx); err != nil {
		return false, err
	}
	hasPending, err = r.Reader.Sync(ctx)
	resolver, ok := d.config.Lease.Broker.(adapter.PendingResolver)
	if err != nil || !hasPending || !ok {
		return hasPending, err
	}
	shouldResolve := false
	d.WithDriver(func(runDriver *driver.Driver) {
		// They are awaited only after the probes, before which a restarted producer may not even be connected.
		hasPending = runDriver.IsProbing()
		shouldResolve = hasPending && runDriver.AreChecksExhausted()
		if shouldResolve {
			runDriver.OnObserved(models.Event{Type: models.Remark, Note: "commitgap had the undecided half messages parked, as their last check-back would have"})
		}
	})
	if !shouldResolve {
		return hasPending, nil
	}
	if err := resolver.ResolvePending(ctx); err != nil {
		d.Fail(err) // the broker may now give up on a later run's messages too early
		return true, err
	}
	return r.Reader.Sync(ctx)
}

func (d *Deployment) reportBrokerTimers(ctx context.Context) error {
	timerReader, ok := d.config.Lease.Broker.(adapter.TimerReader)
	if !ok {
		return nil
	}
	timers, err := timerReader.ReadTimers(ctx)
	if err != nil {
		return err
	}
	d.WithDriver(func(runDriver *driver.Driver) {
		for _, transaction := range timers.Transactions {
			runDriver.AwaitTransaction(transaction.Age, transaction.Timeout)
		}
		for _, delay := range timers.RedeliveryDelays {
			runDriver.AwaitRedelivery(delay)
		}
	})
	return nil
}
