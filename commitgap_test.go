package commitgap_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/commitgap/commitgap"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/dualwrite"
	"github.com/commitgap/commitgap/strategies/outbox"
)

// A failureRecorder records the failures that a check reports, instead of failing the test.
type failureRecorder struct {
	*testing.T
	failures []string
}

func (r *failureRecorder) Errorf(format string, args ...any) {
	r.failures = append(r.failures, fmt.Sprintf(format, args...))
}

func (r *failureRecorder) assertContains(substrings ...string) {
	r.Helper()
	all := strings.Join(r.failures, "\n")
	for _, substring := range substrings {
		if !strings.Contains(all, substring) {
			r.T.Errorf("the failure lacks %q:\n%s", substring, all)
		}
	}
}

func TestFailureHasExplanationAndWitness(t *testing.T) {
	r, outputDir := &failureRecorder{T: t}, t.TempDir()
	commitgap.Explore(r, dualwrite.Strategy(), commitgap.Out(outputDir))
	r.assertContains("Operation 1 was committed, but its message was never published", "{do: kill, after: db.commit}")
	if _, err := os.Stat(filepath.Join(outputDir, "report.html")); err != nil {
		t.Error(err)
	}
}

func TestExpectedLossFailsIfNotFound(t *testing.T) {
	const scenario = "faults: [{do: kill, after: db.commit}]\nexpect: {mine: [lost]}"
	losing, correct := dualwrite.Strategy(), outbox.Strategy()
	losing.Name, correct.Name = "mine", "mine"
	commitgap.Run(t, losing, scenario)
	r := &failureRecorder{T: t}
	commitgap.Run(r, correct, scenario)
	r.assertContains("lost")
}

func TestNegativeOptionIsNamed(t *testing.T) {
	r := &failureRecorder{T: t}
	commitgap.Fuzz(r, outbox.Strategy(), commitgap.Runs(-5))
	r.assertContains("option Runs must be >= 0, got -5")
}

func TestOptionsTightenTheContract(t *testing.T) {
	r := &failureRecorder{T: t}
	commitgap.Run(r, outbox.Strategy(), "faults: [{do: kill, process: relay, after: broker.send}]", commitgap.ExactlyOnce())
	r.assertContains("duplicate")
}

// failingT is a rapid.TB that records the output of a failing property.
type failingT struct{ failureRecorder }

func (f *failingT) Logf(format string, args ...any)   { f.Errorf(format, args...) }
func (f *failingT) Fatalf(format string, args ...any) { f.Errorf(format, args...) }
func (f *failingT) Failed() bool                      { return false }
func (f *failingT) Fail()                             {}
func (f *failingT) FailNow()                          {}

func TestPropertyFailsWithWitness(t *testing.T) {
	t.Chdir(t.TempDir()) // rapid writes a failure file
	f := &failingT{failureRecorder{T: t}}
	rapid.Check(f, commitgap.Property(t, dualwrite.SendFirst()))
	f.assertContains("Witness", "strategies: [dual-write/send-first]")
}

// withApp returns an outbox whose app calls hook before each operation.
func withApp(hook func(strategies.Env)) strategies.Strategy {
	s := outbox.Strategy()
	start := s.Processes[0].Start
	s.Processes[0].Start = func(env strategies.Env) (strategies.Handler, error) {
		handle, err := start(env)
		return func(op strategies.Op) error {
			hook(env)
			return handle(op)
		}, err
	}
	return s
}

func withRelay(start func(strategies.Env) error) strategies.Strategy {
	s := outbox.Strategy()
	s.Processes[1].Start = func(env strategies.Env) (strategies.Handler, error) { return nil, start(env) }
	return s
}

