package catalog_test

import (
	"runtime"
	"testing"

	"github.com/commitgap/commitgap"
	"github.com/commitgap/commitgap/internal/flawtest"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/catalog"
)

// errorIgnoringT discards failures, for searches that are expected to find anomalies.
type errorIgnoringT struct{ *testing.T }

func (errorIgnoringT) Errorf(string, ...any) {}

func findStrategy(t *testing.T, name string) strategies.Strategy {
	t.Helper()
	s, err := catalog.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestEveryStrategyIsValidAndUnique(t *testing.T) {
	seen := map[string]bool{}
	for _, s := range catalog.All() {
		if err := s.Validate(); err != nil || s.Summary == "" || seen[s.Name] {
			t.Errorf("%s: error %v, summary %q, repeated %t", s.Name, err, s.Summary, seen[s.Name])
		}
		seen[s.Name] = true
	}
	if len(flawtest.ExpectedAnomalies) != len(catalog.Flawed()) {
		t.Errorf("%d flawed variants, but expected anomalies for %d", len(catalog.Flawed()), len(flawtest.ExpectedAnomalies))
	}
}

// anonymize returns s without its name and summary, and the options to search it with.
func anonymize(s strategies.Strategy) (strategies.Strategy, []commitgap.Option) {
	options := []commitgap.Option{commitgap.PerKeyOrder(), commitgap.Outage(flawtest.Outage(s.Name))}
	s.Name, s.Summary = "unknown", ""
	return s, options
}

func checkFound(t *testing.T, result *models.Result, name string) {
	t.Helper()
	if result.Incomplete != "" || result.Searches[0].Inconclusive > 0 {
		t.Fatalf("incomplete: %q; searches: %+v", result.Incomplete, result.Searches)
	}
	if flawtest.Shown(result, name) == nil {
		t.Errorf("%s was not found; seen: %v", flawtest.ExpectedAnomalies[name], result.Searches[0].Seen)
	}
}

// replayWitness asserts that c's witness reproduces its anomaly kind, and returns the parsed witness.
func replayWitness(t *testing.T, s strategies.Strategy, c models.Case) scenarios.Scenario {
	t.Helper()
	result := commitgap.Run(errorIgnoringT{t}, s, c.WitnessText)
	if len(result.Cases) != 1 || !result.Cases[0].Broken().Has(c.Group.Kind) {
		t.Fatalf("witness does not reproduce %s:\n%s", c.Group.Kind, c.WitnessText)
	}
	witness, err := scenarios.Parse("witness", []byte(c.WitnessText))
	if err != nil {
		t.Fatal(err)
	}
	return witness[0]
}

// A two-fault exploration includes every one-fault run, so a flaw found with one fault needs no deeper search.
func TestExploringFindsEveryFlaw(t *testing.T) { exploreEveryFlaw(t, 1, 2) }

func exploreEveryFlaw(t *testing.T, faultCounts ...int) {
	for _, variant := range catalog.Flawed() {
		t.Run(variant.Name, func(t *testing.T) {
			s, options := anonymize(variant)
			result := flawtest.SearchUntilFound(variant.Name, func(faults int) *models.Result {
				return commitgap.Explore(errorIgnoringT{t}, s, append(options, commitgap.Faults(faults))...)
			}, faultCounts...)
			checkFound(t, result, variant.Name)
			for _, c := range result.Cases {
				if c.Group == nil {
					continue
				}
				if w := replayWitness(t, s, c); len(w.Faults) > 2 || w.Workload.Operations > 4 || w.World != 0 {
					t.Errorf("witness has more than 2 faults or 4 operations, or requires the simulator:\n%s", c.WitnessText)
				}
			}
		})
	}
}

func maxFaultCount() int {
	if testing.Short() {
		return 1
	}
	return 2
}

func TestFuzzingFindsEveryFlaw(t *testing.T) {
	for _, variant := range catalog.Flawed() {
		t.Run(variant.Name, func(t *testing.T) {
			s, options := anonymize(variant)
			// The largest budget is a tenth of the runs that fit in ten seconds.
			result := flawtest.SearchUntilFound(variant.Name, func(runs int) *models.Result {
				return commitgap.Fuzz(errorIgnoringT{t}, s, append(options, commitgap.Runs(runs))...)
			}, 500, 5000, 50_000)
			checkFound(t, result, variant.Name)
			for _, c := range result.Cases {
				if c.Group != nil {
					replayWitness(t, s, c)
				}
			}
		})
	}
}

func TestNoFalsePositives(t *testing.T) {
	correct := []string{"outbox", "cdc", "kafka-sync/consume-idempotent", "outbox/consume", "half-message", "outbox/xid-cursor", "outbox/leased"}
	for i, name := range correct {
		t.Run(name, func(t *testing.T) {
			options := []commitgap.Option{commitgap.Outage(flawtest.Outage(name)), commitgap.Jobs(runtime.GOMAXPROCS(0))}
			if i < 2 {
				options = append(options, commitgap.PerKeyOrder())
			}
			s := findStrategy(t, name)
			explored := commitgap.Explore(t, s, append(options, commitgap.Faults(maxFaultCount()))...)
			fuzzed := commitgap.Fuzz(t, s, append(options, commitgap.Runs(25_000*maxFaultCount()))...)
			for _, result := range []*models.Result{explored, fuzzed} {
				if result.Verdict != models.Pass || len(result.Searches[0].Fired) < 7 {
					t.Errorf("verdict %s, searches %v", result.Verdict, result.Searches)
				}
			}
		})
	}
}
