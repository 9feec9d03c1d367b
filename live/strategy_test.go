//go:build servers

package live_test

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/kafkasync"
)

func newLab(options live.Options) *live.Lab {
	lab, err := live.New(options)
	if err != nil {
		panic(err)
	}
	cleanups = append(cleanups, lab.Close)
	return lab
}

var postgres, mysql = newLab(live.Options{}), newLab(live.Options{Database: models.MySQL})

// A recordingFactory keeps the environment that it last returned.
type recordingFactory struct {
	driver.EnvironmentFactory
	environment driver.Environment
}

func (f *recordingFactory) Acquire() driver.Environment {
	f.environment = f.EnvironmentFactory.Acquire()
	return f.environment
}

func newFactory(t *testing.T, lab *live.Lab, s strategies.Strategy) *recordingFactory {
	factory, err := lab.Stage(s)
	if err != nil {
		t.Fatal(err)
	}
	return &recordingFactory{EnvironmentFactory: factory}
}

func newScenario(specs ...faults.Spec) scenarios.Scenario {
	s := scenarios.Scenario{Name: "test", Workload: scenarios.Workload{Operations: 3, Keys: 1, Clients: 1}}
	for _, spec := range specs {
		spec.Operation = 2
		s.Faults = append(s.Faults, spec.Fault())
	}
	return s
}

// requireViolations runs a scenario, and requires a valid history that violates the contract in exactly the expected kinds.
func requireViolations(t *testing.T, factory driver.EnvironmentFactory, s scenarios.Scenario, expected ...models.Kind) *models.History {
	t.Helper()
	h, err := runner.RunOnce(t.Context(), factory, s)
	if err != nil {
		t.Fatal(err)
	}
	expectedKinds, raceDependentKinds := models.KindsOf(expected...), models.Kinds(0)
	if h.Subject == sendThenCommit.Name {
		raceDependentKinds = models.KindsOf(models.Early)
	}
	result := new(checker.Checker).Check(h)
	hasExpectedKinds := result.Violations&^raceDependentKinds == expectedKinds&^raceDependentKinds && result.Violations&expectedKinds == expectedKinds
	if !hasExpectedKinds || result.Verdict() == models.Inconclusive || len(result.Unfired) > 0 {
		var trace strings.Builder
		for _, e := range h.Events[:min(len(h.Events), 200)] {
			fmt.Fprintf(&trace, "%+v\n", e)
		}
		t.Fatalf("violations [%v], expected %v; invalid because %q; unfired %v\n%s", result.Violations, expected, result.InvalidReasons, result.Unfired, &trace)
	}
	return h
}

func countEvents(h *models.History, eventType models.EventType) (count int) {
	for _, e := range h.Events {
		if e.Type == eventType {
			count++
		}
	}
	return count
}

func TestFaults(t *testing.T) {
	t.Parallel()
	const shortOutage = faults.Duration(500 * time.Millisecond)
	killAfterCommit := faults.Spec{Do: faults.Kill, After: faults.DBCommit}
	crash := func(to faults.Server) faults.Spec {
		return faults.Spec{Do: faults.KillServer, To: to, After: faults.DBCommit, For: shortOutage}
	}
	for name, c := range map[string]struct {
		lab      *live.Lab
		strategy strategies.Strategy
		fault    faults.Spec
		expected []models.Kind
	}{
		"kill loses":            {postgres, commitThenSend, killAfterCommit, []models.Kind{models.Lost}},
		"kill leaves a phantom": {postgres, sendThenCommit, faults.Spec{Do: faults.Kill, Before: faults.DBCommit}, []models.Kind{models.Phantom}},
		"kill applies twice":    {postgres, transactionalConsumer, killAfterCommit, []models.Kind{models.AppliedTwice}},
		"hold shows early":      {mysql, sendThenCommit, faults.Spec{Do: faults.Hold, Before: faults.DBCommit, For: 4 * shortOutage}, []models.Kind{models.Early}},
		"check-back":            {postgres, halfMessages, killAfterCommit, nil},
		"paused relay":          {postgres, logRelay, faults.Spec{Do: faults.Pause, Process: "relay", Before: faults.BrokerSend, For: shortOutage}, nil},
		"killed relay":          {mysql, logRelay, faults.Spec{Do: faults.Kill, Process: "relay", Before: faults.CDCConfirm}, nil},
		"partition":             {postgres, logRelay, faults.Spec{Do: faults.Partition, To: faults.Broker, Process: "relay", Before: faults.BrokerSend, For: 3 * shortOutage}, nil},
		"PostgreSQL crashes":    {postgres, logRelay, crash(faults.DB), nil},
		"MySQL crashes":         {mysql, logRelay, crash(faults.DB), nil},
		"Kafka crashes":         {postgres, logRelay, crash(faults.Broker), nil},
		"RocketMQ crashes":      {postgres, halfMessages, crash(faults.Broker), nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScenario(c.fault)
			// Other servers start during these runs, so only a fault may exhaust a timer.
			s.Timers = models.Timers{Send: 20 * shortOutage, Transaction: 20 * shortOutage, Checks: 100, Deadline: 10 * shortOutage}
			h := requireViolations(t, newFactory(t, c.lab, c.strategy), s, c.expected...)
			if h.Costs.RoundTrips == 0 || h.Costs.LogBytes == 0 {
				t.Errorf("costs %+v", h.Costs)
			}
		})
	}
}

