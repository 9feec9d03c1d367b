package strategyenv

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/deployment"
	"github.com/commitgap/commitgap/live/internal/node"
	"github.com/commitgap/commitgap/live/internal/observer"
	"github.com/commitgap/commitgap/live/internal/pool"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// An environment implements [driver.Environment] with a new lease and a new deployment for each run.
type environment struct {
	*factory
	*deployment.Deployment // of the latest run, or nil if that failed to start

	history   *models.History
	namespace namespace
	requests  []*deployment.Queue[node.Message] // by process, for its current incarnation

	releaseStartSlot func()
}

// startSlots limits how many runs are between their lease and their first operation. That phase takes most of a run's
// CPU time, and a burst of starts would delay the timers of the runs in progress.
var startSlots = semaphore.NewWeighted(2 * int64(runtime.GOMAXPROCS(0)))

// maxStartSlotTime keeps a process that never becomes ready from blocking other runs.
const maxStartSlotTime = 5 * time.Second

func (e *environment) Close() {}

func (e *environment) Reset() {}

func (e *environment) Logs() map[string]string {
	if e.Deployment == nil {
		return nil
	}
	return e.Deployment.Logs()
}

func (e *environment) Run(ctx context.Context, d *driver.Driver) error {
	e.Deployment = nil
	e.history = d.History()
	e.history.Database = e.databaseKind
	lease, err := e.pool.Lease(ctx, e.database, e.broker, e.buildServerConfig(faults.DB), e.buildServerConfig(faults.Broker))
	if err != nil {
		return err
	}
	defer lease.Release(ctx)
	if err := startSlots.Acquire(ctx, 1); err != nil {
		return err
	}
	e.releaseStartSlot = sync.OnceFunc(func() { startSlots.Release(1) })
	defer e.releaseStartSlot()
	defer time.AfterFunc(maxStartSlotTime, e.releaseStartSlot).Stop()
	e.namespace = namespace(lease.Namespace)
	e.requests = make([]*deployment.Queue[node.Message], len(e.history.Processes))
	reader, err := e.prepareServers(ctx, lease)
	if err != nil {
		return err
	}
	e.Deployment, err = deployment.New(deployment.Config{
		Lease: lease, ProcessNames: e.listProcessNames(), Launch: e.launchChild, Direct: e.isDirect && len(e.history.Faults) == 0,
	})
	if err != nil {
		return err
	}
	defer e.Deployment.Close()
	return e.Deployment.Run(ctx, d, observer.Sources{Effects: &effectReader{db: lease.Database.DB()}, Reader: reader, Recognize: recognizeRecord})
}

func (e *environment) buildServerConfig(server faults.Server) adapter.Config {
	return adapter.Config{Timers: e.history.Timers, WillCrash: deployment.KillsServer(e.history, server)}
}

// prepareServers creates the run's tables and topics, and returns a reader of its messages.
func (e *environment) prepareServers(ctx context.Context, lease *pool.Lease) (reader adapter.Reader, err error) {
	partitionCounts := map[string]int{e.namespace.eventsTopic(): 1}
	if e.strategy.Consumes {
		partitionCounts[e.namespace.inputsTopic()] = e.countAppsBefore(len(e.history.Processes))
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return createTables(ctx, e.databaseKind, lease.Database.DB(), driver.MaxKey(e.history), e.strategy.Tables)
	})
	group.Go(func() error {
		return pool.CallWithTimeout(ctx, lease.Server(faults.Broker), func(ctx context.Context) (err error) {
			if err := lease.Broker.CreateTopics(ctx, partitionCounts); err != nil {
				return err
			}
			reader, err = lease.Broker.NewReader(ctx, []string{e.namespace.eventsTopic()})
			return err
		})
	})
	err = group.Wait()
	return reader, err
}

func (e *environment) listProcessNames() (names []string) {
	for _, p := range e.history.Processes {
		names = append(names, p.Name)
	}
	return names
}

// countAppsBefore counts the app instances with a lower process index. For an app instance, that is its input partition.
func (e *environment) countAppsBefore(processIndex int) (appCount int) {
	for _, p := range e.history.Processes[:processIndex] {
		if p.Role == strategies.App {
			appCount++
		}
	}
	return appCount
}

func recognizeRecord(h *models.History, r *adapter.Record) models.Event {
	message := decodeMessage(h.Broker, r.Key, r.Value, r.Headers)
	return driver.RecognizeMessage(&message, func(op int) []strategies.Message {
		if op < 1 || op > len(h.Operations) {
			return nil
		}
		return driver.MessagesOf(op, h.Operations[op-1])
	})
}

func (e *environment) Invoke(op, processIndex int) {
	e.releaseStartSlot()
	encoded := encodeOperation(op, e.history.Operations[op-1])
	if !e.strategy.Consumes {
		body := node.Body{Type: node.Operation, MsgID: op + initMessageID, Value: encoded}
		e.requests[processIndex].Put(node.Message{Src: node.Client, Dest: e.history.Processes[processIndex].Name, Body: body})
		return
	}
	e.Publish(adapter.Record{Topic: e.namespace.inputsTopic(), Partition: e.countAppsBefore(processIndex), Value: encoded}, func(err error) {
		if err != nil {
			e.Fail(fmt.Errorf("publishing the input of operation %d: %w", op, err))
			return
		}
		e.WithDriver(func(*driver.Driver) { e.Answer(op, models.Accepted, "") })
	})
}
