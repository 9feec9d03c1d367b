package sim_test

import (
	"bytes"
	"testing"
	"time"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/internal/search"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/sim"
	"github.com/commitgap/commitgap/strategies/catalog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func newFactory(name string) driver.EnvironmentFactory {
	return must(sim.NewFactory(must(catalog.Find(name))))
}

// runSuite returns a suite's cases, by scenario and subject.
func runSuite(t *testing.T, name string, seed uint64) map[[2]string]models.Case {
	var jobs []runner.Job
	for _, s := range must(scenarios.Suite(name)) {
		for _, strategy := range s.Strategies {
			s.Seed = seed
			jobs = append(jobs, runner.Job{Factory: newFactory(strategy), Scenario: s})
		}
	}
	cases := map[[2]string]models.Case{}
	for _, c := range must(runner.Run(t.Context(), jobs, runner.Options{Jobs: 2})).Cases {
		cases[[2]string{c.Scenario, c.Subject}] = c
		if !c.AsExpected || !c.CrossChecked {
			t.Errorf("%s on %s, seed %d: %s with %v; inconclusive reasons: %v", c.Scenario, c.Subject, seed, c.Verdict, c.Counts, c.InconclusiveReasons)
		}
	}
	return cases
}

// A suite that passed only under the default schedule would fail on real servers.
func TestSuitesPassUnderManySchedules(t *testing.T) {
	for seed := range uint64(10) {
		runSuite(t, "core", seed)
		runSuite(t, "outages", seed)
	}
}

func TestSuitesAllowNoAnomaliesForCorrectStrategies(t *testing.T) {
	for _, suite := range scenarios.Suites() {
		for _, s := range must(scenarios.Suite(suite)) {
			for _, name := range []string{"outbox", "cdc", "kafka-sync/consume-idempotent", "outbox/leased", "half-message"} {
				if s.May[name] != 0 || s.Expect[name] != 0 && name != "half-message" {
					t.Errorf("scenario %s allows anomalies for %s", s.Name, name)
				}
			}
		}
	}
}

func TestVendorDefaultTimers(t *testing.T) {
	cases := runSuite(t, "stock", 0)
	getMetrics := func(scenario, subject string) *models.Metrics { return cases[[2]string{scenario, subject}].Metrics }
	if lag := time.Duration(getMetrics("stock-no-fault", "half-message/check-only").MedianLag); lag < 6*time.Second {
		t.Errorf("check-only delivered after %s, before any check-back", lag)
	}
	if lag := time.Duration(getMetrics("stock-no-fault", "half-message").LongestLag); lag > time.Second {
		t.Errorf("half-message delivered after %s", lag)
	}
	if after := time.Duration(getMetrics("stock-away-8m", "half-message").ParkedAfter); after < 7*time.Minute || after > 8*time.Minute {
		t.Errorf("parked after %s", after)
	}
	if m := getMetrics("stock-half-message-fails", "half-message/check-only"); m.Committed != m.Operations-1 || m.Delivered != m.Committed {
		t.Errorf("after a failed half message: %+v", m)
	}
}

func TestKafkaSyncCommitsNothingWhenKilledBeforeItsCommit(t *testing.T) {
	m := runSuite(t, "core", 0)[[2]string{"crash-before-commit", "kafka-sync"}].Metrics
	if m.Operations != 3 || m.Committed != 2 || m.Delivered != 2 {
		t.Errorf("%+v", m)
	}
}

// For every strategy, a run must not depend on earlier runs in the same world, and both checkers must agree on it.
func TestRunsAreRepeatableAndCheckersAgree(t *testing.T) {
	for _, strategy := range catalog.All() {
		factory := newFactory(strategy.Name)
		properties := must(search.NewPropertyRunner(t.Context(), factory, search.Config{Faults: 4, Only: faults.Kinds()}))
		generator := rapid.SliceOfN(properties.Space.Generator(), 4, 4)
		for seed := range 8 {
			var jobs []runner.Job
			for _, s := range generator.Example(seed) {
				s.Contract.Order = models.PerKey
				jobs = append(jobs, runner.Job{Factory: factory, Scenario: s})
			}
			for i, c := range must(runner.Run(t.Context(), jobs, runner.Options{Jobs: 1})).Cases {
				var reused, fresh bytes.Buffer
				mustSucceed(files.WriteHistory(&reused, c.History))
				mustSucceed(files.WriteHistory(&fresh, must(runner.RunOnce(t.Context(), factory, jobs[i].Scenario))))
				if !bytes.Equal(reused.Bytes(), fresh.Bytes()) {
					t.Fatalf("%s: the histories differ for\n%s", strategy.Name, jobs[i].Scenario.Marshal())
				}
			}
		}
	}
}
