package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/observer"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

const (
	// idlePollInterval spaces the database polls while no proxy sees a step, since each costs a query per operation.
	idlePollInterval = 250 * time.Millisecond
	retryInterval    = 50 * time.Millisecond
)

// A serviceRun is one run on a deployment. It is the observer's view of both servers, narrowed to the run's own operations.
type serviceRun struct {
	*serviceDeployment
	adapter.Reader
	history        *models.History
	firstOperation int // its index in the registry

	ctx     context.Context // of the actions
	cancel  context.CancelFunc
	actions sync.WaitGroup

	// These belong to the observer's reads of the database.
	reportedCounts  []int // by operation: how many of its rows
	polledAt        time.Time
	matchedRowCount int // the registry's count when the records were last matched again

	// These belong to the observer's reads of the broker, and describe the record that is being delivered.
	nextEvent  models.Event
	nextRecord *decodedRecord

	receivedRecords []receivedRecord // guarded by the driver's mutex
}

// A receivedRecord is kept for matching against the rows that are found after it came.
type receivedRecord struct {
	*decodedRecord
	unmatchedEvent int // the index of its event while it matches no operation, else -1
}

func newServiceRun(d *serviceDeployment, h *models.History) *serviceRun {
	r := &serviceRun{serviceDeployment: d, Reader: d.reader, history: h, firstOperation: len(d.registry.list())}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// cancelActions ends the actions that are still in flight.
func (r *serviceRun) cancelActions() {
	r.cancel()
	r.actions.Wait()
}

// operations returns those invoked so far. The driver invokes them in order, so operation n is at index n-1.
func (r *serviceRun) operations() []*operation { return r.registry.list()[r.firstOperation:] }

func (r *serviceRun) invoke(number, process int) {
	planned := r.history.Operations[number-1]
	specIndex := slices.IndexFunc(r.File.Operations, func(o servicefile.Operation) bool { return o.Name == planned.Name })
	op := r.addOperation(&r.File.Operations[specIndex], r.keys[planned.Key-1])
	complete := r.beginAction(&op.Action, process, op.values)
	r.actions.Go(func() {
		outcome, result, err := r.completeOperation(r.ctx, op, complete)
		if err != nil {
			r.Fail(err)
			return
		}
		note := r.describeResult(result)
		if result.failure == nil && op.HTTP == nil {
			note = ""
		}
		r.WithDriver(func(*driver.Driver) { r.Answer(number, outcome, note) })
	})
}

// ReadNew implements [observer.EffectReader].
func (r *serviceRun) ReadNew(ctx context.Context, exhaustive bool) (effects []observer.Effect, err error) {
	operations, now := r.operations(), time.Now()
	if exhaustive || r.LastStepTime().After(r.polledAt) || now.Sub(r.polledAt) >= idlePollInterval {
		due := r.registry.filter(operations, func(op *operation) bool { return exhaustive || len(op.rows) == 0 })
		if err := r.refreshRows(ctx, due); err != nil {
			return nil, err
		}
		r.polledAt = now
	}
	r.reportedCounts = append(r.reportedCounts, make([]int, len(operations)-len(r.reportedCounts))...)
	for i, op := range operations {
		rows := r.registry.listRows(op)
		effects = appendEffects(effects, i+1, rows[r.reportedCounts[i]:])
		r.reportedCounts[i] = len(rows)
	}
	r.matchReceivedRecords()
	return effects, nil
}

// ReadAll implements [observer.EffectReader].
func (r *serviceRun) ReadAll(ctx context.Context) (effects []observer.Effect, err error) {
	for i, op := range r.operations() {
		rows, err := r.queryRows(ctx, op)
		if err != nil {
			return nil, err
		}
		effects = appendEffects(effects, i+1, rows)
	}
	r.matchReceivedRecords()
	return effects, nil
}

func appendEffects(effects []observer.Effect, op int, rows []row) []observer.Effect {
	for _, r := range rows {
		effects = append(effects, observer.Effect{Op: int32(op), Version: r.version})
	}
	return effects
}

// matchReceivedRecords credits the records that came before the rows by which they match.
func (r *serviceRun) matchReceivedRecords() {
	rowCount := r.registry.countRows()
	if rowCount == r.matchedRowCount {
		return
	}
	r.matchedRowCount = rowCount
	r.WithDriver(func(d *driver.Driver) {
		for i := range r.receivedRecords {
			record := &r.receivedRecords[i]
			events, err := r.creditToOwnOperations(record.decodedRecord)
			if err != nil {
				r.Fail(err)
			}
			for _, e := range events {
				d.OnMatched(record.unmatchedEvent, int(e.Op), int(e.N))
				record.unmatchedEvent = -1
			}
		}
	})
}

// creditToOwnOperations credits a record, and returns a delivery for each operation of this run that it newly matches.
// The audit judges the deliveries of earlier runs.
func (r *serviceRun) creditToOwnOperations(record *decodedRecord) (events []models.Event, err error) {
	matches, err := r.creditRecord(record)
	for _, m := range matches {
		if index := slices.Index(r.operations(), m.operation); index >= 0 {
			events = append(events, models.Event{Type: models.Delivered, Op: int32(index + 1), N: int64(m.message)})
		}
	}
	return events, err
}

// Read implements [adapter.Reader]. It delivers a record once for each of the run's operations that it belongs to,
// once if it belongs to no operation at all, and otherwise not.
func (r *serviceRun) Read(ctx context.Context, deliver func([]adapter.Record)) error {
	return r.Reader.Read(ctx, func(records []adapter.Record) {
		for i, record := range records {
			events, err := r.identifyRecord(ctx, record)
			if err != nil && ctx.Err() != nil {
				r.unreadRecords = append(r.unreadRecords, records[i:]...)
				return
			}
			if err != nil {
				r.Fail(err)
				return
			}
			for _, r.nextEvent = range events {
				deliver([]adapter.Record{record})
			}
		}
	})
}

// recognize returns the event for the record that Read is delivering.
func (r *serviceRun) recognize(h *models.History, record *adapter.Record) models.Event {
	if r.nextRecord != nil && !record.Parked {
		received := receivedRecord{r.nextRecord, -1}
		if r.nextEvent.Op == 0 {
			received.unmatchedEvent = len(h.Events)
		}
		r.receivedRecords = append(r.receivedRecords, received)
	}
	r.nextRecord = nil
	return r.nextEvent
}

// identifyRecord decodes a record and returns its events. Until it matches, it reads ever more rows: those that the run's
// operations lack, all of the run's, and all since the last reset.
func (r *serviceRun) identifyRecord(ctx context.Context, raw adapter.Record) ([]models.Event, error) {
	record, err := r.decodeRecord(ctx, raw)
	if err != nil || len(record.views) == 0 {
		return nil, err
	}
	r.nextRecord = record
	own := r.operations()
	for i, operations := range [][]*operation{r.registry.filter(own, (*operation).needsRowToMatch), own, r.registry.list()} {
		if err := r.refreshRowsBehindFence(ctx, operations); err != nil {
			return nil, err
		}
		events, err := r.creditToOwnOperations(record)
		if err != nil || len(record.credited) > 0 || i > 0 && r.ignoredRecords[record.fingerprint()] {
			return events, err
		}
	}
	return []models.Event{{Type: models.Delivered, Note: r.describeRecord(&raw)}}, nil
}

// refreshRowsBehindFence retries, since a fault may have crashed the database.
func (r *serviceRun) refreshRowsBehindFence(ctx context.Context, operations []*operation) error {
	if len(operations) == 0 {
		return nil
	}
	return retryUntilSuccess(ctx, func() error {
		if err := r.Fence(ctx); err != nil {
			return err
		}
		return r.refreshRows(ctx, operations)
	})
}
