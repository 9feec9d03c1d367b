//go:build servers

package tests

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/commitgap/commitgap/internal/flawtest"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
	"github.com/commitgap/commitgap/strategies/catalog"
)

// exploreVariant explores a variant in the simulator with each of faultCounts, until it finds an expected anomaly.
func exploreVariant(t *testing.T, variant string, faultCounts ...int) *models.Result {
	args := []string{"explore", "--strategy", variant, "--order", "per-key"}
	if outage := flawtest.Outage(variant); outage > 0 {
		args = append(args, "--outage", outage.String())
	}
	return flawtest.SearchUntilFound(variant, func(faults int) *models.Result {
		out := t.TempDir()
		status, output := runCommitgap(t, append(args, "--faults", strconv.Itoa(faults), "--out", out)...)
		result, err := files.ReadResult(filepath.Join(out, "result.json"))
		if err != nil || status > 1 {
			t.Fatalf("exit status %d, error %v\n%s", status, err, output)
		}
		return result
	}, faultCounts...)
}

// replayLive runs the cases' witnesses on real servers, where each must reproduce its anomaly.
func replayLive(t *testing.T, found []models.Case) {
	dir := t.TempDir()
	args := []string{"run", "--world", "live", "--jobs", "4"} // other tests use the cores too, and witnesses need punctual timers
	for i, c := range found {
		path := filepath.Join(dir, strconv.Itoa(i)+".yaml")
		if err := os.WriteFile(path, []byte(c.WitnessText), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, path)
	}
	live := runAndReadResult(t, 1, args...)
	if len(live.Cases) != len(found) {
		t.Fatalf("%d of %d witnesses ran: %s", len(live.Cases), len(found), live.Incomplete)
	}
	for i, c := range found {
		if r := live.Cases[i]; !r.Broken().Has(c.Group.Kind) || r.Verdict != models.Fail {
			t.Errorf("real servers gave %s [%s] %v, not %s, for\n%s", r.Verdict, r.Broken(), r.InconclusiveReasons, c.Group.Kind, c.WitnessText)
		}
	}
	t.Logf("%d witnesses in %.0f s", len(found), live.Stats.Seconds)
}

func TestEachVariantsWitnessFailsOnRealServers(t *testing.T) {
	var found []models.Case
	for _, variant := range catalog.Flawed() {
		matching := flawtest.Shown(exploreVariant(t, variant.Name, 1, 2), variant.Name)
		if matching == nil {
			t.Fatalf("%s: %s was not found", variant.Name, flawtest.ExpectedAnomalies[variant.Name])
		}
		found = append(found, matching[0])
	}
	replayLive(t, found)
}
