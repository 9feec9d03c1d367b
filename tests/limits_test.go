//go:build servers

package tests

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/internal/base/limits"
)

// A limitCase is a file that exceeds one limit, and the command that must reject it.
type limitCase struct {
	name, command string
	limit         int
	text          string
}

// requireRejected runs the command on the file, with limits on its memory and time.
func (c limitCase) requireRejected(t *testing.T, path string, mebibytes int, timeout time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	script := fmt.Sprintf(`ulimit -d %d && exec "$0" %s "$1"`, mebibytes<<10, c.command)
	output := requireExit(t, exec.CommandContext(ctx, "/bin/sh", "-c", script, binary, path), 2, filepath.Base(path))
	// An out-of-memory crash exits 2 as well.
	message := strings.ReplaceAll(strings.ReplaceAll(output, path, ""), ",", "")
	if !strings.HasPrefix(message, "commitgap: ") || !strings.Contains(message, fmt.Sprint(c.limit)) {
		t.Errorf("the error does not state the limit of %d:\n%.1000s", c.limit, output)
	}
}

func (c limitCase) run(t *testing.T, mebibytes int, timeout time.Duration) {
	t.Run(c.name, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "input")
		requireNoError(t, os.WriteFile(path, []byte(c.text), 0o644))
		c.requireRejected(t, path, mebibytes, timeout)
	})
}

// buildListOverLimit returns a list of one item more than a limit. In an item, # is replaced by its index.
func buildListOverLimit(limit int, item string) string {
	if !strings.Contains(item, "#") {
		return strings.Repeat(item+",", limit) + item
	}
	items := make([]string, limit+1)
	for i := range items {
		items[i] = strings.ReplaceAll(item, "#", fmt.Sprint(i))
	}
	return strings.Join(items, ",")
}

func TestInputOverALimitIsRejectedInBoundedMemoryAndTime(t *testing.T) {
	newNumberCase := func(name string, limit int, format string) limitCase {
		return limitCase{name, "run", limit, fmt.Sprintf(format, limit+1)}
	}
	aliasBomb := "a0: &a0 [x, x]\n"
	for i := 1; i < 25; i++ {
		aliasBomb += fmt.Sprintf("a%d: &a%[1]d [*a%[2]d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	const result = `{"format": 1, "verdict": "pass", `
	for _, c := range []limitCase{
		{"FileBytes", "run", limits.FileBytes, strings.Repeat("#\n", limits.FileBytes)},
		{"Nesting", "run", limits.Nesting, "faults: " + strings.Repeat("[", 500_000)},
		{"KeyBytes", "run", limits.KeyBytes, strings.Repeat("k", 500_000) + ": 1"},
		{"Aliases", "run", limits.Aliases, "name: &a x\nstrategies: [" + buildListOverLimit(limits.Aliases, "*a") + "]"},
		{"Values", "run", limits.Values, "strategies: [" + buildListOverLimit(400_000, "x") + "]"},
		{"Values, through aliases", "run", limits.Values, aliasBomb},
		{"Requests", "run --servers native --service", limits.Requests, "operations: {" + buildListOverLimit(limits.Requests, "o#: {}") + "}"},
		newNumberCase("Operations", limits.Operations, "workload: {operations: %d}"),
		newNumberCase("Keys", limits.Keys, "workload: {keys: %d}"),
		newNumberCase("Clients", limits.Clients, "workload: {clients: %d}"),
		newNumberCase("Rate", limits.Rate, "workload: {rate: %d}"),
		newNumberCase("Messages", limits.Messages, "workload: {messages: %d}"),
		newNumberCase("Instances", limits.Instances, "workload: {instances: {app: %d}}"),
		{"Processes", "run", limits.Processes, "workload: {instances: {" + buildListOverLimit(limits.Processes, "p#: 1") + "}}"},
		{"Faults", "run", limits.Faults, "faults: [" + buildListOverLimit(limits.Faults, "{do: kill, after: db.commit}") + "]"},
		newNumberCase("Nth", limits.Nth, "faults: [{do: kill, after: db.commit, nth: %d}]"),
		newNumberCase("Checks", limits.Checks, "timers: {checks: %d}"),
		newNumberCase("Duration", int(limits.Duration.Hours()), "timers: {deadline: %dh}"),
		{"Topics", "check", limits.Topics, `{"format": 1, "events": [], "operations": [` + buildListOverLimit(limits.Topics, `{"topics": ["t#"]}`) + "]}"},
		{"Shards", "report", limits.Shards, result + fmt.Sprintf(`"cases": [], "shard": {"index": 1, "of": %d}}`, limits.Shards+1)},
		{"ExcerptEvents", "report", limits.ExcerptEvents, result + `"cases": [{"verdict": "fail", "findings": [{"excerpt": {"events": [` + buildListOverLimit(limits.ExcerptEvents, "{}") + "]}}]}]}"},
	} {
		c.run(t, 512, 20*time.Second)
	}
	for _, c := range []limitCase{{name: "HistoryBytes", command: "check", limit: limits.HistoryBytes >> 20}, {name: "ResultBytes", command: "report", limit: limits.ResultBytes >> 20}} {
		t.Run(c.name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "sparse")
			requireNoError(t, os.WriteFile(path, nil, 0o644))
			requireNoError(t, os.Truncate(path, int64(c.limit)<<20+1))
			c.requireRejected(t, path, 512, 20*time.Second)
		})
	}
}

func TestLongListsAreRejected(t *testing.T) {
	limitCase{"Cases", "report", limits.Cases, `{"format": 1, "cases": [` + buildListOverLimit(limits.Cases, "{}") + "]}"}.run(t, 1<<10, time.Minute)
	limitCase{"HistoryOperations", "check", limits.HistoryOperations, `{"format": 1, "operations": [` + buildListOverLimit(limits.HistoryOperations, "{}") + "]}"}.run(t, 1<<10, time.Minute)
	limitCase{"HistoryEvents", "check", limits.HistoryEvents, `{"format": 1, "events": [` + buildListOverLimit(limits.HistoryEvents, "{}") + "]}"}.run(t, 1<<10, time.Minute)
}
