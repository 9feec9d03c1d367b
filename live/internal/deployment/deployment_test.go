package deployment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/fakeserver"
	"github.com/commitgap/commitgap/live/internal/observer"
	"github.com/commitgap/commitgap/live/internal/process"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/scenarios"
)

// A fakeProcess does nothing until it is killed.
type fakeProcess struct {
	context.Context
	cancel context.CancelFunc
	log    *process.Log
}

func (p *fakeProcess) Kill()             { p.cancel() }
func (*fakeProcess) Err() error          { return nil }
func (*fakeProcess) Pause() error        { return nil }
func (*fakeProcess) Resume() error       { return nil }
func (p *fakeProcess) Log() *process.Log { return p.log }

// A dualWriter is the environment of a subject that commits each operation's number and then sends it.
type dualWriter struct {
	*Deployment
	t        *testing.T
	database *fakeserver.Database
	broker   *fakeserver.Broker
	// onLaunch, if set, runs at the end of each launch.
	onLaunch func(*Incarnation, *fakeProcess)
	// brokerAddress, if set, replaces that of the proxy.
	brokerAddress    string
	reportedRowCount int
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newDualWriter calls each of configure before it creates the deployment.
func newDualWriter(t *testing.T, configure ...func(*Config)) *dualWriter {
	t.Parallel()
	serverPool, database, broker := fakeserver.New(t)
	lease, err := serverPool.Lease(t.Context(), database, broker, adapter.Config{}, adapter.Config{})
	requireNoError(t, err)
	t.Cleanup(func() { lease.Release(t.Context()) })
	w := &dualWriter{t: t, database: database, broker: broker}
	config := Config{Lease: lease, ProcessNames: []string{"app"}, Launch: w.launch}
	for _, modify := range configure {
		modify(&config)
	}
	w.Deployment, err = New(config)
	requireNoError(t, err)
	t.Cleanup(w.Deployment.Close)
	return w
}

func (w *dualWriter) launch(incarnation *Incarnation) (process.Process, error) {
	p := &fakeProcess{log: process.NewLog()}
	p.Context, p.cancel = context.WithCancel(context.Background())
	fmt.Fprintln(p.log, "started")
	incarnation.Ready()
	if w.onLaunch != nil {
		w.onLaunch(incarnation, p)
	}
	return p, nil
}

func (*dualWriter) Subject() driver.Subject {
	return driver.Subject{Name: "dual-write", Roles: []driver.Role{{Name: "app", Instances: 1}}, Requests: []driver.Request{{Role: "app"}}}
}
func (*dualWriter) Reset() {}
func (*dualWriter) Close() {}

func (w *dualWriter) Invoke(op, processIndex int) {
	incarnation := w.processes[processIndex].current
	w.Go(func(context.Context) error {
		outcome := models.Unknown
		if fakeserver.Append(incarnation.Context, incarnation.Database.Address, strconv.Itoa(op)) == nil &&
			fakeserver.Append(incarnation.Context, cmp.Or(w.brokerAddress, incarnation.Broker.Address), strconv.Itoa(op)) == nil {
			outcome = models.Succeeded
		}
		incarnation.WithDriver(func(*driver.Driver) { w.Answer(op, outcome, "") })
		return nil
	})
}

func (w *dualWriter) Run(ctx context.Context, d *driver.Driver) error {
	reader, err := w.config.Lease.Broker.NewReader(ctx, nil)
	requireNoError(w.t, err)
	return w.Deployment.Run(ctx, d, observer.Sources{Effects: w, Reader: reader, Recognize: func(_ *models.History, r *adapter.Record) models.Event {
		return models.Event{Type: models.Delivered, Op: parseOp(string(r.Value))}
	}})
}

func parseOp(id string) int32 {
	op, _ := strconv.Atoi(id)
	return int32(op)
}

func (w *dualWriter) ReadAll(context.Context) (effects []observer.Effect, _ error) {
	for _, id := range w.database.List() {
		effects = append(effects, observer.Effect{Op: parseOp(id)})
	}
	return effects, nil
}

func (w *dualWriter) ReadNew(ctx context.Context, _ bool) ([]observer.Effect, error) {
	effects, err := w.ReadAll(ctx)
	newEffects := effects[w.reportedRowCount:]
	w.reportedRowCount = len(effects)
	return newEffects, err
}

func (w *dualWriter) runScenario(fault string) (*models.History, error) {
	text := "{name: test, workload: {operations: 2, messages: [1]}, timers: {deadline: 1s}, faults: [" + fault + "]}"
	list, err := scenarios.Parse("scenario.yaml", []byte(text))
	requireNoError(w.t, err)
	requireNoError(w.t, runner.ResolveScenario(w.Subject(), &list[0]))
	// A runner may repeat a run, and the repeat would read the first run's records: a dualWriter cannot reset.
	return driver.New(w, models.Live, w.Subject()).Run(w.t.Context(), &list[0])
}

func (w *dualWriter) checkScenario(fault string) (*models.History, *checker.Result) {
	w.t.Helper()
	h, err := w.runScenario(fault)
	requireNoError(w.t, err)
	return h, new(checker.Checker).Check(h)
}

const killAfterCommit = "{do: kill, after: db.commit}"

func TestFaultsReachTheProcessAndItsConnections(t *testing.T) {
	lost := models.KindsOf(models.Lost)
	for fault, expected := range map[string]models.Kinds{
		"":                                0,
		killAfterCommit:                   lost,
		"{do: kill, before: db.commit}":   0,
		"{do: drop, before: broker.send}": lost,
		"{do: hold, before: broker.send, for: 50ms}":                   0,
		"{do: partition, to: broker, after: db.commit, for: 50ms}":     0,
		"{do: kill-server, to: broker, after: broker.send, for: 50ms}": 0,
	} {
		t.Run(fault, func(t *testing.T) {
			h, result := newDualWriter(t).checkScenario(fault)
			if result.Violations != expected || result.Verdict() == models.Inconclusive || h.Costs.RoundTrips == 0 || h.Costs.LogBytes == 0 {
				t.Errorf("%s with [%s] and costs %+v, expected [%s]\n%+v", result.Verdict(), result.Violations, h.Costs, expected, h.Events)
			}
		})
	}
}

func TestBypassedProxyInvalidatesTheRun(t *testing.T) {
	w := newDualWriter(t)
	w.brokerAddress = w.broker.Address
	if _, result := w.checkScenario(""); result.Verdict() != models.Inconclusive {
		t.Errorf("verdict = %s, expected inconclusive", result.Verdict())
	}
}

func TestOpenPortAfterAKillInvalidatesTheRun(t *testing.T) {
	w := newDualWriter(t)
	w.onLaunch = func(incarnation *Incarnation, _ *fakeProcess) { incarnation.ListenAddress = w.database.Address }
	if _, result := w.checkScenario(killAfterCommit); !strings.Contains(fmt.Sprint(result.InvalidReasons), "survived its kill") {
		t.Errorf("InvalidReasons = %q, expected a survivor", result.InvalidReasons)
	}
}

func TestDirectDeploymentRejectsFaults(t *testing.T) {
	w := newDualWriter(t, func(config *Config) { config.Direct = true })
	if _, err := w.runScenario(killAfterCommit); !errors.Is(err, ErrDirectFault) {
		t.Errorf("got %v, expected %v", err, ErrDirectFault)
	}
}

func TestDirectDeploymentPassesWithoutRoundTrips(t *testing.T) {
	w := newDualWriter(t, func(config *Config) { config.Direct = true })
	if h, result := w.checkScenario(""); result.Verdict() != models.Pass || h.Costs.RoundTrips != 0 {
		t.Errorf("%s with %d round trips, expected a pass with none", result.Verdict(), h.Costs.RoundTrips)
	}
}

// An expiringSession counts the calls of ExpireClient, each of which takes a while.
type expiringSession struct {
	adapter.BrokerSession
	expiryCount atomic.Int32
}

func (s *expiringSession) ExpireClient(context.Context, *proxy.Proxy, []*proxy.Proxy) ([]string, error) {
	time.Sleep(200 * time.Millisecond)
	s.expiryCount.Add(1)
	return []string{"aborted the transaction"}, nil
}

func TestRestartWaitsForExitDelaysAndClientExpiry(t *testing.T) {
	session := &expiringSession{}
	w := newDualWriter(t, func(config *Config) {
		session.BrokerSession = config.Lease.Broker
		config.Lease.Broker = session
		config.IsService = true
	})
	var launchCount, delayCount atomic.Int32
	w.onLaunch = func(incarnation *Incarnation, p *fakeProcess) {
		if exitCount := launchCount.Add(1) - 1; session.expiryCount.Load() != exitCount || delayCount.Load() != exitCount {
			t.Errorf("after %d exits: %d expiries and %d completed delays", exitCount, session.expiryCount.Load(), delayCount.Load())
		}
		incarnation.DelayExit(func() {
			<-p.Done()
			time.Sleep(400 * time.Millisecond)
			delayCount.Add(1)
		})
	}
	h, _ := w.checkScenario(killAfterCommit)
	if launchCount.Load() < 2 || !slices.ContainsFunc(h.Events, func(e models.Event) bool { return strings.Contains(e.Note, "aborted the transaction of app") }) {
		t.Errorf("%d launches, expected a restart and a remark on the expiry\n%+v", launchCount.Load(), h.Events)
	}
}

// A pendingSession has a pending message until ResolvePending.
type pendingSession struct {
	adapter.BrokerSession
	adapter.Reader
	isResolved atomic.Bool
}

func (s *pendingSession) NewReader(ctx context.Context, topics []string) (_ adapter.Reader, err error) {
	s.Reader, err = s.BrokerSession.NewReader(ctx, topics)
	return s, err
}

func (s *pendingSession) Sync(ctx context.Context) (bool, error) {
	_, err := s.Reader.Sync(ctx)
	return !s.isResolved.Load(), err
}

func (s *pendingSession) ResolvePending(context.Context) error {
	s.isResolved.Store(true)
	return nil
}

func TestPendingMessagesAreResolvedOnlyForAService(t *testing.T) {
	for isService, expected := range map[bool]models.Verdict{true: models.Pass, false: models.Inconclusive} {
		t.Run(fmt.Sprint("IsService=", isService), func(t *testing.T) {
			w := newDualWriter(t, func(config *Config) {
				config.Lease.Broker = &pendingSession{BrokerSession: config.Lease.Broker}
				config.IsService = isService
			})
			if h, result := w.checkScenario(""); result.Verdict() != expected {
				t.Errorf("verdict = %s, expected %s\n%+v", result.Verdict(), expected, h.Events)
			}
		})
	}
}

func TestExitBetweenRunsFailsTheDeployment(t *testing.T) {
	w := newDualWriter(t)
	launched := make(chan *fakeProcess, 1)
	w.onLaunch = func(_ *Incarnation, p *fakeProcess) { launched <- p }
	<-w.StartBeforeRun(0)
	if !w.IsHealthy() {
		t.Error("IsHealthy is false with a ready process")
	}
	(<-launched).Kill()
	err := w.Prepare(t.Context(), func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	})
	if !errors.Is(err, ErrUnexpectedExit) || w.IsHealthy() || w.Logs()["app"] != "started\n" {
		t.Errorf("got %v, IsHealthy %t and logs %q, expected %v", err, w.IsHealthy(), w.Logs(), ErrUnexpectedExit)
	}
}

func TestInputsArePublishedInCallOrder(t *testing.T) {
	w := newDualWriter(t)
	var expected []string
	var pending sync.WaitGroup
	for i := range 500 {
		expected = append(expected, strconv.Itoa(i))
		pending.Add(1)
		w.Publish(adapter.Record{Value: []byte(expected[i])}, func(error) { pending.Done() })
	}
	pending.Wait()
	if actual := w.broker.List(); !slices.Equal(actual, expected) {
		t.Errorf("the broker has %q, expected 0 to 499 in order", actual)
	}
}
