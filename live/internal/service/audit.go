package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/scenarios"
)

// A passedRun is kept until the audit, since records and rows of its operations may still come.
type passedRun struct {
	driver.LateRun
	operations []*operation
	endedAt    time.Duration // on the deployment's clock
}

func (r *serviceRun) keepForAudit(scenario *scenarios.Scenario) {
	h := *r.history // the driver reuses its memory
	h.Processes = slices.Clone(h.Processes)
	h.Faults = slices.Clone(h.Faults)
	h.Operations = slices.Clone(h.Operations)
	h.Events = slices.Clone(h.Events)
	h.Placements = slices.Clone(h.Placements)
	r.passedRuns = append(r.passedRuns, &passedRun{driver.LateRun{Scenario: *scenario, History: &h}, r.operations(), r.Clock().Now()})
}

// Audit implements [driver.Auditor].
func (f *Factory) Audit(ctx context.Context) (audit driver.Audit, err error) {
	isTimeUp := errors.Is(ctx.Err(), context.DeadlineExceeded)
	workers := f.workers.drain()
	errs := make([]error, len(workers))
	var auditing sync.WaitGroup
	for i, w := range workers {
		auditing.Go(func() { errs[i] = w.audit(ctx) })
	}
	auditing.Wait()
	for _, w := range workers {
		audit.LateRuns = append(audit.LateRuns, w.lateRuns...)
		w.lateRuns = nil
	}
	f.workers.update(func() {
		audit.LateRuns = append(audit.LateRuns, f.workers.lateRuns...)
		err = cmp.Or(append(errs, f.workers.err)...)
		f.workers.lateRuns = nil
		f.workers.err = nil
	})
	slices.SortStableFunc(audit.LateRuns, func(a, b driver.LateRun) int { return bytes.Compare(a.Scenario.Marshal(), b.Scenario.Marshal()) })
	audit.Unchecked = f.evidence.listUnchecked(f.File)
	for _, gap := range slices.Concat(f.evidence.listGaps(), f.evidence.listUnreproducedLosses()) {
		audit.Gaps = append(audit.Gaps, f.secrets.redact(gap))
	}
	if count := int(f.evidence.partlyAuditedCount.Load()); count > 0 && !errors.Is(context.Cause(ctx), runner.ErrFailFast) {
		runs := format.Count(count, "run")
		if isTimeUp { // which is how fuzzing ends
			audit.Unchecked = append(audit.Unchecked, fmt.Sprintf("The time limit cut short the check of %s for late records and rows.", runs))
		} else {
			audit.Gaps = append(audit.Gaps, fmt.Sprintf("the service was stopped before the late records and rows of %s could be checked", runs))
		}
	}
	return audit, err
}

func (w *worker) audit(ctx context.Context) error {
	d := w.active
	if d == nil {
		return nil
	}
	if ctx.Err() != nil {
		w.collectLateRunsWithoutWaiting(ctx)
		return nil
	}
	err := w.collectLateRuns(ctx)
	if err == nil && !w.isStale && d.IsHealthy() {
		err = d.prepareWithDiagnostics(ctx, d.classifyNewTopics)
	}
	if err != nil {
		return w.abort(ctx, err)
	}
	return nil
}

// collectLateRuns judges the deployment's passed runs again, one recovery timeout after the last of them.
func (w *worker) collectLateRuns(ctx context.Context) error {
	runs := w.active.passedRuns
	if len(runs) == 0 {
		return nil
	}
	if err := w.active.addLateEvents(ctx, runs); err != nil {
		return err
	}
	w.active.passedRuns = nil
	for _, run := range runs {
		w.checkPassedRun(run)
	}
	return nil
}

// collectLateRunsWithoutWaiting judges the passed runs by what has arrived so far, when the deployment must end at once.
func (w *worker) collectLateRunsWithoutWaiting(ctx context.Context) {
	const timeout = 2 * time.Second // a fault may have crashed the database
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	d := w.active
	for _, run := range d.passedRuns {
		// The message of a late commit has not had its recovery timeout.
		if d.refreshRows(ctx, run.operations) == nil && !slices.ContainsFunc(run.operations, (*operation).isUndelivered) {
			run.addLateRowsAndDeliveries(d.Clock().Now())
			w.checkPassedRun(run)
		}
	}
	d.evidence.partlyAuditedCount.Add(int64(len(d.passedRuns)))
	d.passedRuns = nil
}

