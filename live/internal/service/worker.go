package service

import (
	"context"
	"fmt"
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/deployment"
	"github.com/commitgap/commitgap/live/internal/observer"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
)

// maxUnexpectedExits limits the exits with no fault active, over all runs of a worker.
const maxUnexpectedExits = 3

// A worker executes one run at a time, and replaces its deployment when that is stale.
type worker struct {
	*deployment.Deployment // of the latest run
	shared                 sharedState

	isFirst        bool               // its deployment verifies the file
	active         *serviceDeployment // nil before the first run, and after an error
	canCrashBroker bool               // of all its deployments from now on, since a search has many such runs
	isStale        bool               // the next run needs a new deployment
	currentRun     *serviceRun
	lateRuns       []driver.LateRun // that no audit has reported yet
	exitCount      int
	lastExit       string // kept because the log's tail may be that of a later start
}

func (w *worker) Invoke(op, process int) { w.currentRun.invoke(op, process) }

// runAndRedact executes a run, and returns the processes' logs. No secret remains in those, the history or the error.
func (w *worker) runAndRedact(ctx context.Context, d *driver.Driver) (logs map[string]string, _ error) {
	h := d.History()
	h.Database = w.shared.File.Database
	err := w.executeRun(ctx, d)
	for i := range h.Events {
		h.Events[i].Note = w.shared.secrets.redact(h.Events[i].Note)
	}
	if w.active != nil && w.active.Deployment != nil {
		logs = w.active.Logs()
		for name, log := range logs {
			logs[name] = w.shared.secrets.redact(log)
		}
	}
	if err != nil {
		return logs, w.abort(ctx, err)
	}
	w.shared.evidence.addRun(h)
	w.isStale = new(checker.Checker).Check(h).VerdictIgnoringUnfired() != models.Pass
	w.active.hasFailed = w.isStale
	if w.isStale {
		w.shared.evidence.addReproducedLosses(w.currentRun.operations())
	} else {
		w.currentRun.keepForAudit(d.Scenario())
	}
	return logs, nil
}

// abort closes the deployment after an error, and returns that error with its secrets redacted.
func (w *worker) abort(ctx context.Context, err error) error {
	if w.active != nil {
		w.collectLateRunsWithoutWaiting(ctx)
	}
	w.closeDeployment(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return w.shared.secrets.redactError(err)
}

func (w *worker) closeDeployment(ctx context.Context) {
	if w.active != nil {
		w.active.shutDown(ctx)
	}
	w.active = nil
	w.isStale = false
}

func (w *worker) executeRun(ctx context.Context, d *driver.Driver) error {
	h := d.History()
	if err := w.prepareRun(ctx, h); err != nil {
		return err
	}
	run := newServiceRun(w.active, h)
	w.Deployment = w.active.Deployment
	w.currentRun = run
	w.active.faultInjected = w.active.faultInjected || len(h.Faults) > 0
	err := w.Run(ctx, d, observer.Sources{Effects: run, Reader: run, Recognize: run.recognize})
	run.cancelActions()
	if err != nil {
		return err
	}
	if err := w.countExits(h); err != nil {
		return w.AppendLogs(err)
	}
	if err := w.active.checkCanary(ctx); err != nil {
		return w.AppendLogs(err)
	}
	run.remarkOnRetainedMessages(ctx)
	return nil
}

// prepareRun brings the service to the state in which a history's first operation can be sent.
func (w *worker) prepareRun(ctx context.Context, h *models.History) error {
	for {
		if err := w.ensureDeployment(ctx, h); err != nil {
			return err
		}
		err := w.active.prepareWithDiagnostics(ctx, func(ctx context.Context) error { return w.active.prepareRun(ctx, max(driver.MaxKey(h), 1)) })
		// An exit may be a late effect of the last run's fault, which a new deployment does not have.
		if err == nil || ctx.Err() != nil || !w.active.faultInjected || w.active.IsHealthy() {
			return err
		}
	}
}

func (w *worker) needsDeployment() bool { return w.active == nil || w.isStale }

// canServe reports whether the deployment has the processes, timers and order contract of h, and allows its faults.
func (w *worker) canServe(h *models.History) bool {
	d := w.active
	return !w.needsDeployment() && slices.Equal(d.processes, h.Processes) && d.timers == h.Timers && d.File.Contract.Order == h.Contract.Order &&
		(d.canCrashBroker || !deployment.KillsServer(h, faults.Broker))
}

// retireDeployment closes the deployment, if there is one, once its passed runs have been audited.
func (w *worker) retireDeployment(ctx context.Context) error {
	if w.active == nil {
		return nil
	}
	if err := w.collectLateRuns(ctx); err != nil {
		return w.abort(ctx, err)
	}
	w.closeDeployment(ctx)
	return nil
}

// ensureDeployment replaces the deployment unless it is healthy and can serve h.
func (w *worker) ensureDeployment(ctx context.Context, h *models.History) error {
	if d := w.active; d != nil {
		if !w.isStale && !d.IsHealthy() {
			if err := w.countExit("a process"); err != nil {
				return d.AppendLogs(err)
			}
			w.isStale = true
		}
		if w.canServe(h) {
			return nil
		}
		if err := w.retireDeployment(ctx); err != nil {
			return err
		}
	}
	w.canCrashBroker = w.canCrashBroker || deployment.KillsServer(h, faults.Broker)
	w.active = &serviceDeployment{
		sharedState: w.shared, isFirst: w.isFirst && !w.shared.evidence.isFileVerified(),
		processes: slices.Clone(h.Processes), timers: h.Timers, canCrashBroker: w.canCrashBroker,
	}
	// The order contract decides the topics' partition counts, and a flag or a scenario can raise it.
	w.active.File = new(*w.shared.File)
	w.active.File.Contract = h.Contract
	return w.active.open(ctx)
}

// countExits detects a service that crashes too rarely for one short run to show it.
func (w *worker) countExits(h *models.History) error {
	for _, e := range h.Events {
		if e.Type == models.FaultFired {
			break
		}
		if e.Type == models.Exited {
			w.lastExit = ", last with: " + e.Note
			if err := w.countExit(h.Processes[e.Process].Name); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *worker) countExit(processName string) error {
	w.exitCount++
	if w.exitCount < maxUnexpectedExits {
		return nil
	}
	return fmt.Errorf("%s %w: it exited %d times with no fault active%s", processName, ErrCrashLoop, w.exitCount, w.lastExit)
}