var sendTopicPattern = regexp.MustCompile(`^(Produce) \S+$`)

func TestStepsOfOneOperation(t *testing.T) {
	t.Parallel()
	s := newScenario()
	s.Workload.Operations = 1
	s.Workload.Messages = []int{3}
	for _, lab := range []*live.Lab{postgres, mysql} {
		var steps []string
		for _, e := range requireViolations(t, newFactory(t, lab, commitThenSend), s).Events {
			if e.Type == models.StepAfter {
				steps = append(steps, sendTopicPattern.ReplaceAllString(e.Note, "$1"))
			}
		}
		// The operation, and then the probe.
		if expected := slices.Repeat([]string{"INSERT ledger", "COMMIT", "Produce"}, 2); !slices.Equal(steps, expected) {
			t.Errorf("got %q, expected %q", steps, expected)
		}
	}
}

// The transaction times out while Kafka restarts, which is when a single broker loses the marker.
func TestNoTransactionHangsAfterKafkaCrashes(t *testing.T) {
	t.Parallel()
	s := newScenario(faults.Spec{Do: faults.KillServer, To: faults.Broker, After: faults.BrokerSend, For: faults.Duration(time.Second)})
	s.Workload.Operations = 2
	s.Timers.Deadline = faults.Duration(5 * time.Second)
	if timeouts := countEvents(requireViolations(t, newFactory(t, postgres, kafkasync.Strategy()), s), models.TimedOut); timeouts > 0 {
		t.Errorf("%d waits lasted a whole deadline", timeouts)
	}
}

func TestUnresolvedHalfMessageIsParked(t *testing.T) {
	t.Parallel()
	s := newScenario()
	s.Workload.Rollback = []int{3}
	s.Timers.Checks = 2
	if parked := countEvents(requireViolations(t, newFactory(t, postgres, halfMessages), s), models.Parked); parked == 0 {
		t.Error("the half message of a rolled-back operation was not seen parked")
	}
}

func TestPanicAndPrintsGoToTheLog(t *testing.T) {
	t.Parallel()
	factory := newFactory(t, postgres, panicking)
	h := requireViolations(t, factory, newScenario())
	exit := slices.IndexFunc(h.Events, func(e models.Event) bool { return e.Type == models.Exited })
	if exit < 0 || !strings.Contains(h.Events[exit].Note, "panic: injected panic") {
		t.Errorf("no exit event has the panic message: %+v", h.Events)
	}
	for _, expected := range []string{"half a line", "performing op-1", "subjects_test.go", "performing op-3"} {
		if log := factory.environment.Logs()["app"]; !strings.Contains(log, expected) {
			t.Errorf("the log lacks %q:\n%s", expected, log)
		}
	}
}

func TestCrashLoopIsAnError(t *testing.T) {
	t.Parallel()
	_, err := runner.RunOnce(t.Context(), newFactory(t, postgres, unstartable), newScenario())
	if err == nil || !strings.Contains(err.Error(), "injected start failure") {
		t.Errorf("got %v, expected the process's error message", err)
	}
}

func TestCancellationEndsTheRun(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
	defer cancel()
	startTime := time.Now()
	longPause := faults.Spec{Do: faults.Pause, Before: faults.DBCommit, For: faults.Duration(time.Hour)}
	if _, err := runner.RunOnce(ctx, newFactory(t, postgres, logRelay), newScenario(longPause)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, expected the context's error", err)
	}
	if elapsed := time.Since(startTime); elapsed > 10*time.Second {
		t.Errorf("the run ended after %s, expected at most 10s", elapsed)
	}
}

func TestDirectLoad(t *testing.T) {
	t.Parallel()
	lab := newLab(live.Options{Direct: true})
	s := newScenario()
	s.Workload = scenarios.Workload{Operations: 3000, Keys: 50, Clients: 16, Eager: true, Rollback: []int{7, 700}}
	s.Contract.Order = models.PerKey
	s.Timers.Deadline = faults.Duration(20 * time.Second)
	h := requireViolations(t, newFactory(t, lab, logRelay), s)
	if committed, expected := countEvents(h, models.Committed), 3000-2+50; committed != expected || countEvents(h, models.StepAfter) != 0 {
		t.Errorf("saw %d commits, expected %d and no steps", committed, expected)
	}
	t.Log("elapsed", h.Events[len(h.Events)-1].At)
	if h, err := runner.RunOnce(t.Context(), newFactory(t, lab, logRelay), newScenario(faults.Spec{Do: faults.Kill, After: faults.DBCommit})); err != nil || countEvents(h, models.FaultFired) != 1 {
		t.Errorf("a run with a fault should keep its proxies: %v", err)
	}
	if descriptions := lab.Servers(); len(descriptions) != 2 || !strings.HasPrefix(descriptions["kafka"], "Kafka ") {
		t.Errorf("servers %v", descriptions)
	}
}

func TestOpenTransactionInvalidatesTheRun(t *testing.T) {
	t.Parallel()
	for _, lab := range []*live.Lab{postgres, mysql} {
		h, err := runner.RunOnce(t.Context(), newFactory(t, lab, openWriter), newScenario())
		if err != nil {
			t.Fatal(err)
		}
		if result := new(checker.Checker).Check(h); result.Verdict() != models.Inconclusive || !strings.Contains(fmt.Sprint(result.InvalidReasons), "still open") {
			t.Errorf("on %s: %s, with reasons %q", h.Database, result.Verdict(), result.InvalidReasons)
		}
	}
}