func TestRuleViolationsReportClearErrors(t *testing.T) {
	var sleepTime time.Duration
	var staleEnv strategies.Env
	neverClosed := make(chan struct{})
	for name, c := range map[string]struct {
		strategy strategies.Strategy
		expected []string
	}{
		"panics":      {withApp(func(strategies.Env) { panic("test panic") }), []string{"panicked in app: test panic", "commitgap_test.go"}},
		"calls Fatal": {withApp(func(strategies.Env) { runtime.Goexit() }), []string{"ended its goroutine"}},
		"blocks":      {withApp(func(strategies.Env) { <-neverClosed }), []string{"blocks or spins", "commitgap_test.go"}},
		"spins on the clock": {withApp(func(env strategies.Env) {
			for until := env.Now().Add(time.Second); env.Now().Before(until); {
				continue
			}
		}), []string{"spins"}},
		"spins on Sleep": {withApp(func(env strategies.Env) {
			for {
				env.Sleep(0)
			}
		}), []string{"spins"}},
		"starts unbounded tasks": {withApp(func(env strategies.Env) {
			for {
				env.Go(func() {})
			}
		}), []string{"tasks at once"}},
		"keeps state": {withApp(func(env strategies.Env) {
			sleepTime += time.Millisecond
			env.Sleep(sleepTime)
		}), []string{"not deterministic"}},
		"keeps an Env": {withApp(func(env strategies.Env) {
			if staleEnv == nil {
				staleEnv = env
			}
			staleEnv.Sleep(time.Millisecond)
		}), []string{"from before a restart"}},
		"uses go": {withApp(func(env strategies.Env) {
			done := make(chan struct{})
			go func() {
				defer close(done)
				env.Sleep(time.Millisecond)
			}()
			<-done
		}), []string{"goroutine of its own", "Env.Go"}},
		"uses an undeclared table": {withApp(func(env strategies.Env) { _, _ = env.DB().Select("nope", strategies.Query{}) }), []string{"table nope"}},
		"never starts": {withRelay(func(env strategies.Env) error {
			for {
				env.Sleep(time.Second)
			}
		}), []string{"relay was not ready"}},
		"crashes in a loop": {withRelay(func(strategies.Env) error { return errors.New("start failed") }), []string{"relay crashes in a loop", "start failed"}},
		"has no app":        {strategies.Strategy{Name: "empty"}, []string{`no process named "app"`}},
	} {
		t.Run(name, func(t *testing.T) {
			r := &failureRecorder{T: t}
			if result := commitgap.Explore(r, c.strategy, commitgap.Jobs(1)); result.Verdict != models.Inconclusive {
				t.Errorf("the verdict is %s", result.Verdict)
			}
			r.assertContains(c.expected...)
		})
	}
}

// A goroutine in a busy loop cannot be stopped, so this test runs in a child process.
func TestBusyLoopReportsClearError(t *testing.T) {
	if os.Getenv("COMMITGAP_TEST_SPIN") != "" {
		commitgap.Run(t, withApp(func(strategies.Env) {
			for n := 1; n > 0; n++ {
				continue
			}
		}), "name: spin")
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), "COMMITGAP_TEST_SPIN=1")
	if output, err := child.CombinedOutput(); err == nil || !strings.Contains(string(output), "blocks or spins") {
		t.Errorf("error %v, output:\n%s", err, output)
	}
}

func TestKillEndsRecoverLoop(t *testing.T) {
	s := withRelay(func(env strategies.Env) error {
		pass := outbox.Drain(env)
		env.Go(func() {
			for {
				func() {
					defer func() { _ = recover() }()
					if !pass() {
						env.Sleep(env.Timers().Poll)
					}
				}()
			}
		})
		return nil
	})
	if result := commitgap.Explore(t, s); result.Stats.Runs < 100 {
		t.Errorf("only %d runs", result.Stats.Runs)
	}
}

func TestDeferredCodeOfKilledProcessHasNoEffect(t *testing.T) {
	s := dualwrite.Strategy()
	s.Processes[0].Start = func(env strategies.Env) (strategies.Handler, error) {
		producer := env.Producer()
		return func(op strategies.Op) error {
			defer func() { _ = strategies.Publish(producer, op.Messages()) }()
			return strategies.Transact(env.DB(), op.Apply)
		}, nil
	}
	commitgap.Run(t, s, "faults: [{do: kill, after: db.commit}]\nexpect: {dual-write: [lost]}")
}
