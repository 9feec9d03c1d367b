package service

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/deployment"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/pool"
	"github.com/commitgap/commitgap/live/internal/process"
	"github.com/commitgap/commitgap/models"
)

// A serviceDeployment is a service's servers, processes and operations, from a clean state until the next reset.
type serviceDeployment struct {
	sharedState
	*deployment.Deployment
	processes []faults.Process // those that can be faulted
	timers    models.Timers
	// canCrashBroker says that the broker has a process of its own, which costs more than one that shares a JVM.
	canCrashBroker bool

	lease     *pool.Lease
	reader    adapter.Reader
	instances []*instance // by process index
	cleanups  []func()

	savedValues    map[string]any
	keys           []*operationKey
	registry       *operationRegistry
	steps          stepLog
	canary         *operation           // the first that committed; nil until the warm-up
	ignoredRecords map[fingerprint]bool // what the service published when it started or was set up
	unreadRecords  []adapter.Record     // taken from the reader as a run ended
	passedRuns     []*passedRun         // that the audit has not yet covered
	hasFailed      bool                 // a run did not pass, so later records that match no operation are its own
	isFirst        bool                 // it verifies the file, before any other deployment starts its processes
	startedAt      time.Time            // of its first process, or zero
	faultInjected  bool
}

// open leases servers and starts the service on them. shutDown must follow, even after an error.
func (d *serviceDeployment) open(ctx context.Context) (err error) {
	config := adapter.Config{Timers: d.timers, IsService: true}
	brokerConfig := config
	brokerConfig.WillCrash = d.canCrashBroker
	if d.lease, err = d.Pool.Lease(ctx, d.Database, d.Broker, config, brokerConfig); err != nil {
		return err
	}
	if err := d.planInstances(); err != nil {
		return err
	}
	var names []string
	for _, in := range d.instances {
		names = append(names, in.name)
	}
	d.savedValues = map[string]any{}
	d.registry = newOperationRegistry()
	d.ignoredRecords = map[fingerprint]bool{}
	d.Deployment, err = deployment.New(deployment.Config{
		Lease: d.lease, ProcessNames: append(names, "commitgap"), Launch: d.launch, IsService: true, OnStep: d.observeStep,
	})
	if err != nil {
		return err
	}
	return d.prepareWithDiagnostics(ctx, func(ctx context.Context) error {
		for _, phase := range []func(context.Context) error{d.createTopics, d.migrate, d.startInstances, d.runSetup, d.openReader} {
			if err := phase(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}

// ownProcessIndex stands for commitgap's own commands and SQL. They have proxies too, so that the fence covers them.
func (d *serviceDeployment) ownProcessIndex() int { return len(d.instances) }

// prepareWithDiagnostics is Prepare, and adds the proxies' warnings and the processes' logs to an error.
func (d *serviceDeployment) prepareWithDiagnostics(ctx context.Context, work func(context.Context) error) error {
	err := d.Prepare(ctx, work)
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	for _, warning := range d.ListWarnings() {
		err = fmt.Errorf("%w\n%s", err, warning)
	}
	if !d.startedAt.IsZero() && !slices.ContainsFunc(d.instances, func(in *instance) bool { return d.HasConnectedToDatabase(in.index) }) {
		err = fmt.Errorf("%w\nno process has connected to the database at ${db.url}, or ${db.host} and ${db.port}: "+
			"does env use the names that the service reads?", err)
	}
	return d.AppendLogs(err)
}

// prepareRun prepares the keys and warms the service up. It then waits for the last run's trailing steps, which a fault
// would otherwise attribute to its own operation.
func (d *serviceDeployment) prepareRun(ctx context.Context, keyCount int) error {
	hasRunSetup, err := d.prepareKeys(ctx, keyCount)
	if err != nil {
		return err
	}
	if hasRunSetup || d.canary == nil {
		if err := d.warmUp(ctx); err != nil {
			return err
		}
		if err := d.establishGroups(ctx); err != nil {
			return err
		}
	}
	if err := d.classifyNewTopics(ctx); err != nil {
		return err
	}
	return d.awaitIdle(ctx)
}

// establishGroups must follow the warm-up, whose inputs give each consumer an offset to commit.
func (d *serviceDeployment) establishGroups(ctx context.Context) error {
	const minTimeout = 15 * time.Second // three times the clients' default auto-commit interval
	if establisher, ok := d.lease.Broker.(adapter.GroupEstablisher); ok {
		return establisher.EstablishGroups(ctx, max(minTimeout, time.Duration(d.File.Deadline)))
	}
	return nil
}

// awaitIdle waits for a period with no steps. It has a timeout, since some services are never idle.
func (d *serviceDeployment) awaitIdle(ctx context.Context) error {
	const interval, idlePeriod, timeout = 5 * time.Millisecond, 350 * time.Millisecond, 1500 * time.Millisecond
	_, err := poll.UntilTimeout(ctx, interval, timeout, func() (bool, error) { return time.Since(d.LastStepTime()) >= idlePeriod, nil })
	return err
}

// checkCanary verifies that the first row still exists. Otherwise every message of a deleted row would be a phantom.
func (d *serviceDeployment) checkCanary(ctx context.Context) error {
	rows, err := d.queryRows(ctx, d.canary)
	if err == nil && len(rows) == 0 {
		return fmt.Errorf("%w, so nothing can be judged. If the service drops its schema when it starts, turn that off and "+
			"create the schema under migrate; otherwise make committed select a row that is never deleted", ErrCanaryDeleted)
	}
	return err
}

// shutDown ends the processes and releases the servers, which are discarded if they cannot be reset or ctx has ended.
func (d *serviceDeployment) shutDown(ctx context.Context) {
	if d.Deployment != nil {
		d.Close()
	}
	if d.lease != nil {
		d.lease.Release(ctx)
	}
	for _, cleanup := range d.cleanups {
		cleanup()
	}
}

func (d *serviceDeployment) createTempDir() (string, error) {
	dir, remove, err := process.TempDir()
	if err == nil {
		d.cleanups = append(d.cleanups, func() { _ = remove() }) // the watchdog retries
	}
	return dir, err
}
