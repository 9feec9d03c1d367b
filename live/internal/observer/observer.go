// Package observer reads a run's committed rows and delivered records directly from the servers, bypassing every proxy and fault.
package observer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/models"
)

// retryInterval follows a failed read. Faults crash servers, so reads are retried for as long as the run lasts.
const retryInterval = 50 * time.Millisecond

// An Effect is one row that an operation committed.
type Effect struct {
	Op      int32
	Version int64 // of its key, or 0 if keys have no versions
}

// An EffectReader reads the rows that operations commit. Calls do not overlap.
type EffectReader interface {
	// ReadNew returns rows that it has not returned before. Unless exhaustive, it may leave some for a later call.
	ReadNew(ctx context.Context, exhaustive bool) ([]Effect, error)
	ReadAll(context.Context) ([]Effect, error)
}

// Sources are what an observer reads. They depend on the subject.
type Sources struct {
	Effects EffectReader
	Reader  adapter.Reader
	// Recognize returns the Delivered or Corrupted event for a record. It is called with the driver's mutex held.
	Recognize func(*models.History, *adapter.Record) models.Event
}

// A Config connects an observer to its deployment.
type Config struct {
	Sources
	// WithDriver runs a function with the driver's mutex held.
	WithDriver func(func(*driver.Driver))
	// Fence waits for the responses to all commits forwarded so far. If it is nil, no row is ever reported absent.
	Fence func(context.Context) error
	// ListOpenWriters identifies the database's open transactions that have written.
	ListOpenWriters func(context.Context) ([]string, error)
	// ReadTimers, if set, returns the timers that may delay the broker's final read.
	ReadTimers func(context.Context) (adapter.PendingTimers, error)
}

// An Observer follows one run.
type Observer struct {
	Config
	pollTimer      *poll.Timer
	hasUnconfirmed chan struct{} // signaled when unconfirmedOps has grown
	cancel         context.CancelFunc
	loops          sync.WaitGroup
	lastErr        atomic.Pointer[error] // of any read

	databaseMu sync.Mutex // held from a database read until its result is reported

	// These are guarded by the driver's mutex.
	committedOps, deliveredOps map[int32]bool
	unconfirmedOps             []int32 // delivered before any row was seen, and not yet checked behind the fence
	recordCount                int
	placements                 PlacementRecorder
}

// Start begins to report commits and deliveries.
func Start(ctx context.Context, config Config) *Observer {
	o := &Observer{
		Config: config, pollTimer: poll.NewTimer(), hasUnconfirmed: make(chan struct{}, 1),
		committedOps: map[int32]bool{}, deliveredOps: map[int32]bool{},
	}
	ctx, o.cancel = context.WithCancel(ctx)
	for _, read := range []func(context.Context) error{o.pollDatabase, o.pollBroker, o.checkUnconfirmedOps} {
		o.loops.Go(func() {
			for ctx.Err() == nil {
				_ = o.retry(ctx, read) // it fails only when ctx ends
			}
		})
	}
	return o
}

// Stop ends the reports.
func (o *Observer) Stop() {
	o.cancel()
	o.loops.Wait()
}

// ExpectCommit triggers a database read.
func (o *Observer) ExpectCommit() { o.pollTimer.Wake() }

// RecordCount returns the number of delivered records. The caller holds the driver's mutex.
func (o *Observer) RecordCount() int { return o.recordCount }

// Sync reports all that the broker and the database hold by now. Its result is that of [adapter.Reader.Sync].
func (o *Observer) Sync(ctx context.Context) (hasPending bool, err error) {
	err = o.retry(ctx, func(ctx context.Context) (err error) {
		if err = o.reportNewRows(ctx, true, nil); err == nil {
			hasPending, err = o.Reader.Sync(ctx)
		}
		return err
	})
	return hasPending, err
}

// retry repeats read until it succeeds. If ctx ends first, the error includes the latest failure of any read.
func (o *Observer) retry(ctx context.Context, read func(context.Context) error) error {
	err := backoff.RetryNotify(
		func() error { return read(ctx) },
		backoff.WithContext(backoff.NewConstantBackOff(retryInterval), ctx),
		func(err error, _ time.Duration) { o.lastErr.Store(&err) },
	)
	if lastErr := o.lastErr.Load(); err != nil && lastErr != nil {
		return errors.Join(err, *lastErr)
	}
	return err
}

func (o *Observer) pollDatabase(ctx context.Context) error {
	if err := o.pollTimer.Wait(ctx); err != nil {
		return err
	}
	return o.reportNewRows(ctx, false, nil)
}

// reportNewRows reports the new rows, and then reports as absent each of unconfirmedOps that still has none.
func (o *Observer) reportNewRows(ctx context.Context, exhaustive bool, unconfirmedOps []int32) error {
	o.databaseMu.Lock()
	defer o.databaseMu.Unlock()
	effects, err := o.Effects.ReadNew(ctx, exhaustive)
	if err != nil {
		return fmt.Errorf("reading the database: %w", err)
	}
	if len(effects)+len(unconfirmedOps) == 0 {
		return nil
	}
	o.WithDriver(func(d *driver.Driver) {
		for _, e := range effects {
			o.committedOps[e.Op] = true
			d.OnObserved(models.Event{Type: models.Committed, Op: e.Op, N: e.Version})
		}
		for _, op := range unconfirmedOps {
			if !o.committedOps[op] {
				d.OnObserved(models.Event{Type: models.Absent, Op: op})
			}
		}
	})
	return nil
}

func (o *Observer) pollBroker(ctx context.Context) error {
	return o.Reader.Read(ctx, func(records []adapter.Record) {
		o.WithDriver(func(d *driver.Driver) {
			for i := range records {
				o.reportRecord(d, &records[i])
			}
		})
	})
}

func (o *Observer) reportRecord(d *driver.Driver, r *adapter.Record) {
	e := o.Recognize(d.History(), r)
	if r.Parked {
		d.OnObserved(models.Event{Type: models.Parked, Op: e.Op})
		return
	}
	o.recordCount++
	o.placements.Record(d.History(), r, e.Op)
	d.OnObserved(e)
	if o.Fence != nil && e.Op != 0 && !o.committedOps[e.Op] && !o.deliveredOps[e.Op] {
		o.deliveredOps[e.Op] = true
		o.unconfirmedOps = append(o.unconfirmedOps, e.Op)
		poll.Notify(o.hasUnconfirmed)
	}
}

// checkUnconfirmedOps reads behind the fence. A plain read would blame a correct relay, since a database can stream a
// commit before queries see the row.
func (o *Observer) checkUnconfirmedOps(ctx context.Context) error {
	select {
	case <-o.hasUnconfirmed:
	case <-ctx.Done():
		return ctx.Err()
	}
	var ops []int32
	o.WithDriver(func(*driver.Driver) {
		ops = o.unconfirmedOps
		o.unconfirmedOps = nil
	})
	return o.retry(ctx, func(ctx context.Context) error {
		if err := o.Fence(ctx); err != nil {
			return err
		}
		if err := o.reportNewRows(ctx, false, nil); err != nil {
			return err
		}
		o.WithDriver(func(*driver.Driver) { ops = slices.DeleteFunc(ops, func(op int32) bool { return o.committedOps[op] }) })
		if len(ops) == 0 {
			return nil
		}
		return o.reportNewRows(ctx, true, ops)
	})
}
