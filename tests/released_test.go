//go:build servers

package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
)

func TestReleasedServiceWitnessesReplay(t *testing.T) {
	dir, out := t.TempDir(), t.TempDir()
	requireNoError(t, os.CopyFS(dir, os.DirFS("testdata/released/format-1/service")))
	schema, err := os.ReadFile("testdata/verdicts/schema.sql")
	requireNoError(t, err)
	requireNoError(t, os.WriteFile(filepath.Join(dir, "schema.sql"), schema, 0o644))
	requireExit(t, exec.Command("go", "build", "-C", "testdata/verdicts", "-o", filepath.Join(dir, "orders"), "."), 0)

	replay := exec.Command(binary, "run", "witnesses", "--service", "commitgap.yaml", "--servers", "native", "--out", out)
	replay.Dir = dir
	output := requireExit(t, replay, 1)
	result, err := files.ReadResult(filepath.Join(out, "result.json"))
	requireNoError(t, err)
	if len(result.Cases) != 3 || result.Incomplete != "" {
		t.Fatalf("expected a complete result with 3 cases\n%s", output)
	}
	for _, c := range result.Cases {
		if c.Verdict != models.Fail || !c.Broken().Has(models.Lost) {
			t.Errorf("%s has the verdict %s with %q, expected lost\n%s", c.Scenario, c.Verdict, c.Broken(), output)
		}
	}
}
