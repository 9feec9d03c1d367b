//go:build servers

package tests

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
)

// runAndReadResult runs the command, which must exit with the status, and returns its saved result.
func runAndReadResult(t *testing.T, status int, args ...string) *models.Result {
	t.Helper()
	out := t.TempDir()
	requireExit(t, exec.CommandContext(t.Context(), binary, append(args, "--out", out)...), status)
	result, err := files.ReadResult(filepath.Join(out, "result.json"))
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// checkConformance runs a suite in the simulator and on real servers. Each case must have the same
// violations in both, except those that depend on a race.
func checkConformance(t *testing.T, suite, database string) {
	simulated, live := runAndReadResult(t, 0, "run", suite), runAndReadResult(t, 0, "run", suite, "--world", "live", "--db", database)
	if len(simulated.Cases) != len(live.Cases) {
		t.Fatalf("%d cases in the simulator, %d on real servers", len(simulated.Cases), len(live.Cases))
	}
	for i, s := range simulated.Cases {
		r := live.Cases[i]
		if r.Scenario != s.Scenario || r.Subject != s.Subject || r.World != models.Live || r.Database.String() != database {
			t.Fatalf("case %d is %s on %s, in %s on %s", i, r.Scenario, r.Subject, r.World, r.Database)
		}
		if a, b := s.Broken()&^s.May, r.Broken()&^s.May; a != b {
			t.Errorf("%s on %s: [%s] in the simulator, [%s] on real servers", s.Scenario, s.Subject, a, b)
		}
		if s.Scenario == "crash-before-commit" && s.Subject == "kafka-sync" && (r.Metrics.Committed != 2 || r.Metrics.Delivered != 2) {
			t.Errorf("kafka-sync, killed before its commit: %+v", r.Metrics)
		}
	}
	t.Logf("%d cases in %.0f s", len(live.Cases), live.Stats.Seconds)
}

func TestCoreConformsOnPostgreSQL(t *testing.T) { checkConformance(t, "core", "postgres") }
func TestCoreConformsOnMySQL(t *testing.T)      { checkConformance(t, "core", "mysql") }
func TestOutagesConform(t *testing.T)           { checkConformance(t, "outages", "postgres") }
