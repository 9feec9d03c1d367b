//go:build bench && unix

package bench

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/commitgap/commitgap"
	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/catalog"
)

const repeats = 5

func getCPUTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// A throughput is the work done per CPU-second.
type throughput struct{ runs, roundTrips float64 }

// measureThroughput runs work on one core.
func measureThroughput(t *testing.T, work func() (runs, roundTrips int)) throughput {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	before := getCPUTime(t)
	runs, roundTrips := work()
	seconds := (getCPUTime(t) - before).Seconds()
	return throughput{float64(runs) / seconds, float64(roundTrips) / seconds}
}

func maxThroughput(a, b throughput) throughput {
	if b.runs > a.runs {
		return b
	}
	return a
}

// silentT discards a check's failures and logs.
type silentT struct{ *testing.T }

func (silentT) Logf(string, ...any)   {}
func (silentT) Errorf(string, ...any) {}

func findStrategy(t *testing.T, name string) strategies.Strategy {
	s, err := catalog.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// runFuzzJob fuzzes the baseline's workload: ten operations, two keys, two clients and one kill.
func runFuzzJob(t *testing.T, name string, runs, jobs int, extraOptions ...commitgap.Option) *models.Result {
	options := []commitgap.Option{
		commitgap.Workload(scenarios.Workload{Operations: 10, Keys: 2, Clients: 2}),
		commitgap.Only(faults.Kill), commitgap.Faults(1), commitgap.Runs(runs), commitgap.Jobs(jobs),
	}
	result := commitgap.Fuzz(silentT{t}, findStrategy(t, name), append(options, extraOptions...)...)
	if result.Stats.Runs != runs || result.Verdict == models.Inconclusive {
		t.Fatalf("%s: %s after %d runs: %s", name, result.Verdict, result.Stats.Runs, result.Incomplete)
	}
	return result
}

func TestFuzzingSpeed(t *testing.T) {
	names := []string{"outbox", "cdc", "half-message", "kafka-sync"}
	var baseline throughput
	throughputs := make([]throughput, len(names))
	// Interleaving the measurements spreads machine noise evenly.
	for range repeats {
		baseline = maxThroughput(baseline, measureThroughput(t, func() (int, int) { return runBaseline(t, 4000, false) }))
		for i, name := range names {
			throughputs[i] = maxThroughput(throughputs[i], measureThroughput(t, func() (int, int) {
				stats := runFuzzJob(t, name, 30_000, 1).Stats
				return stats.Runs, stats.Steps
			}))
		}
	}
	fmt.Println("| On one core | Runs a CPU-second | Round trips a run | ns a round trip | Runs against the baseline |\n|---|--:|--:|--:|--:|")
	names, throughputs = slices.Insert(names, 0, "testing/synctest"), slices.Insert(throughputs, 0, baseline)
	for i, p := range throughputs {
		fmt.Printf("| `%s` | %s | %.0f | %.0f | %.1f× |\n", names[i], format.Int(int(p.runs)), p.roundTrips/p.runs, 1e9/p.roundTrips, p.runs/baseline.runs)
	}
}

func TestTwoJobs(t *testing.T) {
	one, two := 1e9, 1e9
	for range repeats {
		one = min(one, runFuzzJob(t, "outbox", 50_000, 1).Stats.Seconds)
		two = min(two, runFuzzJob(t, "outbox", 50_000, 2).Stats.Seconds)
	}
	fmt.Printf("Two jobs do %.2f times the runs a second of one.\n", one/two)
}

func TestExploringSpeed(t *testing.T) {
	fmt.Println("| `explore` | Injection points | Runs, one fault | Seconds | Runs, two faults | Seconds |\n|---|--:|--:|--:|--:|--:|")
	for _, name := range []string{"outbox", "cdc", "half-message", "half-message/check-only", "kafka-sync"} {
		one := commitgap.Explore(silentT{t}, findStrategy(t, name))
		two := commitgap.Explore(silentT{t}, findStrategy(t, name), commitgap.Faults(2))
		if one.Incomplete+two.Incomplete != "" {
			t.Fatal(one.Incomplete, two.Incomplete)
		}
		fmt.Printf("| `%s` | %d | %s | %.2f | %s | %.1f |\n", name, one.Searches[0].SitesKnown,
			format.Int(one.Stats.Runs), one.Stats.Seconds, format.Int(two.Stats.Runs), two.Stats.Seconds)
	}
}

func TestOneLargeRun(t *testing.T) {
	slowest, longest := "", 0.0
	for _, s := range slices.Concat(catalog.Main()[:7], catalog.Relatives()) {
		result := commitgap.Run(silentT{t}, s, "workload: {operations: 100000, keys: 10000, clients: 16, eager: true}")
		if result.Verdict != models.Pass {
			t.Fatalf("%s: %s", s.Name, result.Verdict)
		}
		if result.Stats.Seconds > longest {
			slowest, longest = s.Name, result.Stats.Seconds
		}
	}
	fmt.Printf("A run of 100,000 operations on 10,000 keys takes at most %.1f s, for %s.\n", longest, slowest)
}
