package compare

import (
	"context"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/sim"
	"github.com/commitgap/commitgap/strategies/catalog"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newSubject returns the built-in strategy builtIn, renamed to name.
func newSubject(t *testing.T, builtIn, name string) Subject {
	strategy, err := catalog.Find(builtIn)
	requireNoError(t, err)
	strategy.Name = name
	factory, err := sim.NewFactory(strategy)
	requireNoError(t, err)
	return Subject{Needs: strategy.Needs, Sim: factory}
}

func runComparison(t *testing.T, o Options, subjects ...Subject) (*models.Result, []models.StrategyResult) {
	o.Jobs = 2
	r, err := Run(t.Context(), subjects, o)
	requireNoError(t, err)
	if r.ExitStatus() != 0 || len(r.Comparison.Strategies) != len(subjects) {
		for _, c := range r.Cases {
			t.Log(c.Subject, c.Scenario, c.InconclusiveReasons)
		}
		t.Fatalf("exit status %d with %d strategies: %s", r.ExitStatus(), len(r.Comparison.Strategies), r.Incomplete)
	}
	return r, r.Comparison.Strategies
}

func kindsSeenUnder(c *models.StrategyResult, fault faults.Kind) models.Kinds {
	return c.Cells[slices.IndexFunc(c.Cells, func(cell models.Cell) bool { return cell.Fault == fault })].Seen.Kinds()
}

func TestResultIsIndependentOfStrategyName(t *testing.T) {
	_, original := runComparison(t, Options{}, newSubject(t, "outbox", "outbox"), newSubject(t, "dual-write", "dual-write"))
	_, swapped := runComparison(t, Options{}, newSubject(t, "outbox", "dual-write"), newSubject(t, "dual-write", "outbox"))
	for i, expected := range []models.Compliance{models.Meets, models.Breaks} {
		swapped[i].Name = original[i].Name
		if !reflect.DeepEqual(original[i], swapped[i]) {
			t.Errorf("under another name, %+v became %+v", original[i], swapped[i])
		}
		if got := swapped[i].Compliance(models.Contract{}); got != expected {
			t.Errorf("%s: %s, expected %s", original[i].Name, got, expected)
		}
	}
}

func TestContractAffectsComplianceButNotAnomalies(t *testing.T) {
	outbox := newSubject(t, "outbox", "outbox")
	for contract, expected := range map[models.Contract]models.Compliance{
		{Order: models.PerKey}: models.Meets, {Delivery: models.ExactlyOnce}: models.Breaks,
	} {
		_, results := runComparison(t, Options{Contract: contract}, outbox)
		c := &results[0]
		if got := c.Compliance(contract); got != expected || kindsSeenUnder(c, faults.Kill) != models.KindsOf(models.Duplicate) || kindsSeenUnder(c, 0) != 0 {
			t.Errorf("under %v it %s, with %+v", contract, got, c.Cells)
		}
	}
}

func TestEveryWitnessReplaysWithItsOwnFault(t *testing.T) {
	subjects := []Subject{newSubject(t, "half-message", "a"), newSubject(t, "kafka-sync", "b")}
	r, results := runComparison(t, Options{}, subjects...)
	replay := func(i int, seen models.AnomalyCases) (injected []faults.Fault) {
		for kind, name := range seen {
			cases := slices.DeleteFunc(slices.Clone(r.Cases), func(c models.Case) bool { return c.Subject != results[i].Name || c.Scenario != name })
			if len(cases) != 1 {
				t.Fatalf("%d cases are called %s", len(cases), name)
			}
			witness, err := scenarios.Parse(name, []byte(cases[0].WitnessText))
			requireNoError(t, err)
			h, err := runner.RunOnce(t.Context(), subjects[i].Sim, witness[0])
			requireNoError(t, err)
			if checked := new(checker.Checker).Check(h); !checked.Violations.Has(kind) {
				t.Errorf("%s shows %q:\n%s", name, checked.Violations, cases[0].WitnessText)
			}
			injected = append(injected, witness[0].Faults...)
		}
		return injected
	}
	for i, c := range results {
		for _, cell := range c.Cells {
			for kind, name := range cell.Seen {
				// The shrinker may add a wait, so that a witness does not depend on timing.
				injected := replay(i, models.AnomalyCases{kind: name})
				if (len(injected) > 0 || cell.Fault != 0) && !slices.ContainsFunc(injected, func(f faults.Fault) bool { return f.Do == cell.Fault }) {
					t.Errorf("%s of %s has the faults %v", name, c.Name, injected)
				}
			}
		}
		var duration time.Duration
		for _, f := range replay(i, c.Outage.Seen) {
			duration += f.Length()
		}
		if len(c.Outage.Seen) != 1 || duration > max(time.Duration(c.Outage.BreaksAt), time.Millisecond) {
			t.Errorf("%s: %+v, with a witness of %s", c.Name, c.Outage, duration)
		}
	}

	// RocketMQ parks a message within one or two sweeps of its check budget.
	defaults, tolerance := models.StockTimers(), results[0].Outage
	if difference := time.Duration(tolerance.Survives) - defaults.CheckBudget(); difference.Abs() > time.Duration(defaults.Check) || tolerance.BreaksAt != tolerance.Survives+faults.Duration(10*time.Second) {
		t.Errorf("half-message: %+v, with a check budget of %s", tolerance, defaults.CheckBudget())
	}
	if got := [2]models.Compliance{results[0].Compliance(models.Contract{}), results[1].Compliance(models.Contract{})}; got != [2]models.Compliance{models.Conditional, models.Breaks} {
		t.Errorf("got %v", got)
	}
}

func TestCostsExcludeIdlePolls(t *testing.T) {
	_, results := runComparison(t, Options{}, newSubject(t, "dual-write", "plain"), newSubject(t, "outbox", "outbox"))
	plain, outbox := results[0].Simulated, results[1].Simulated
	// One insert, plus the relay's select and delete. Its twenty empty polls per second must not be counted.
	if extra := outbox.RoundTrips - plain.RoundTrips; extra < 2.5 || extra > 3.5 {
		t.Errorf("the outbox takes %.1f more round trips", extra)
	}
	if plain.RowsWritten != 2 || outbox.RowsWritten != 4 || outbox.Messages != 1 {
		t.Errorf("got %+v and %+v", plain, outbox)
	}
	if poll := models.StockTimers().Poll; outbox.MedianLag < poll/4 || outbox.MedianLag > poll {
		t.Errorf("a median lag of %v", outbox.MedianLag)
	}
}

func TestInterruptedComparisonIsInconclusive(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	subjects := []Subject{newSubject(t, "dual-write", "first"), newSubject(t, "dual-write", "second")}
	r, err := Run(ctx, subjects, Options{Progress: func(runner.Progress) { cancel() }})
	requireNoError(t, err)
	if r.ExitStatus() != 3 || len(r.Comparison.Strategies) != 1 {
		t.Errorf("exit status %d with %d strategies", r.ExitStatus(), len(r.Comparison.Strategies))
	}
}

// The simulator replaces the real servers here, so the expected values are known.
func TestLoadMeasurements(t *testing.T) {
	subjects := []Subject{newSubject(t, "outbox", "outbox"), newSubject(t, "dual-write/send-first", "send-first")}
	for i := range subjects {
		subjects[i].Live = subjects[i].Sim
	}
	_, results := runComparison(t, Options{Sampling: Sampling{Repeats: 1, Duration: time.Second / 2}}, subjects...)
	outbox, control := results[0].Live, results[1].Live
	if outbox.Runs != 3 || outbox.Latency.Samples != fixedRate/2 || outbox.Sustained.Median < 0.8*outbox.Written.Median || outbox.Written.Median == 0 {
		t.Errorf("got %+v", outbox)
	}
	kill := outbox.Recoveries[0]
	if duration := kill.Timeline.FaultTo - kill.Timeline.FaultFrom; kill.Fault.Process != "relay" || kill.Duplicates.Median == 0 || kill.Missing.Max != 0 || duration < 0.99 || duration > 1.01 {
		t.Errorf("got %+v", kill)
	}
	if seen := control.Recoveries[0].Seen; seen[models.Phantom] == "" {
		t.Errorf("a kill after the control's send showed %v", seen)
	}
}
