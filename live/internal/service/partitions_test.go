//go:build servers

package service_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/explain"
	"github.com/commitgap/commitgap/scenarios"
)

const partitionerFile = `
name: partitioner
broker: %[1]s
deadline: 5s
contract: {order: per-key}
%[2]s
migrate:
  - sql: %[3]s/schema.sql
processes:
  app:
    run: [%[3]s/partitioner, -broker=%[1]s, %[4]s]
    env: {DATABASE_URL: "${db.url}", BROKER: "${broker.address}", PORT: "${port}"}
operations:
  place-order:
    http: {to: app, path: /orders, body: {customer: "${key}", note: "${id}"}}
    committed: SELECT id FROM orders WHERE note = ${id}
    messages:
      - topic: orders
`

func TestPartitioningScenarioJudgesProducers(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	if output, err := exec.Command("go", "build", "-o", directory, "../../testdata/partitioner").CombinedOutput(); err != nil {
		t.Fatalf("go build: %v\n%s", err, output)
	}
	const schema = "CREATE TABLE orders (id serial PRIMARY KEY, customer text, note text, sent boolean DEFAULT false);"
	requireNoError(t, os.WriteFile(filepath.Join(directory, "schema.sql"), []byte(schema), 0o644))

	for _, test := range []struct {
		name, broker, flags, topics string
		split                       bool
	}{
		{name: "no record key", broker: "kafka", flags: "-key=none", split: true},
		{name: "record key per operation", broker: "kafka", flags: "-key=note", split: true},
		{name: "record key on a growing topic", broker: "kafka", flags: "-key=customer, -grow-at=3"},
		{name: "fixed partition", broker: "kafka", flags: "-select=fixed"},
		{name: "one partition", broker: "kafka", flags: "-key=none", topics: "topics: {orders: {partitions: 1}}"},
		{name: "round-robin queues", broker: "rocketmq", flags: "-key=customer, -select=round-robin", split: true},
		{name: "queue selector", broker: "rocketmq", flags: "-key=note, -select=customer"},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			s := loadServiceFile(t, fmt.Sprintf(partitionerFile, test.broker, test.topics, directory, test.flags), longTimeout)
			base := scenarios.Scenario{Contract: s.file.Contract, Timers: models.Timers{Deadline: s.file.Deadline}}
			scenario, ok := runner.PartitioningScenario(s.Subject(), base)
			if !ok {
				t.Fatal("PartitioningScenario returned no scenario under order: per-key")
			}
			h, err := runner.RunOnce(t.Context(), s.Factory, scenario)
			requireNoError(t, err)
			c, err := explain.NewCase(h)
			requireNoError(t, err)

			expected := models.Pass
			if test.split {
				expected = models.Fail
			}
			split := slices.ContainsFunc(c.Findings, func(f models.Finding) bool { return len(f.Partitions) > 1 })
			if c.Verdict != expected || split != test.split || c.Broken()&^models.KindsOf(models.Reordered) != 0 {
				t.Errorf("verdict = %s with %+v, expected %s; reasons: %q\nplacements: %+v", c.Verdict, c.Anomalies, expected, c.InconclusiveReasons, h.Placements)
			}
		})
	}
}
