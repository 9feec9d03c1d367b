//go:build servers

package memorytest

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/live/internal/adapters"
	"github.com/commitgap/commitgap/live/internal/adaptertest"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

func TestMain(m *testing.M) {
	switch command := append(os.Args, "")[1]; command {
	case "version":
		fmt.Println("version 1")
	case "broker":
		log.Fatal(runBroker(os.Args[2]))
	case "dual-write", "outbox":
		log.Fatal(runService(command == "outbox"))
	default:
		adapters.RegisterBroker(memoryAdapter{})
		m.Run()
	}
}

func TestConformance(t *testing.T) {
	adaptertest.RunBrokerSuite(t, memoryAdapter{}, func(ctx context.Context, endpoint launcher.Endpoint, topic string, count int) error {
		return session{endpoint.Address}.CreateTopics(ctx, map[string]int{topic: count})
	})
}

const (
	schema = "CREATE TABLE orders (id text PRIMARY KEY); CREATE TABLE outbox (id text PRIMARY KEY);"
	// serviceFile takes the program and its argument.
	serviceFile = `
name: orders
broker: memory
deadline: 2s
migrate:
  - sql: schema.sql
processes:
  app:
    run: [%q, %q]
    env: {DATABASE_URL: "${db.url}", BROKER: "${broker.address}", PORT: "${port}"}
operations:
  place-order:
    http: {to: app, method: POST, path: "/orders/${id}"}
    committed: SELECT id FROM orders WHERE id = ${id}
    messages:
      - topic: orders
        match: {contains: "${id}"}
`
	// The step is reported by the adapter's decoder.
	scenarioFile = "{name: crash, workload: {operations: 1}, faults: [{do: kill, before: broker.send}]}"
)

func TestServiceVerdicts(t *testing.T) {
	lab, err := live.New(live.Options{})
	requireNoError(t, err)
	defer lab.Close()
	for command, expected := range map[string]struct {
		verdict    models.Verdict
		violations models.Kinds
	}{
		"dual-write": {models.Fail, models.KindsOf(models.Lost)},
		"outbox":     {models.Pass, models.KindsOf()},
	} {
		t.Run(command, func(t *testing.T) {
			dir := t.TempDir()
			path := filepath.Join(dir, "commitgap.yaml")
			requireNoError(t, os.WriteFile(filepath.Join(dir, "schema.sql"), []byte(schema), 0o600))
			requireNoError(t, os.WriteFile(path, fmt.Appendf(nil, serviceFile, testBinary, command), 0o600))
			file, err := servicefile.Load(path, live.Products())
			requireNoError(t, err)
			factory, err := lab.Service(file, 1, false)
			requireNoError(t, err)
			parsed, err := scenarios.Parse("scenario.yaml", []byte(scenarioFile))
			requireNoError(t, err)
			parsed[0].Timers.Deadline = file.Deadline
			result, err := runner.Run(t.Context(), []runner.Job{{Factory: factory, Scenario: parsed[0]}}, runner.Options{Jobs: 1})
			requireNoError(t, err)
			c := result.Cases[0]
			if c.Verdict != expected.verdict || c.Broken() != expected.violations {
				t.Errorf("verdict = %s with [%s], expected %s with [%s]; reasons: %q\n%+v\n%v",
					c.Verdict, c.Broken(), expected.verdict, expected.violations, c.InconclusiveReasons, c.History.Events, c.Logs)
			}
			if name := c.History.Broker.String(); name != "memory" {
				t.Errorf("the history's broker is %q, expected memory", name)
			}
		})
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
