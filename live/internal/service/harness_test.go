//go:build servers

package service_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/live/internal/adapters"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/pool"
	"github.com/commitgap/commitgap/live/internal/service"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

const servicesDir = "../../testdata/services"

// The tests reuse each other's servers, so each also shows that the previous one left them clean.
var serverPool = pool.New(launcher.New(launcher.Options{}))

// exportedVariables are set for all tests, since a parallel test cannot call Setenv.
var exportedVariables = map[string]string{
	"SHOP_SECRET": "open-sesame", "SHOP_PASSWORD": "correct horse", "STRIPE_SECRET_KEY": "exported-secret", "DATABASE_URL": "exported-url",
}

func TestMain(m *testing.M) {
	if output, err := exec.Command("go", "build", "-o", servicesDir+"/target/shop", servicesDir+"/shop").CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "building the shop: %v\n%s", err, output)
		os.Exit(1)
	}
	for name, value := range exportedVariables {
		os.Setenv(name, value)
	}
	if err := flag.Set("test.parallel", "4"); err != nil { // the default is the core count, but these tests mostly wait
		panic(err)
	}
	status := m.Run()
	if err := serverPool.Close(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		status = 1
	}
	os.Exit(status)
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A shop is the test service, as a file describes it.
type shop struct {
	*recordingFactory
	file *servicefile.Service
}

// A recordingFactory keeps the environment that it last returned, for the logs of a run that passed.
type recordingFactory struct {
	*service.Factory
	environment driver.Environment
}

func (f *recordingFactory) Acquire() driver.Environment {
	f.environment = f.Factory.Acquire()
	return f.environment
}

// loadShop loads the shop's service file, after replacing each odd edit with the one that follows it.
func loadShop(t *testing.T, flag string, timeout time.Duration, edits ...string) shop {
	t.Helper()
	text, err := os.ReadFile(servicesDir + "/commitgap.yaml")
	requireNoError(t, err)
	edited := strings.Replace(string(text), `"${env.SHOP}"`, flag, 1)
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(edited, edits[i]) {
			t.Fatalf("the service file has no %q", edits[i])
		}
		edited = strings.Replace(edited, edits[i], edits[i+1], 1)
	}
	return loadServiceFile(t, edited, timeout)
}

// loadServiceFile loads a service file as if it were in the directory of the shop's.
func loadServiceFile(t *testing.T, text string, timeout time.Duration) shop {
	t.Helper()
	dir := t.TempDir()
	for _, name := range []string{"schema.sql", "order.sql", "target"} {
		from, err := filepath.Abs(filepath.Join(servicesDir, name))
		requireNoError(t, err)
		requireNoError(t, os.Symlink(from, filepath.Join(dir, name)))
	}
	path := filepath.Join(dir, "commitgap.yaml")
	requireNoError(t, os.WriteFile(path, []byte(text), 0o644))
	file, err := servicefile.Load(path, live.Products())
	requireNoError(t, err)
	return shop{newFactory(t, file, timeout, timeout), file}
}

func newFactory(t *testing.T, file *servicefile.Service, startTimeout, warmUpTimeout time.Duration) *recordingFactory {
	t.Helper()
	database, err := adapters.FindDatabase(file.Database.String())
	requireNoError(t, err)
	broker, err := adapters.FindBroker(file.Broker.String())
	requireNoError(t, err)
	factory := service.NewFactory(service.Config{
		File: file, Pool: serverPool, Database: database, Broker: broker, Jobs: 1, StartTimeout: startTimeout, WarmUpTimeout: warmUpTimeout,
	})
	t.Cleanup(func() { factory.Stop(context.Background()) })
	return &recordingFactory{Factory: factory}
}

// longTimeout is one that no test expects to expire.
const longTimeout = time.Minute

func (s shop) runScenario(t *testing.T, scenario string) (*models.Case, error) {
	t.Helper()
	list, err := scenarios.Parse("scenario.yaml", []byte(scenario))
	requireNoError(t, err)
	list[0].Timers.Deadline = s.file.Deadline
	result, err := runner.Run(t.Context(), []runner.Job{{Factory: s.recordingFactory, Scenario: list[0]}}, runner.Options{Jobs: 1})
	if err != nil {
		return nil, err
	}
	return &result.Cases[0], nil
}

// requireViolations runs a scenario, and fails the test unless exactly those kinds violate the contract.
func (s shop) requireViolations(t *testing.T, scenario string, kinds ...models.Kind) *models.Case {
	t.Helper()
	c, err := s.runScenario(t, scenario)
	requireNoError(t, err)
	if expected := models.KindsOf(kinds...); c.Broken() != expected || c.Verdict == models.Inconclusive {
		t.Fatalf("%s with [%s], expected [%s]; reasons: %q\n%+v\n%v", c.Verdict, c.Broken(), expected, c.InconclusiveReasons, c.History.Events, c.Logs)
	}
	return c
}

func checkErrorContains(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v\nexpected an error with %q", err, phrase)
		}
	}
}

func checkErrorIs(t *testing.T, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) {
		t.Errorf("got %v\nexpected an error that wraps %q", err, expected)
	}
}
