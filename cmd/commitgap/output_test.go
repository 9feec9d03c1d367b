package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"strings"
	"testing"
)

// requireUnchanged fails unless each of files is in dir with the same content.
func requireUnchanged(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	actual := readTree(t, dir)
	for name, content := range files {
		if actual[name] != content {
			t.Fatalf("%s/%s was changed or removed", dir, name)
		}
	}
}

func TestOutKeepsWitnesses(t *testing.T) {
	enterTempDir(t)
	requireExit(t, 1, "explore --strategy kafka-sync --out out")
	witnesses := readTree(t, "out/witnesses")
	requireNoError(t, os.Symlink("out", "link"))
	for _, line := range []string{"run out/witnesses --out out", "run link/witnesses --out out", "explore --strategy kafka-sync --out link"} {
		requireExit(t, 1, line)
		if actual := readTree(t, "out/witnesses"); !maps.Equal(actual, witnesses) {
			t.Fatalf("%s changed %d witnesses to %d", line, len(witnesses), len(actual))
		}
	}

	// Manifests of format 1 may list witnesses.
	entries := ""
	for name, content := range witnesses {
		entries += fmt.Sprintf(`"witnesses/%s": ["%x"],`, name, sha256.Sum256([]byte(content)))
	}
	const manifest = "out/.commitgap-manifest.json"
	writeFile(t, manifest, strings.Replace(readFile(t, manifest), `"files": {`, `"files": {`+entries, 1))
	requireExit(t, 0, "run core/no-fault --out out")
	requireUnchanged(t, "out/witnesses", witnesses)
}

func TestAWitnessWithOtherContentGetsANewName(t *testing.T) {
	first := saveLossReport(t)
	writeFile(t, "other.yaml", strings.Replace(lossyScenario, "operation: 2", "operation: 1", 1))
	requireExit(t, 1, "run other.yaml --out out")
	second := readResult(t, "out").Cases[0]
	if first.WitnessText == second.WitnessText || !strings.Contains(readFile(t, "out/report.html"), second.Witness) {
		t.Errorf("report.html does not name a second witness, %s", second.Witness)
	}
	requireUnchanged(t, "out", map[string]string{first.Witness: first.WitnessText, second.Witness: second.WitnessText})
	requireExit(t, 1, "run lossy.yaml --out out", "out/"+first.Witness)
}

func TestOutKeepsACheckedHistory(t *testing.T) {
	c := saveLossReport(t)
	history := map[string]string{c.HistoryFile: readFile(t, "out", c.HistoryFile)}
	requireNoError(t, os.Symlink("out/"+c.HistoryFile, "link.json"))
	requireExit(t, 1, "check link.json --order per-key --out out")
	requireUnchanged(t, "out", history)
	requireExit(t, 0, "run core/no-fault --out out")
	requireUnchanged(t, "out", history)
}

func TestReportKeepsItsInputs(t *testing.T) {
	saveLossReport(t)
	files := readTree(t, "out")
	delete(files, ".commitgap-manifest.json")
	requireNoError(t, os.Symlink("out/result.json", "link.json"))
	for _, input := range []string{"out", "link.json"} {
		requireNoError(t, os.Remove("out/report.html"))
		requireExit(t, 1, "report "+input+" --out out")
		requireUnchanged(t, "out", files)
		if count := len(readTree(t, "out")); count != len(files)+1 {
			t.Fatalf("out has %d files, expected %d", count, len(files)+1)
		}
	}

	requireExit(t, 0, "run --shard 1/2 --out shard")
	shard := readTree(t, "shard")
	requireExit(t, 2, "report shard link.json --out out", "would replace the input")
	requireExit(t, 2, "report shard --out shard", "would replace the input")
	requireUnchanged(t, "out", files)
	requireUnchanged(t, "shard", shard)
	requireExit(t, 0, "run core/no-fault --out out")
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, errors.ErrUnsupported }

func TestViolationTakesPrecedenceOverLaterError(t *testing.T) {
	enterTempDir(t)
	writeFile(t, "lossy.yaml", lossyScenario)
	writeFile(t, "expected.yaml", lossyScenario+"expect: {kafka-sync: [lost]}\n")
	for file, expected := range map[string]int{"lossy.yaml": 1, "expected.yaml": 3} {
		if status := execute(t.Context(), []string{"run", file}, failingWriter{}, io.Discard); status != expected {
			t.Errorf("%s: exit status %d, expected %d", file, status, expected)
		}
	}
}
