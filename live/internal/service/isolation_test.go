//go:build servers

package service_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/models"
)

// killDuringSend loses the message of a relay that deletes its row before the send is acknowledged.
const killDuringSend = "{name: kill, workload: {operations: 1}, faults: [{do: kill, before: broker.send, wait: 500ms}]}"

// loadWrappedShop runs the shop through a shell script, in which "$0" is flag.
func loadWrappedShop(t *testing.T, script, flag string, edits ...string) shop {
	t.Helper()
	path := filepath.Join(t.TempDir(), "wrapper.sh")
	requireNoError(t, os.WriteFile(path, []byte(script), 0o644))
	run := fmt.Sprintf("run: [sh, -c, '. %s', ", path)
	return loadShop(t, flag, longTimeout, append([]string{"run: [target/shop, ", run}, edits...)...)
}

func TestKillReachesADaemonBehindAWrapperScript(t *testing.T) {
	t.Parallel()
	const script = `perl -MPOSIX -e 'exit if fork; setsid; exec @ARGV' target/shop "$0"; exec sleep 600`
	t.Run("flawed", func(t *testing.T) {
		t.Parallel()
		loadWrappedShop(t, script, "-flaw=unawaited-send").requireViolations(t, killDuringSend, models.Lost)
	})
	t.Run("correct", func(t *testing.T) {
		t.Parallel()
		loadWrappedShop(t, script, "-fix=unawaited-send").requireViolations(t, killDuringSend)
	})
}

// superviseShop acts as an outside supervisor: it starts the shop once startScript exists, and ends it with the test.
func superviseShop(t *testing.T, startScript string) {
	const script = `until [ -e "$0" ]; do sleep 0.02; done; . "$0"; exec target/shop -flaw=unawaited-send`
	ctx, cancel := context.WithCancel(t.Context())
	command := exec.CommandContext(ctx, "sh", "-c", script, startScript)
	command.Dir = servicesDir
	requireNoError(t, command.Start())
	t.Cleanup(func() {
		cancel()
		_ = command.Wait()
	})
}

func TestProcessThatSurvivesItsKillMakesTheRunInconclusive(t *testing.T) {
	t.Parallel()
	for evidence, edits := range map[string][]string{
		"its port still accepts": nil,
		"is still open": {
			`, PORT: "${port}"`, "", "    failure: [409]\n", "",
			`http: {to: app, path: /orders, body: {customer: "${key}", note: "${id}", quantity: 1}}`, "sql: order.sql",
			"    like: place-order\n", "    like: place-order\n    sql: order.sql\n#",
		},
	} {
		t.Run(evidence, func(t *testing.T) {
			t.Parallel()
			startScript := filepath.Join(t.TempDir(), "start.sh")
			script := fmt.Sprintf(`export -p >%[1]s.new; mv %[1]s.new %[1]s; exec sleep 600`, startScript)
			s := loadWrappedShop(t, script, "unused", edits...)
			superviseShop(t, startScript)
			c, err := s.runScenario(t, killDuringSend)
			requireNoError(t, err)
			if reasons := strings.Join(c.InconclusiveReasons, "\n"); c.Verdict != models.Inconclusive || !strings.Contains(reasons, evidence) {
				t.Errorf("got %s with reasons %q, expected inconclusive", c.Verdict, reasons)
			}
		})
	}
}

func TestCommandsGetTheServiceFilesEnvAndNoExportedVariable(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	envFile := filepath.Join(dir, ".env")
	requireNoError(t, os.WriteFile(envFile, []byte("FILE=file-secret\r\nSHARED=file\r\nOWN=file\r\n"), 0o644))
	record := func(name string) string { return fmt.Sprintf("env >%s/%s", dir, name) }
	s := loadWrappedShop(t, record("process")+`; env; exec target/shop "$0"`, "-flaw=unawaited-send",
		"migrate:\n", fmt.Sprintf("env_file: %s\nenv: {SHARED: shared, OWN: shared}\n"+
			"setup: [{exec: [sh, -c, %q], env: {OWN: own}}]\nmigrate:\n  - {exec: [sh, -c, %q], env: {OWN: own}}\n", envFile, record("setup"), record("migrate")),
		"env: {DATABASE_URL", "env: {OWN: own, DATABASE_URL",
		"- topic: orders\n", fmt.Sprintf("- topic: orders\n        decode: [sh, -c, %q]\n", record("decode")+"; cat"))
	c := s.requireViolations(t, killDuringSend, models.Lost)
	for name, own := range map[string]string{"process": "own", "migrate": "own", "setup": "own", "decode": "shared"} {
		data, err := os.ReadFile(filepath.Join(dir, name))
		requireNoError(t, err)
		env := "\n" + string(data)
		for _, expected := range []string{"FILE=file-secret", "SHARED=shared", "OWN=" + own} {
			if !strings.Contains(env, "\n"+expected+"\n") {
				t.Errorf("%s did not get %s:%s", name, expected, env)
			}
		}
		if strings.Contains(env, "exported-") {
			t.Errorf("%s got an exported variable:%s", name, env)
		}
	}
	if log := c.Logs["app"]; !strings.Contains(log, "FILE=[hidden]") || strings.Contains(log, "-secret") {
		t.Errorf("the log does not hide the secrets:\n%s", log)
	}
}
