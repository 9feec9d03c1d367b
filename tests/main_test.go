//go:build servers

// Package tests runs the built command from end to end, as a user would.
package tests

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// binary is the command, built once for all tests.
var binary string

func TestMain(m *testing.M) {
	if err := buildAndRun(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func buildAndRun(m *testing.M) error {
	dir, err := os.MkdirTemp("", "commitgap-tests-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Under root, servers run as another user, who must be able to reach the binary.
	if err := os.Chmod(dir, 0o755); err != nil {
		return err
	}
	binary = filepath.Join(dir, "commitgap")
	if output, err := exec.Command("go", "build", "-o", binary, "../cmd/commitgap").CombinedOutput(); err != nil {
		return fmt.Errorf("building the command: %w\n%s", err, output)
	}
	m.Run()
	return nil
}

// runCommitgap runs the command, and returns its exit status and combined output.
func runCommitgap(t *testing.T, args ...string) (status int, output string) {
	t.Helper()
	return runToCompletion(t, exec.CommandContext(t.Context(), binary, args...))
}

// runToCompletion runs any program, and returns its exit status and combined output.
func runToCompletion(t *testing.T, cmd *exec.Cmd) (status int, output string) {
	t.Helper()
	combinedOutput, err := cmd.CombinedOutput()
	if err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return cmd.ProcessState.ExitCode(), string(combinedOutput)
}

// requireExit runs a program, and fails the test unless it exits with the status and prints each of the phrases.
func requireExit(t *testing.T, cmd *exec.Cmd, expected int, phrases ...string) (output string) {
	t.Helper()
	status, output := runToCompletion(t, cmd)
	if status != expected {
		t.Fatalf("%s: exit status %d, expected %d\n%s", cmd, status, expected, output)
	}
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			t.Fatalf("%s does not print %q\n%s", cmd, phrase, output)
		}
	}
	return output
}
