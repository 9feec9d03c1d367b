// Package service runs a user's unmodified service on a deployment, as its service file describes.
//
// Each worker has its own deployment: a database, a broker and a copy of the processes. A start is expensive, so those
// stay up from run to run, and each run has fresh ids. A deployment is replaced after a run that did not pass, or when
// a run needs a clean state.
package service

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/pool"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// A Config says what to run, and where.
type Config struct {
	File *servicefile.Service
	Pool *pool.Pool
	// Database and Broker are the adapters of the products that File names.
	Database adapter.Database
	Broker   adapter.Broker
	// StartTimeout bounds each process's first start.
	StartTimeout time.Duration
	// WarmUpTimeout bounds each operation of the warm-up, from its request to its messages.
	WarmUpTimeout time.Duration
	// Jobs is the number of workers. If it is 0, that follows from the cores, the memory and the service's start cost.
	Jobs int
	// Prestarts says that there will be runs for every worker, so all are started together with the first.
	Prestarts bool
	// Progress, if set, receives a line with the number of workers.
	Progress func(string)
}

// sharedState belongs to the service, and is common to all its workers and deployments.
type sharedState struct {
	Config
	secrets  *secrets
	evidence *evidence
	// startSlots limits how many processes start at once, so that starts do not starve each other or the runs.
	startSlots *semaphore.Weighted
	// onFirstStart and onVerified are called by the first deployment, once its processes are ready and once it has verified the file.
	onFirstStart func(*serviceDeployment, startCost)
	onVerified   func(startedAt time.Time)
}

// A Factory is the [driver.EnvironmentFactory] of one service.
type Factory struct {
	sharedState
	workers *workerPool
}

// NewFactory returns a factory that has started nothing yet.
func NewFactory(config Config) *Factory {
	f := &Factory{}
	f.sharedState = sharedState{config, &secrets{}, newEvidence(), semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0))), f.chooseWorkerCount, f.checkSharedFiles}
	for _, values := range []map[string]string{config.File.Env, config.File.EnvFileValues} {
		for _, value := range values {
			f.secrets.add(value)
		}
	}
	limit, reason := computeInitialLimit(&config)
	if reason != "" && config.Jobs != 1 {
		f.reportWorkerCount(limit, reason)
	}
	f.workers = newWorkerPool(f.sharedState, limit)
	return f
}

func (f *Factory) chooseWorkerCount(first *serviceDeployment, cost startCost) {
	if limit := f.workers.getLimit(); f.Jobs == 0 && limit > 1 {
		coreCount := runtime.GOMAXPROCS(0)
		limit = min(limit, computeWorkerCount(cost, first.recoveryTimeout(), coreCount, readAvailableMemory()))
		f.workers.update(func() { f.workers.limit = limit })
		f.reportWorkerCount(limit, fmt.Sprintf("%s, and a start that takes %s and %d MiB; --jobs overrides this",
			format.Count(coreCount, "core"), format.Duration(cost.duration), cost.memory>>20))
	}
	if f.Prestarts {
		f.workers.fill(&models.History{Processes: first.processes, Timers: first.timers, Contract: first.File.Contract})
	}
}

func (f *Factory) checkSharedFiles(startedAt time.Time) {
	if f.Jobs > 0 {
		return
	}
	if path := findWrittenFile(f.File, startedAt); path != "" {
		f.workers.lowerLimit(1, fmt.Sprintf("copies of it would share the file %s; put that under ${files}, or pass --jobs if sharing it is harmless", path))
	}
}

// MaxConcurrency implements [driver.ConcurrencyLimiter].
func (f *Factory) MaxConcurrency() int { return f.workers.getLimit() }

// Subject implements [driver.EnvironmentFactory].
func (f *Factory) Subject() driver.Subject { return runner.ServiceSubject(f.File) }

// World implements [driver.EnvironmentFactory].
func (*Factory) World() models.World { return models.Live }

// Acquire implements [driver.EnvironmentFactory].
func (f *Factory) Acquire() driver.Environment { return &environment{workers: f.workers} }

// Stop ends the service. Its servers are reset for reuse, or discarded if ctx has ended.
func (f *Factory) Stop(ctx context.Context) { f.workers.close(ctx) }

// An environment borrows a worker for each run.
type environment struct {
	*worker    // of the latest run
	workers    *workerPool
	needsClean bool
	lastLogs   map[string]string
}

func (e *environment) Reset()                  { e.needsClean = true }
func (e *environment) Logs() map[string]string { return e.lastLogs }
func (*environment) Close()                    {}

func (e *environment) Run(ctx context.Context, d *driver.Driver) (err error) {
	if e.worker, err = e.workers.acquire(ctx, d.History(), e.needsClean); err != nil {
		return err
	}
	defer e.workers.release(e.worker)
	e.lastLogs, err = e.runAndRedact(ctx, d)
	if err != nil && ctx.Err() == nil && e.workers.fallBackToOneWorker(err) {
		return driver.ErrRepeatRun
	}
	e.needsClean = false
	return err
}
