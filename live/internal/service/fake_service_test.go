package service

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/deployment"
	"github.com/commitgap/commitgap/live/internal/fakeserver"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// With FAKE_SERVICE_MODE set, the test binary is a service that commits and then sends.
func init() {
	mode := os.Getenv("FAKE_SERVICE_MODE")
	if mode == "" {
		return
	}
	log.Print("the token is ", os.Getenv("TOKEN"))
	if mode == "exit" {
		os.Exit(3)
	}
	// The fake broker has one topic for all deployments, so the modes for several of them only commit.
	mode, commitsOnly := strings.CutPrefix(mode, "commit-only")
	switch mode {
	case "-with-port":
		listener, err := net.Listen("tcp", os.Getenv("FIXED"))
		if err != nil {
			log.Fatal(err)
		}
		defer listener.Close()
	case "-with-file":
		log.Print(os.WriteFile("offsets.db", nil, 0o644))
	case "-with-log":
		log.Print(os.WriteFile("app.log", nil, 0o644))
	}
	var requestCount atomic.Int32
	http.HandleFunc("POST /{id}", func(w http.ResponseWriter, r *http.Request) {
		ctx, id := context.Background(), r.PathValue("id")
		if mode == "no-commit" {
			return
		}
		if commitsOnly || mode == "lose-second" && requestCount.Add(1) == 2 {
			if err := fakeserver.Append(ctx, os.Getenv("DB"), id); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
			return
		}
		if mode == "late-commit" {
			time.AfterFunc(1200*time.Millisecond, func() { log.Print(fakeserver.Append(ctx, os.Getenv("DB"), id)) })
		}
		if err := errors.Join(fakeserver.Append(ctx, os.Getenv("DB"), id), fakeserver.Append(ctx, os.Getenv("BROKER"), id)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil))
}

const (
	fakeToken       = "secret-token"
	fakeServiceFile = `
deadline: 2s
env_file: token.env
migrate: [{sql: first.sql}, {sql: second.sql}]
processes:
  app:
    run: [%q]
    env: {FAKE_SERVICE_MODE: %s, DB: "${db.address}", BROKER: "${broker.address}", PORT: "${port}"}
operations:
  order:
    http: {to: app, path: "/${id}"}
    committed: SELECT id FROM orders WHERE id = ${id}
    messages: [{topic: events}]
`
	noFault         = "{name: plain, workload: {operations: 2}}"
	killAfterCommit = "{name: kill, workload: {operations: 1}, faults: [{do: kill, after: db.commit}]}"
)

type fakeService struct {
	*Factory
	t        *testing.T
	database *fakeserver.Database
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// loadFakeService replaces each of directPlaceholders with the address of the server itself.
func loadFakeService(t *testing.T, mode string, directPlaceholders ...string) fakeService {
	t.Parallel()
	serverPool, database, broker := fakeserver.New(t)
	database.OnScript = func(string) error { return nil }
	fixedPort, releasePort, err := launcher.ReservePort()
	requireNoError(t, err)
	t.Cleanup(releasePort)
	executable, err := os.Executable()
	requireNoError(t, err)
	text := fmt.Sprintf(fakeServiceFile, executable, mode)
	for _, placeholder := range directPlaceholders {
		text = strings.ReplaceAll(text, placeholder, map[string]string{"${db.address}": database.Address, "${broker.address}": broker.Address}[placeholder])
	}
	if strings.HasPrefix(mode, "commit-only") {
		database.IsShared = true
		text = strings.Replace(text, "    messages: [{topic: events}]\n", "", 1)
	}
	dir := t.TempDir()
	for name, content := range map[string]string{"commitgap.yaml": text, "token.env": "TOKEN=" + fakeToken + "\nFIXED=" + fmt.Sprint("127.0.0.1:", fixedPort), "first.sql": "", "second.sql": ""} {
		requireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	file, err := servicefile.Load(filepath.Join(dir, "commitgap.yaml"), servicefile.Products{
		Databases: []servicefile.Product{{Name: "db", Placeholders: []string{"db.address"}}},
		Brokers:   []servicefile.Product{{Name: "broker", Placeholders: []string{"broker.address"}}},
	})
	requireNoError(t, err)
	factory := NewFactory(Config{File: file, Pool: serverPool, Database: database, Broker: broker, Jobs: 1, StartTimeout: time.Minute, WarmUpTimeout: 3 * time.Second})
	t.Cleanup(func() { factory.Stop(context.Background()) })
	return fakeService{factory, t, database}
}

func (s fakeService) requireViolations(scenario string, kinds ...models.Kind) {
	s.t.Helper()
	list, err := scenarios.Parse("scenario.yaml", []byte(scenario))
	requireNoError(s.t, err)
	list[0].Timers.Deadline = s.File.Deadline
	h, err := runner.RunOnce(s.t.Context(), s.Factory, list[0])
	requireNoError(s.t, err)
	if result := new(checker.Checker).Check(h); result.Violations != models.KindsOf(kinds...) || result.Verdict() == models.Inconclusive {
		s.t.Fatalf("%s with [%s], expected %v\n%+v", result.Verdict(), result.Violations, kinds, h.Events)
	}
}

func TestDeploymentIsReplacedOnlyAfterAFailedRun(t *testing.T) {
	s := loadFakeService(t, "dual-write")
	s.requireViolations(noFault)
	first := s.workers.idle[0].active
	s.requireViolations(killAfterCommit, models.Lost)
	if s.workers.idle[0].active != first {
		t.Error("the deployment was replaced after a run that passed")
	}
	if log := s.secrets.redact(first.Logs()["app"]); !strings.Contains(log, "the token is "+redactedText) {
		t.Errorf("the log of app is %q, expected a redacted token", log)
	}
	s.requireViolations(noFault)
	if s.workers.idle[0].active == first {
		t.Error("the deployment was kept after a run that failed")
	}
}

func TestBrokerCrashGetsADeploymentThatAllowsIt(t *testing.T) {
	s := loadFakeService(t, "dual-write")
	s.requireViolations(oneOperation)
	w := s.workers.idle[0]
	first := w.active
	s.requireViolations("{name: crash, workload: {operations: 1}, faults: [{do: kill-server, to: broker, after: broker.send, for: 50ms}]}")
	second := w.active
	s.requireViolations(oneOperation)
	if first.canCrashBroker || !second.canCrashBroker || w.active != second {
		t.Errorf("canCrashBroker was %t and then %t, expected false and then true in both later runs", first.canCrashBroker, second.canCrashBroker)
	}
}

func TestMigrationsRestartWhenTheSessionAsks(t *testing.T) {
	s := loadFakeService(t, "dual-write")
	var scripts []string
	s.database.OnScript = func(path string) error {
		scripts = append(scripts, filepath.Base(path))
		if len(scripts) == 2 {
			return adapter.ErrRepeatMigrations
		}
		return nil
	}
	traces, err := s.CheckService(t.Context())
	requireNoError(t, err)
	if expected := slices.Repeat([]string{"first.sql", "second.sql"}, 2); !slices.Equal(scripts, expected) {
		t.Errorf("scripts = %q, expected %q", scripts, expected)
	}
	if len(traces) != 1 || len(traces[0].Rows) != 1 || len(traces[0].Messages) != 1 || len(traces[0].Steps) != 2 {
		t.Errorf("traces = %+v, expected one with a row, a message and two steps", traces)
	}
}

func TestWarmUpReturnsTheTypedCause(t *testing.T) {
	for name, c := range map[string]struct {
		mode               string
		directPlaceholders []string
		expected           error
	}{
		"exit":              {"exit", nil, deployment.ErrUnexpectedExit},
		"no commit":         {"no-commit", nil, ErrNoRow},
		"database bypassed": {"dual-write", []string{"${db.address}"}, ErrProxyBypassed},
		"broker bypassed":   {"dual-write", []string{"${broker.address}"}, ErrProxyBypassed},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := loadFakeService(t, c.mode, c.directPlaceholders...).CheckService(t.Context())
			if !errors.Is(err, c.expected) || !strings.Contains(err.Error(), "the token is "+redactedText) {
				t.Errorf("got %v, expected %q with the redacted log", err, c.expected)
			}
		})
	}
}
