//go:build bench && unix

package bench

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/internal/flawtest"
	"github.com/commitgap/commitgap/internal/search"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/sim"
	"github.com/commitgap/commitgap/strategies/catalog"
)

const (
	seedCount = 5
	notFound  = math.MaxInt
)

func TestRunsUntilTheFirstFinding(t *testing.T) {
	fmt.Println("| Variant | Shows | `explore` | `fuzz` | Random kills |\n|---|---|--:|--:|--:|")
	for _, variant := range catalog.Flawed() {
		factory, err := sim.NewFactory(variant)
		if err != nil {
			t.Fatal(err)
		}
		config := search.Config{Outage: flawtest.Outage(variant.Name)}
		config.Jobs, config.Base.Contract.Order = runtime.GOMAXPROCS(0), models.PerKey
		requireResult := func(result *models.Result, err error) *models.Result {
			if err != nil {
				t.Fatal(err)
			}
			return result
		}
		firstFindingRun := func(result *models.Result) int {
			run := notFound
			for _, c := range flawtest.Shown(result, variant.Name) {
				run = min(run, c.Group.First)
			}
			return run
		}
		medianRuns := func(config search.Config) string {
			found := make([]int, seedCount)
			for i := range found {
				found[i] = firstFindingRun(flawtest.SearchUntilFound(variant.Name, func(runs int) *models.Result {
					config.Seed, config.Runs = uint64(i+1), runs
					return requireResult(search.Fuzz(t.Context(), factory, config))
				}, 100, 1000, 10_000, 100_000))
			}
			slices.Sort(found)
			return formatRun(found[seedCount/2])
		}

		explored := firstFindingRun(flawtest.SearchUntilFound(variant.Name, func(faults int) *models.Result {
			config.Faults = faults
			return requireResult(search.Explore(t.Context(), factory, config))
		}, 1, 2))
		config.Faults = 3
		fuzzed := medianRuns(config)
		config.ByClock, config.Only = true, []faults.Kind{faults.Kill}
		fmt.Printf("| `%s` | %s | %s | %s | %s |\n", variant.Name, flawtest.ExpectedAnomalies[variant.Name], formatRun(explored), fuzzed, medianRuns(config))
	}
}

func formatRun(run int) string {
	if run == notFound {
		return "not found"
	}
	return format.Int(run)
}
