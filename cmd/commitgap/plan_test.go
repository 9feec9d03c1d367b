//go:build !windows

package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/models"
)

var serviceFiles = map[string]string{
	"commitgap.yaml": `format: 1
name: orders
deadline: 2s
env_file: secrets.env
migrate: [{sql: migrations}]
processes:
  app: {run: [sh], files: [app.conf]}
setup: [{sql: setup.sql}]
operations:
  place:
    sql: place.sql
    committed: SELECT id FROM orders WHERE id = ${id}
    messages: [{topic: orders}]
`,
	"migrations/1.sql": "CREATE TABLE orders (id text);\n",
	"app.conf":         "url=${db.url}\n",
	"setup.sql":        "SELECT 1\n",
	"place.sql":        "INSERT INTO orders VALUES (${id})\n",
	"secrets.env":      "TOKEN=one\n",
}

// computePlan writes serviceFiles, changed by edit, to a new directory, and returns the digest of their plan.
func computePlan(t *testing.T, edit func(name, content string) string, configure func(*session)) string {
	dir := t.TempDir()
	for name, content := range serviceFiles {
		writeFile(t, filepath.Join(dir, name), edit(name, content))
	}
	s := newSession(io.Discard, io.Discard)
	s.servicePath = filepath.Join(dir, "commitgap.yaml")
	s.shard = shardFlag{Index: 1, Of: 2}
	s.changed = func(string) bool { return false }
	requireNoError(t, s.loadService())
	configure(s)
	requireNoError(t, s.addInputsToPlan())
	return s.hashPlan("explore")
}

func TestThePlanCoversTheServiceAndItsFiles(t *testing.T) {
	unchanged, unconfigured := func(_, content string) string { return content }, func(*session) {}
	original := computePlan(t, unchanged, unconfigured)
	toWindowsText := func(_, content string) string { return "\uFEFF" + strings.ReplaceAll(content, "\n", "\r\n") }
	if computePlan(t, toWindowsText, unconfigured) != original {
		t.Error("the plan depends on the directory, a BOM or line endings")
	}
	for file := range serviceFiles {
		appendComment := func(name, content string) string {
			if name == file {
				return content + "# edited\n"
			}
			return content
		}
		if changed := computePlan(t, appendComment, unconfigured) != original; changed != (file != "secrets.env") {
			t.Errorf("after an edit of %s, the plan changed: %t", file, changed)
		}
	}
	for flag, configure := range map[string]func(*session){
		"--db":     func(s *session) { s.serviceFile.Database = models.MySQL },
		"--server": func(s *session) { s.versions = map[string]string{"kafka": "4.1.0"} },
	} {
		if computePlan(t, unchanged, configure) == original {
			t.Errorf("the plan ignores %s", flag)
		}
	}
}

func TestThePlanCoversTheDurationOfAFuzz(t *testing.T) {
	enterTempDir(t)
	executeArgs(t, strings.Fields("fuzz --strategy outbox --seed 1 --time 50ms --shard 1/2 --out 1")...)
	executeArgs(t, strings.Fields("fuzz --strategy outbox --seed 1 --time 60ms --shard 2/2 --out 2")...)
	if readResult(t, "1").Shard.Plan == readResult(t, "2").Shard.Plan {
		t.Error("the plan ignores --time")
	}
}
