package pool_test

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/pool"
)

var errInjected = errors.New("injected failure")

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	if ok, _ := poll.UntilTimeout(t.Context(), time.Millisecond, time.Minute, func() (bool, error) { return condition(), nil }); !ok {
		t.Fatal("timed out waiting until " + description)
	}
}

func isRemoved(dir string) bool {
	_, err := os.Stat(dir)
	return errors.Is(err, os.ErrNotExist)
}

// killBroker kills the broker's process without the launcher's knowledge.
func (f *fixture) killBroker(lease *pool.Lease) {
	text, err := os.ReadFile(filepath.Join(f.broker.getDir(lease.Server(faults.Broker)), "pid"))
	requireNoError(f.t, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	requireNoError(f.t, err)
	requireNoError(f.t, syscall.Kill(pid, syscall.SIGKILL))
	waitUntil(f.t, "Err reports the exit", func() bool { return lease.Err() != nil })
}

func TestReleasedServersAreResetAndReused(t *testing.T) {
	f := newFixture(t)
	first := f.requireLease(exclusive)
	first.Release(t.Context())
	second := f.requireLease(exclusive)
	for target, product := range map[faults.Server]*fakeProduct{faults.DB: f.database, faults.Broker: f.broker} {
		counts := [3]int32{product.startCount.Load(), product.resetCount.Load(), product.closeCount.Load()}
		if first.Server(target) != second.Server(target) || counts != [3]int32{1, 1, 1} {
			t.Errorf("%v: starts, resets and closes are %v, expected one of each on one server", target, counts)
		}
	}
	databaseNamespace, brokerNamespace := second.Database.(fakeDatabaseSession).config.Namespace, second.Broker.(fakeBrokerSession).config.Namespace
	if second.Namespace == first.Namespace || databaseNamespace != second.Namespace || brokerNamespace != second.Namespace {
		t.Errorf("namespaces: leases %q and %q, sessions %q and %q", first.Namespace, second.Namespace, databaseNamespace, brokerNamespace)
	}
	expected := map[string]string{"database": "database 1.0 (native)", "broker": "broker 1.0 (native)"}
	if !maps.Equal(f.Descriptions(), expected) {
		t.Errorf("got %v, expected %v", f.Descriptions(), expected)
	}
	second.Release(t.Context())
	requireNoError(t, f.Close())
	if !isRemoved(f.broker.getDir(second.Server(faults.Broker))) {
		t.Error("the broker's directory remains after Close")
	}
}

func TestUnusableServerIsDiscarded(t *testing.T) {
	for name, breakBroker := range map[string]func(*fixture, *pool.Lease, context.CancelFunc){
		"failed reset":     func(f *fixture, _ *pool.Lease, _ context.CancelFunc) { f.broker.resetErr = errInjected },
		"crashed":          func(f *fixture, l *pool.Lease, _ context.CancelFunc) { requireNoError(f.t, l.Crash(faults.Broker)) },
		"exited":           func(f *fixture, l *pool.Lease, _ context.CancelFunc) { f.killBroker(l) },
		"canceled context": func(_ *fixture, _ *pool.Lease, cancel context.CancelFunc) { cancel() },
		"failed restart handler": func(f *fixture, l *pool.Lease, _ context.CancelFunc) {
			f.broker.restartErr = errInjected
			requireNoError(f.t, l.Crash(faults.Broker))
			if _, err := l.Restart(f.t.Context(), faults.Broker); !errors.Is(err, errInjected) {
				f.t.Errorf("Restart returned %v", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.MaxExclusiveBrokers = 1
			first := f.requireLease(exclusive)
			dir := f.broker.getDir(first.Server(faults.Broker))
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			breakBroker(f, first, cancel)
			first.Release(ctx)
			if f.requireLease(exclusive).Server(faults.Broker) == first.Server(faults.Broker) || !isRemoved(dir) {
				t.Error("the broker was not stopped and replaced")
			}
		})
	}
}

func TestRestartedServerIsPreparedAndReused(t *testing.T) {
	f := newFixture(t)
	lease := f.requireLease(exclusive)
	server := lease.Server(faults.DB)
	firstStartTime := server.StartTime()
	requireNoError(t, lease.Crash(faults.DB))
	requireNoError(t, lease.Err())
	remark, err := lease.Restart(t.Context(), faults.DB)
	if err != nil || remark != "restarted database" || !server.StartTime().After(firstStartTime) {
		t.Errorf("remark %q, error %v, start times %v and %v", remark, err, firstStartTime, server.StartTime())
	}
	lease.Release(t.Context())
	if f.requireLease(exclusive).Server(faults.DB) != server {
		t.Error("the restarted database was not reused")
	}
}

func TestSharedBrokerIsReplacedOnlyAfterItExits(t *testing.T) {
	f := newFixture(t)
	f.broker.resetErr = errInjected
	first, second := f.requireLease(shared), f.requireLease(shared)
	broker := first.Server(faults.Broker)
	if second.Server(faults.Broker) != broker || second.Server(faults.DB) == first.Server(faults.DB) {
		t.Error("expected one broker and two databases")
	}
	if f.requireLease(exclusive).Server(faults.Broker) == broker {
		t.Error("an exclusive lease got the shared broker")
	}
	first.Release(t.Context())
	if f.requireLease(shared).Server(faults.Broker) != broker {
		t.Error("a failed Reset discarded a broker that another lease uses")
	}
	f.killBroker(second)
	requireNoError(t, f.requireLease(shared).Err())
}

func TestConcurrentLeasesObeyTheLimits(t *testing.T) {
	f := newFixture(t)
	f.MaxExclusiveBrokers = 2
	var startingCount atomic.Int32
	f.broker.onWarmUp = func(ctx context.Context) error {
		defer startingCount.Add(-1)
		if startingCount.Add(1) > 1 {
			t.Error("two brokers start concurrently")
		}
		return poll.Sleep(ctx, 50*time.Millisecond)
	}
	var inUse sync.Map
	var group sync.WaitGroup
	for range 40 {
		group.Go(func() {
			lease, err := f.tryLease(t.Context(), exclusive)
			if err != nil {
				t.Error(err)
				return
			}
			defer lease.Release(t.Context())
			for _, target := range []faults.Server{faults.DB, faults.Broker} {
				if _, isLeased := inUse.LoadOrStore(lease.Server(target), true); isLeased {
					t.Errorf("two leases have one %v", target)
				}
				defer inUse.Delete(lease.Server(target))
			}
			time.Sleep(10 * time.Millisecond)
		})
	}
	group.Wait()
	if count := f.broker.startCount.Load(); count > 2 {
		t.Errorf("%d brokers started, expected at most 2", count)
	}
}

func TestWaitingLeaseTakesAReleasedServerDuringAStart(t *testing.T) {
	f := newFixture(t)
	first := f.requireLease(exclusive)
	f.broker.onWarmUp = func(ctx context.Context) error {
		first.Release(ctx)
		<-ctx.Done() // only Close ends this start
		return ctx.Err()
	}
	if f.requireLease(exclusive).Server(faults.Broker) != first.Server(faults.Broker) {
		t.Error("expected the released broker")
	}
}

func TestLeaseAtTheLimitWaitsUntilItsContextEnds(t *testing.T) {
	f := newFixture(t)
	for range f.MaxExclusiveBrokers {
		f.requireLease(exclusive)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := f.tryLease(ctx, exclusive); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("an exclusive lease above the limit returned %v", err)
	}
}

func TestDatabaseAndBrokerStartConcurrently(t *testing.T) {
	f := newFixture(t)
	f.broker.onWarmUp = func(ctx context.Context) error {
		return poll.Until(ctx, time.Millisecond, func() (bool, error) { return f.database.startCount.Load() > 0, nil })
	}
	f.database.onWarmUp = func(ctx context.Context) error {
		return poll.Until(ctx, time.Millisecond, func() (bool, error) { return f.broker.startCount.Load() > 0, nil })
	}
	f.requireLease(shared)
}

func TestFailedLeaseReportsTheLogAndFreesItsServers(t *testing.T) {
	f := newFixture(t)
	f.MaxExclusiveBrokers = 1
	expectFailure := func(expectedLog string) {
		t.Helper()
		if _, err := f.tryLease(t.Context(), exclusive); !errors.Is(err, errInjected) || !strings.HasSuffix(err.Error(), "\n"+expectedLog) {
			t.Fatalf("got %v, expected the injected error and %q", err, expectedLog)
		}
	}
	f.broker.onWarmUp = func(context.Context) error { return errInjected }
	expectFailure("log of broker")
	f.broker.onWarmUp = nil
	f.database.connectErr = errInjected
	expectFailure("log of database")
	f.database.connectErr = nil
	f.requireLease(exclusive)
	if brokerCount, databaseCount := f.broker.startCount.Load(), f.database.startCount.Load(); brokerCount != 2 || databaseCount != 2 {
		t.Errorf("%d brokers and %d databases started, expected 2 of each", brokerCount, databaseCount)
	}
}

func TestRequireNamesMissingPrograms(t *testing.T) {
	f := newFixture(t)
	database, broker := fakeDatabase{fakeProduct: f.database}, fakeBroker{fakeProduct: f.broker}
	f.broker.definition.Executable.Program = "absent-broker"
	requireNoError(t, f.Require(database))
	if err := f.Require(database, broker); err == nil || !strings.Contains(err.Error(), "absent-broker was not found") {
		t.Errorf("got %v", err)
	}
}