func (w *worker) checkPassedRun(run *passedRun) {
	if new(checker.Checker).Check(run.History).Violations != 0 {
		w.lateRuns = append(w.lateRuns, run.LateRun)
		w.isStale = true
	}
}

func (d *serviceDeployment) addLateEvents(ctx context.Context, runs []*passedRun) error {
	c := d.startCollector(ctx)
	defer c.stop()
	var operations []*operation
	for _, run := range runs {
		operations = append(operations, run.operations...)
	}
	last, clock := runs[len(runs)-1], d.Clock()
	collectFor := func(duration time.Duration) error {
		if err := d.waitUntil(ctx, duration, func() (bool, error) { return false, nil }); err != nil {
			return err
		}
		if _, err := d.reader.Sync(ctx); err != nil {
			return err
		}
		_, err := c.creditRecords(ctx, d.registry.list()...)
		for _, run := range runs {
			run.addLateRowsAndDeliveries(clock.Now())
		}
		return err
	}
	if err := collectFor(last.endedAt + d.recoveryTimeout() - clock.Now()); err != nil {
		return err
	}
	if slices.ContainsFunc(operations, (*operation).isUndelivered) { // a late commit, whose message gets a recovery timeout of its own
		if err := collectFor(d.recoveryTimeout()); err != nil {
			return err
		}
		for _, run := range runs {
			if slices.ContainsFunc(run.operations, (*operation).isUndelivered) {
				run.addEvent(clock.Now(), models.Event{Type: models.TimedOut, N: 1})
			}
		}
	}
	for _, record := range c.takeUnmatched() {
		if !d.ignoredRecords[record.fingerprint()] && !d.hasFailed {
			last.addEvent(clock.Now(), models.Event{Type: models.Delivered, Note: d.describeRecord(&record.Record)})
		}
	}
	return nil
}

// addLateRowsAndDeliveries appends the events for all that the registry knows of the run's operations and its history does not.
func (r *passedRun) addLateRowsAndDeliveries(now time.Duration) {
	counts := map[models.Event]int{}
	for _, e := range r.History.Events {
		if e.Type == models.SecondRead {
			e.N = 0
		}
		counts[models.Event{Type: e.Type, Op: e.Op, N: e.N}]++
	}
	for i, op := range r.operations {
		number := int32(i + 1)
		for _, late := range op.rows[min(counts[models.Event{Type: models.SecondRead, Op: number}], len(op.rows)):] {
			for _, eventType := range []models.EventType{models.Committed, models.FirstRead, models.SecondRead} {
				r.addEvent(now, models.Event{Type: eventType, Op: number, N: late.version})
			}
		}
		for message, count := range op.deliveryCounts {
			delivery := models.Event{Type: models.Delivered, Op: number, N: int64(message)}
			for range count - counts[delivery] {
				r.addEvent(now, delivery)
			}
		}
	}
}

func (r *passedRun) addEvent(now time.Duration, e models.Event) {
	h := r.History
	e.At = h.Events[len(h.Events)-1].At + now - r.endedAt
	h.Events = append(h.Events, e)
	r.endedAt = now
}

// remarkOnRetainedMessages says, for the first operation whose message is missing, which tables still hold a trace of it
// that a delivered operation does not leave. It only explains a finding, so it ignores errors.
func (r *serviceRun) remarkOnRetainedMessages(ctx context.Context) {
	operations := r.operations()
	missing := slices.IndexFunc(operations, (*operation).isUndelivered)
	if missing < 0 {
		return
	}
	all := r.registry.list()
	delivered := slices.IndexFunc(all, func(op *operation) bool {
		return op.Operation == operations[missing].Operation && len(op.rows) > 0 && !op.isUndelivered()
	})
	if delivered < 0 {
		return
	}
	findTables := func(op *operation, placeholder string) []string {
		value, _ := op.values(placeholder)
		tables, _ := r.lease.Database.FindTablesContaining(ctx, formatValue(value))
		return tables
	}
	for _, placeholder := range []string{"id", "n", "key"} {
		baselineTables := findTables(all[delivered], placeholder)
		tables := slices.DeleteFunc(findTables(operations[missing], placeholder), func(table string) bool { return slices.Contains(baselineTables, table) })
		if len(tables) > 0 && len(baselineTables) > 0 {
			note := "the message is still in the table " + strings.Join(tables, " and ")
			r.history.AddEvent(models.Event{Type: models.Remark, Op: int32(missing + 1), N: models.RemarkRetained, Note: note})
			return
		}
	}
}
