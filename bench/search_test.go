//go:build bench && linux

package bench

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/models/files"
)

// baselineCommit is the last commit that ran a service on one worker. BASELINE overrides it.
const baselineCommit = "4e60434"

func runShell(t *testing.T, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, args...)...)
	cmd.Dir, cmd.Stderr = "..", os.Stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	return strings.TrimSpace(string(output))
}

func newBaselineRunner(t *testing.T) commandRunner {
	runner := commandRunner{t, t.TempDir()}
	runShell(t, `mkdir "$2/source"; git archive "$1" | tar -x -C "$2/source"; go build -C "$2/source" -o "$2" ./cmd/commitgap`,
		cmp.Or(os.Getenv("BASELINE"), baselineCommit), runner.dir)
	return runner
}

// writeServiceFile writes the file of a service that takes POST /orders, as that many operations.
func writeServiceFile(t *testing.T, name, schema, run, env string, operationCount int) (path string) {
	text := fmt.Sprintf(`name: %s
deadline: 3s
migrate: [{sql: %q}]
processes:
  app:
    run: %s
    env: {DATABASE_URL: "${db.url}", KAFKA: "${broker.address}", PORT: "${port}", %s}
operations:
  order-1:
    http: {to: app, path: /orders, body: {customer: "${key}", note: "${id}"}}
    committed: SELECT id FROM orders WHERE note = ${id}
    messages: [{topic: orders}]
`, name, schema, run, env)
	for n := 2; n <= operationCount; n++ {
		text += fmt.Sprintf("  order-%d: {like: order-1}\n", n)
	}
	path = filepath.Join(t.TempDir(), "commitgap.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// A searchOutcome is what one command took and found.
type searchOutcome struct {
	seconds  float64
	runCount int
	findings []string
}

func (runner commandRunner) measureSearch(command string) searchOutcome {
	dir := runner.TempDir()
	outcome := searchOutcome{seconds: runner.run("%s --out %s", command, dir).seconds}
	result, err := files.ReadResult(filepath.Join(dir, "result.json"))
	if err != nil {
		runner.Fatal(err)
	}
	outcome.runCount = result.Stats.Runs
	for _, c := range result.Cases {
		if c.Group != nil {
			outcome.findings = append(outcome.findings, c.Group.Kind.String()+" through "+c.Group.Cause)
		}
	}
	slices.Sort(outcome.findings)
	return outcome
}

func TestSearchSpeedOnRealServers(t *testing.T) {
	root := runShell(t, "make -C examples all >&2; pwd")
	clients := runShell(t, "sh live/internal/adapters/clienttest/testdata/clients/install.sh python")
	schema, orders := root+"/tests/testdata/verdicts/schema.sql", filepath.Join(t.TempDir(), "orders")
	runShell(t, `go build -C tests/testdata/verdicts -o "$1" .`, orders)
	python := writeServiceFile(t, "python", schema, fmt.Sprintf("[python3, %q]", clients+"/dual_write.py"), fmt.Sprintf("PYTHONPATH: %q", clients+"/lib"), 1)
	example := func(name string) string { return " --service " + root + "/examples/" + name + "/commitgap.yaml" }

	current, baseline := newCommandRunner(t), newBaselineRunner(t)
	for _, runner := range []commandRunner{current, baseline} {
		runner.run("run core/crash-after-commit --world live") // fills the cache
	}
	fmt.Println("| Command | Baseline: runs, seconds | Runs, seconds | Ratio of seconds | Same findings |\n|---|--:|--:|--:|---|")
	for _, c := range []struct{ name, command string }{
		{"explore go-outbox", "explore" + example("go-outbox")},
		{"run go-outbox", "run" + example("go-outbox")},
		{"run core", "run --world live"},
		{"explore python", "explore --service " + python},
		{"explore spring-kafka-sync", "explore" + example("spring-kafka-sync")},
		{"explore spring-rocketmq", "explore" + example("spring-rocketmq")},
	} {
		t.Run(c.name, func(*testing.T) {
			after, before := current.measureSearch(c.command), baseline.measureSearch(c.command)
			fmt.Printf("| %s | %d, %.0f | %d, %.0f | %.1f | %t |\n", c.name, before.runCount, before.seconds, after.runCount, after.seconds,
				before.seconds/after.seconds, slices.Equal(before.findings, after.findings))
		})
	}
	t.Run("operations", func(t *testing.T) {
		for _, count := range []int{1, 10} {
			outcome := current.measureSearch("explore --service " + writeServiceFile(t, "orders", schema, fmt.Sprintf("[%q]", orders), "", count))
			fmt.Printf("With %d operations, explore takes %.0f s for %d runs.\n", count, outcome.seconds, outcome.runCount)
		}
	})
}
