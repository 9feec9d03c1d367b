//go:build bench && linux

package bench

import (
	"cmp"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap"
	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/strategies/catalog"
)

func TestMain(m *testing.M) {
	live.Main(catalog.Main()...)
	m.Run()
}

// A job is a workload that both the command and the Go API can run. Its searches inject only short kills.
type job struct {
	operations, keys, clients int
	kills                     int           // kills of the app, spread evenly over the operations
	outage                    time.Duration // broker outage near the start of the run
	scenarios                 int           // number of copies of the scenario
	runs                      int           // for fuzz
}

const shortKillDuration = 100 * time.Millisecond

func (j job) workload() scenarios.Workload {
	return scenarios.Workload{Operations: j.operations, Keys: j.keys, Clients: j.clients, Eager: j.clients > 1}
}

func (j job) marshalYAML() string {
	var planned []string
	for i := range j.kills {
		planned = append(planned, fmt.Sprintf("{do: kill, after: db.commit, operation: %d}", 1+i*j.operations*9/10/j.kills))
	}
	if j.outage > 0 {
		planned = append(planned, fmt.Sprintf("{do: kill-server, to: broker, operation: 20, at: 0s, for: %s}", j.outage))
	}
	var text strings.Builder
	for i := range max(j.scenarios, 1) {
		fmt.Fprintf(&text, "---\nname: s%d\nworkload: {operations: %d, keys: %d, clients: %d, eager: %t}\nfaults: [%s]\n",
			i, j.operations, j.keys, j.clients, j.workload().Eager, strings.Join(planned, ", "))
	}
	return text.String()
}

// A dimension is one job parameter, with the sizes at which to measure it.
type dimension struct {
	command, parameter string
	sizes              []int
	newJob             func(n int) job
}

func threeMagnitudes(n int) []int { return []int{n, 10 * n, 100 * n} }

// buildDimensions varies one parameter at a time of a workload with the given number of operations.
func buildDimensions(operations, runs int, exploreSizes []int) []dimension {
	return []dimension{
		{"run", "operations", threeMagnitudes(operations / 10), func(n int) job { return job{operations: n, keys: 20, clients: 8} }},
		{"run", "keys", threeMagnitudes(operations / 100), func(n int) job { return job{operations: operations, keys: n, clients: 8} }},
		{"run", "clients", threeMagnitudes(2), func(n int) job { return job{operations: operations, keys: 200, clients: n} }},
		{"run", "kills", threeMagnitudes(operations / 1000), func(n int) job { return job{operations: operations, keys: 20, clients: 8, kills: n} }},
		{"run", "scenarios", threeMagnitudes(operations / 1000), func(n int) job { return job{operations: 10, keys: 2, clients: 2, scenarios: n} }},
		{"fuzz", "runs", threeMagnitudes(runs), func(n int) job { return job{operations: 4, keys: 2, clients: 2, runs: n} }},
		{"explore", "operations", exploreSizes, func(n int) job { return job{operations: n, keys: 1, clients: 1} }},
	}
}

// A measureFunc runs a job through the command or the Go API.
type measureFunc func(command, strategy string, j job) resourceUsage

func newCommandMeasurer(t *testing.T, world models.World) measureFunc {
	runner := newCommandRunner(t)
	return func(command, strategy string, j job) resourceUsage {
		runner.writeFile("job.yaml", j.marshalYAML())
		search := fmt.Sprint("--only kill --outage ", shortKillDuration)
		flags := map[string]string{"explore": search, "fuzz": fmt.Sprint(search, " --seed 0 --runs ", j.runs)}
		return runner.run("%s job.yaml --strategy %s --world %s %s", command, strategy, world, flags[command])
	}
}

func newAPIMeasurer(t *testing.T, worldOptions ...commitgap.Option) measureFunc {
	return func(command, name string, j job) resourceUsage {
		s, startTime := findStrategy(t, name), time.Now()
		options := append([]commitgap.Option{
			commitgap.Workload(j.workload()), commitgap.Only(faults.Kill), commitgap.Outage(shortKillDuration), commitgap.Runs(j.runs),
		}, worldOptions...)
		var result *models.Result
		switch command {
		case "run":
			result = commitgap.Run(silentT{t}, s, j.marshalYAML(), worldOptions...)
		case "fuzz":
			result = commitgap.Fuzz(silentT{t}, s, options...)
		default:
			result = commitgap.Explore(silentT{t}, s, options...)
		}
		if result.Verdict == models.Inconclusive {
			t.Errorf("%s of %s is inconclusive for %+v: %s", command, name, j, result.Incomplete)
		}
		return resourceUsage{seconds: time.Since(startTime).Seconds()}
	}
}

var measuredStrategies = []string{"half-message", "outbox", "cdc", "kafka-sync"}

func printGrowth(measure measureFunc, rows []dimension) {
	fmt.Printf("| Command | Grows in | `%s` | Peak MiB |\n|---|---|--:|--:|--:|--:|--:|\n", strings.Join(measuredStrategies, "` | `"))
	for _, row := range rows {
		var sizes []string
		for _, n := range row.sizes {
			sizes = append(sizes, format.Int(n))
		}
		fmt.Printf("| `%s` | %s: %s |", row.command, row.parameter, strings.Join(sizes, " / "))
		var peak int64
		for _, name := range measuredStrategies {
			var times []string
			for _, n := range row.sizes {
				c := measure(row.command, name, row.newJob(n))
				times, peak = append(times, fmt.Sprintf("%.2f", c.seconds)), max(peak, c.peakMiB)
			}
			fmt.Printf(" %s |", strings.Join(times, " / "))
		}
		fmt.Printf(" %s |\n", cmp.Or(strings.TrimPrefix(fmt.Sprint(peak), "0"), "-"))
	}
}

func TestGrowthInTheSimulator(t *testing.T) {
	rows := append(buildDimensions(10_000, 10_000, threeMagnitudes(1)), dimension{"run", "operations, with the broker down 10 min", threeMagnitudes(1000),
		func(n int) job { return job{operations: n, keys: 20, clients: 8, outage: 10 * time.Minute} }})
	t.Run("command", func(t *testing.T) { printGrowth(newCommandMeasurer(t, models.Sim), rows) })
	t.Run("Go API", func(t *testing.T) { printGrowth(newAPIMeasurer(t), rows) })
}

func TestGrowthOnRealServers(t *testing.T) {
	// Exploring makes one run per step, so a hundred operations would take hours.
	rows := buildDimensions(1000, 1, []int{1, 10})
	warmUpAndPrint := func(measure measureFunc) {
		for _, name := range measuredStrategies {
			measure("run", name, rows[0].newJob(100)) // downloads the servers, and starts those of a lab
		}
		printGrowth(measure, rows)
	}
	t.Run("command", func(t *testing.T) { warmUpAndPrint(newCommandMeasurer(t, models.Live)) })
	t.Run("Go API", func(t *testing.T) {
		lab, err := live.New(live.Options{})
		if err != nil {
			t.Fatal(err)
		}
		defer lab.Close()
		warmUpAndPrint(newAPIMeasurer(t, commitgap.On(lab), commitgap.Jobs(8)))
	})
}
