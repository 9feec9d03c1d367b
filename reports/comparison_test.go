package reports

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
	"github.com/commitgap/commitgap/models/merge"
)

// newComparisonResult has a strategy with duplicates, one with an outage limit, and one called name that loses messages.
func newComparisonResult(t testing.TB, name string) *models.Result {
	newWitnessCase := func(subject, scenario string) models.Case {
		c := renameCase(newCase(t, newDualWriteHistory(3, 2)), subject, scenario)
		c.AsExpected, c.Group = true, &models.Group{Kind: models.Lost, Cause: "a kill", Runs: 1}
		return c
	}
	newStrategyResult := func(name string, seen, outageViolations models.AnomalyCases, survives time.Duration) models.StrategyResult {
		times := models.Distribution{Samples: 2, Curve: []models.Quantile{{Percent: 50, Seconds: 0.002}, {Percent: 100, Seconds: 0.3}}}
		return models.StrategyResult{
			Name: name, Needs: "care for " + name, Cells: []models.Cell{{}, {Fault: faults.Kill, Seen: seen}},
			Outage: models.OutageTolerance{Survives: faults.Duration(survives), BreaksAt: faults.Duration(survives + time.Minute), Seen: outageViolations},
			Live: &models.LiveCosts{
				Sustained: models.SummaryStats{Median: 1500, Min: 1400, Max: 1720.4}, Latency: times, Lag: times, EndToEnd: times,
				Recoveries: []models.Recovery{{
					Fault:    faults.Spec{Do: faults.Kill, For: faults.Duration(time.Second)},
					Timeline: models.Timeline{FaultFrom: 1, FaultTo: 2, Delivered: [][2]float64{{0, 0.004}, {1.5, 0.6}}, Missing: []float64{1}},
				}},
			},
		}
	}
	lost := models.AnomalyCases{models.Lost: "kill-lost"}
	r := newResult(newWitnessCase("limited", "kill-lost"), newWitnessCase(name, "kill-lost"))
	r.Command, r.Comparison = "compare", &models.Comparison{Load: &models.Load{Repeats: 3}, Strategies: []models.StrategyResult{
		newStrategyResult(name, lost, lost, 0), newStrategyResult("limited", lost, lost, 7*time.Minute),
		newStrategyResult("valid", models.AnomalyCases{models.Duplicate: ""}, nil, time.Hour/2),
	}}
	return r
}

func TestComparisonRendersInEveryFormat(t *testing.T) {
	r := newComparisonResult(t, "lossy")
	assertContains(t, render(t, writeMarkdown, r), "| kill | **LOST** | **LOST** | duplicate |",
		"| longest outage survived | **NONE** | **7m** | no limit up to 30m |", "| delivered a second | 1,500 (1,400–1,720) |",
		"- **limited**: conditional. With the vendor default timeouts it keeps the contract while no outage lasts longer than 7m. At 8m: lost. It needs care for limited.")
	assertContains(t, render(t, HTML, r), "valid keeps at-least-once delivery under every fault tried.",
		`<td><a class="fail" href="#c1">LOST</a><td><a class="fail" href="#c0">LOST</a>`, `<rect class="band" x="196.0"`)
	if report := parseJUnit(t, r); report.Tests != 3 || report.Failures+report.Errors != 0 {
		t.Errorf("got %+v", report)
	}
	for _, columns := range []int{50, 100} {
		text := render(t, newTerminalWriter(Options{Width: columns}), r)
		text, last, _ := strings.Cut(text, "\nCOMPARED  ")
		for line := range strings.Lines(text) {
			if displayWidth(line)-1 > columns {
				t.Errorf("wider than %d: %s", columns, line)
			}
		}
		assertContains(t, text, "MEETS  valid", "BREAKS  lossy")
		if last != "1 meets the contract, 1 meets it on a condition, 1 breaks it\n" || strings.Contains(text, "EXPECTED") {
			t.Errorf("got:\n%s%s", text, last)
		}
	}
}

func TestAdviceMatchesComparisonResults(t *testing.T) {
	for expected, change := range map[string]func(*models.Comparison, *models.StrategyResult){
		"breaks It kept the contract under every simulated fault, and through outages of up to 30m with the vendor default timeouts. On real servers, after a kill of 1s: lost.": func(_ *models.Comparison, c *models.StrategyResult) {
			c.Live.Recoveries[0].Seen = models.AnomalyCases{models.Lost: ""}
		},
		"breaks It breaks the contract with no fault at all": func(_ *models.Comparison, c *models.StrategyResult) {
			c.Cells[0].Seen = models.AnomalyCases{models.Phantom: ""}
		},
		"unproven Some of its runs were inconclusive":                        func(_ *models.Comparison, c *models.StrategyResult) { c.Inconclusive = true },
		"conditional It keeps the contract with the vendor default timeouts": func(c *models.Comparison, _ *models.StrategyResult) { c.Contract.Delivery = models.ExactlyOnce },
	} {
		c := newComparisonResult(t, "lossy").Comparison
		change(c, &c.Strategies[2])
		a := buildAdvice(c, &c.Strategies[2])
		assertContains(t, string(a.Compliance)+" "+a.Text, expected)
	}
}

func TestMergedComparisonLinksToItsCases(t *testing.T) {
	dir := t.TempDir()
	requireNoError(t, Save(dir, newComparisonResult(t, "lossy")))
	saved, err := files.ReadResult(filepath.Join(dir, "result.json"))
	requireNoError(t, err)
	merged, err := merge.Results(newResultWithEveryStatus(t), saved)
	requireNoError(t, err)
	assertContains(t, render(t, HTML, merged), `<td><a class="fail" href="#c6">LOST</a><td><a class="fail" href="#c5">LOST</a>`, `id="overview"`)
}
