//go:build servers

package strategyenv

import (
	"context"
	"errors"
	"os"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/pool"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

var serverPool *pool.Pool

func TestMain(m *testing.M) {
	serverPool = pool.New(launcher.New(launcher.Options{}))
	status := m.Run()
	serverPool.Close()
	os.Exit(status)
}

const (
	table       = "order" // a reserved word, to show that names are quoted
	longTimeout = 20 * time.Second
)

// A fixture has leased servers behind proxies that record every step, and drop those that a test selects.
type fixture struct {
	*testing.T
	lease         *pool.Lease
	config        envConfig
	databaseProxy *proxy.Proxy
	reader        adapter.Reader

	mu         sync.Mutex
	steps      []string
	dropCounts map[string]int
}

func forEachDatabase(t *testing.T, test func(*fixture)) {
	for _, kind := range []models.Database{models.Postgres, models.MySQL} {
		t.Run(kind.String(), func(t *testing.T) { test(newFixture(t, kind, models.Kafka)) })
	}
}

func newFixture(t *testing.T, kind models.Database, broker models.Broker) *fixture {
	ctx := context.Background()
	// Only a test that shortens a timer reaches it.
	timers := models.Timers{Send: faults.Duration(longTimeout), Transaction: faults.Duration(longTimeout), Checks: 100}.Resolved(broker)
	serverConfig := adapter.Config{Timers: timers}
	lease := mustGet(serverPool.Lease(ctx, databaseProducts[kind].Database, brokerAdapters[broker], serverConfig, serverConfig))
	t.Cleanup(func() { lease.Release(ctx) })
	names := namespace(lease.Namespace)
	f := &fixture{T: t, lease: lease, dropCounts: map[string]int{}}
	must(createTables(ctx, kind, lease.Database.DB(), 2, []string{table, "other"}))
	must(lease.Broker.CreateTopics(ctx, map[string]int{names.eventsTopic(): 1, names.inputsTopic(): 2}))
	f.reader = mustGet(lease.Broker.NewReader(ctx, []string{names.eventsTopic()}))

	f.databaseProxy = f.startProxy(faults.DB, lease.Database)
	brokerProxy := f.startProxy(faults.Broker, lease.Broker)
	t.Cleanup(func() { must(errors.Join(f.databaseProxy.Close(), brokerProxy.Close())) })
	f.config = envConfig{
		Instance: "app", Timers: timers, DatabaseKind: kind, Database: lease.Database.Endpoint(), BrokerAddress: brokerProxy.Addr(), Namespace: names,
	}
	f.config.Database.Address = f.databaseProxy.Addr()
	return f
}

func (f *fixture) startProxy(server faults.Server, session adapter.Session) *proxy.Proxy {
	return mustGet(proxy.Start(proxy.Config{Upstream: f.lease.Server(server).Address, Protocol: session.NewProtocol(), Interceptor: f.interceptStep}))
}

func (f *fixture) interceptStep(step proxy.Step) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if step.Phase == faults.After {
		f.steps = append(f.steps, step.Step.String())
	}
	injectionPoint := step.Phase.String() + " " + step.Step.String()
	f.dropCounts[injectionPoint]--
	return f.dropCounts[injectionPoint] < 0
}

// dropSteps drops the next steps at an injection point, such as "after db.commit".
func (f *fixture) dropSteps(injectionPoint string, count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.dropCounts[injectionPoint] = count
}

// takeSteps returns the steps that have taken effect since the last call.
func (f *fixture) takeSteps() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	steps := f.steps
	f.steps = nil
	return steps
}

// runTask runs task on new clients, and waits for it.
func (f *fixture) runTask(task func(strategies.Env)) {
	ctx, cancel := context.WithCancel(f.Context())
	env := mustGet(newClientEnv(ctx, f.config))
	defer env.db.Close()
	defer cancel()
	done := make(chan struct{})
	env.Go(func() {
		defer close(done)
		task(env)
	})
	select {
	case <-done:
	case <-time.After(2 * longTimeout):
		f.Fatalf("the task did not return within %s", 2*longTimeout)
	}
}

// readMessages waits for count more messages.
func (f *fixture) readMessages(broker models.Broker, count int) (messages []strategies.Message) {
	ctx, cancel := context.WithTimeout(context.Background(), longTimeout)
	defer cancel()
	for len(messages) < count {
		must(f.reader.Read(ctx, func(records []adapter.Record) {
			for _, r := range records {
				messages = append(messages, decodeMessage(broker, r.Key, r.Value, r.Headers))
			}
		}))
	}
	return messages
}

func (f *fixture) assertEqual(label string, got, expected any) {
	f.Helper()
	if !reflect.DeepEqual(got, expected) {
		f.Errorf("%s: got %+v, expected %+v", label, got, expected)
	}
}

func (f *fixture) assertErrorIs(label string, got, expected error) {
	f.Helper()
	if !errors.Is(got, expected) {
		f.Errorf("%s: got %v, expected %v", label, got, expected)
	}
}

func (f *fixture) assertIndeterminate(label string, got error) {
	f.Helper()
	if got == nil || errors.Is(got, strategies.ErrAborted) {
		f.Errorf("%s: got %v, expected an error with an indeterminate outcome", label, got)
	}
}

// waitUntil lets other tasks run until condition is true.
func waitUntil(env strategies.Env, condition func() bool) {
	for !condition() {
		env.Sleep(5 * time.Millisecond)
	}
}

// must panics, because a task is not the test's goroutine and so cannot call Fatal.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func mustGet[T any](value T, err error) T {
	must(err)
	return value
}

// specialBytesMessage has every kind of byte that an encoding could lose.
var specialBytesMessage = strategies.Message{Topic: "another topic", Key: "k\x00\x01\x02", ID: `'"\?`, Body: "\xff\xfe é &=%", Op: "$1 "}
