package main

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
)

// lossyScenario is a scenario whose subject loses a message that it is not expected to.
const lossyScenario = `format: 1
name: crash
strategies: [kafka-sync]
workload: {operations: 3}
faults:
  - {do: kill, after: db.commit, operation: 2}
`

func TestMain(m *testing.M) {
	runIfChildProcess()
	goleak.VerifyTestMain(m)
}

// requireExit runs a command line, which is split at spaces, and returns all that it printed. It ends the test unless the
// command exits with the status and prints each of the phrases, however they are wrapped.
func requireExit(t *testing.T, expected int, line string, phrases ...string) string {
	t.Helper()
	status, output := executeArgs(t, strings.Fields(line)...)
	if status != expected {
		t.Fatalf("commitgap %s: exit status %d, expected %d\n%s", line, status, expected, output)
	}
	unwrapped := strings.Join(strings.Fields(output), " ")
	for _, phrase := range phrases {
		if !strings.Contains(unwrapped, phrase) {
			t.Fatalf("commitgap %s does not print %q\n%s", line, phrase, output)
		}
	}
	return output
}

func executeArgs(t *testing.T, args ...string) (status int, output string) {
	var stdout, stderr bytes.Buffer
	status = execute(t.Context(), args, &stdout, &stderr)
	return status, stdout.String() + stderr.String()
}

// enterTempDir makes a new directory the working directory for the rest of the test.
func enterTempDir(t *testing.T) { t.Chdir(t.TempDir()) }

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	requireNoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	requireNoError(t, os.WriteFile(path, []byte(text), 0o644))
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	requireNoError(t, err)
	return string(data)
}

// readTree returns the files under a directory, by their paths from it.
func readTree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	requireNoError(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = readFile(t, dir, path)
		}
		return err
	}))
	return files
}

func readResult(t *testing.T, dir string) *models.Result {
	t.Helper()
	result, err := files.ReadResult(filepath.Join(dir, "result.json"))
	requireNoError(t, err)
	return result
}
