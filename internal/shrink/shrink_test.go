package shrink

import (
	"context"
	"testing"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/planner"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/sim"
	"github.com/commitgap/commitgap/strategies/halfmessage"
)

// manySitesScenario loses a message of half-message under some schedules. Its check-backs pass thousands of sites, and no
// timing variant loses the message under all schedules.
const manySitesScenario = `
seed: 135
workload: {operations: 4, clients: 3, messages: [3, 1, 1], eager: true}
faults:
  - {do: kill-server, after: broker.commit, operation: 4, to: broker}
  - {do: partition, before: db.commit, operation: 3, for: 13s}
timers: {poll: 100ms, lease: 750ms, check: 100ms, checks: 35}
`

// A countingFactory counts the round trips of all runs in its environments.
type countingFactory struct {
	driver.EnvironmentFactory
	roundTrips int
}

func (f *countingFactory) Acquire() driver.Environment {
	return countingEnvironment{f.EnvironmentFactory.Acquire(), &f.roundTrips}
}

type countingEnvironment struct {
	driver.Environment
	roundTrips *int
}

func (e countingEnvironment) Run(ctx context.Context, d *driver.Driver) error {
	err := e.Environment.Run(ctx, d)
	*e.roundTrips += d.History().Costs.RoundTrips
	return err
}

func minimizeManySites(t testing.TB) (witness scenarios.Scenario, roundTrips int) {
	t.Helper()
	simulator, err := sim.NewFactory(halfmessage.Strategy())
	if err != nil {
		t.Fatal(err)
	}
	factory := &countingFactory{EnvironmentFactory: simulator}
	r := runner.New(factory)
	defer r.Close()
	c, _, err := Minimize(t.Context(), r, planner.Constraints{MaxFaults: 3}, parseScenario(t, manySitesScenario), models.Lost)
	if err != nil {
		t.Fatal(err)
	}
	if !c.Broken().Has(models.Lost) {
		t.Fatalf("the witness shows %v, expected lost", c.Broken())
	}
	return parseScenario(t, c.WitnessText), factory.roundTrips
}

func parseScenario(t testing.TB, text string) scenarios.Scenario {
	t.Helper()
	parsed, err := scenarios.Parse("scenario.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return parsed[0]
}

func TestMinimizeBoundsWorkOnManySites(t *testing.T) {
	witness, roundTrips := minimizeManySites(t)
	if limit := 2_000_000; roundTrips > limit {
		t.Errorf("Minimize made %d round trips, expected at most %d", roundTrips, limit)
	}
	if witness.Seed != 0 {
		t.Errorf("the witness has seed %d, expected the default schedule", witness.Seed)
	}
	if witness.Workload.Operations >= 4 {
		t.Errorf("the witness has %d operations, expected fewer than the scenario's 4", witness.Workload.Operations)
	}
}

func BenchmarkMinimize(b *testing.B) {
	var roundTrips int
	for b.Loop() {
		_, roundTrips = minimizeManySites(b)
	}
	b.ReportMetric(float64(roundTrips), "roundtrips/op")
}
