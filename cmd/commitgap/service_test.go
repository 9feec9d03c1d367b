//go:build !windows

package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/scenarios/servicefile"
)

func TestInitWritesAFileOnce(t *testing.T) {
	enterTempDir(t)
	requireExit(t, 0, "init", "doctor --service commitgap.yaml")
	if readFile(t, "commitgap.yaml") != servicefile.InitTemplate {
		t.Error("the file that init wrote differs from InitTemplate")
	}
	writeFile(t, "commitgap.yaml", "mine")
	requireExit(t, exitInvalidInput, "init", "never overwrites")
	if readFile(t, "commitgap.yaml") != "mine" {
		t.Error("init overwrote a file")
	}
}

func TestServiceFileErrorsPrecedeServerStart(t *testing.T) {
	enterTempDir(t)
	requireExit(t, 0, "init")
	beforeCommand, _, _ := strings.Cut(servicefile.InitTemplate, "[./app")
	expected := fmt.Sprintf(`commitgap.yaml:%d: cannot run "./app"`, 1+strings.Count(beforeCommand, "\n"))
	for _, command := range []string{"run", "explore", "fuzz"} {
		requireExit(t, exitInvalidInput, command+" --service commitgap.yaml", expected)
	}
	writeFile(t, "service.yaml", `{deadline: 1s, processes: {app: {run: [go]}},
operations: {order: {exec: [go, "${id}"], committed: "SELECT ${id}"}}}`)
	writeFile(t, "crash.yaml", "name: crash\nfaults:\n  - {do: kill, process: relay, after: db.commit}\n")
	requireExit(t, exitInvalidInput, "run crash.yaml --service service.yaml", "crash.yaml:3", "relay")
}
