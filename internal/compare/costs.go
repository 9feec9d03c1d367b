package compare

import (
	"context"
	"math"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// measureSimulatedCosts measures the cost of one operation in the simulator.
func (ev *evaluation) measureSimulatedCosts(ctx context.Context) error {
	const seconds = 120
	newScenario := func(rate int, timers models.Timers) scenarios.Scenario {
		workload := scenarios.Workload{Operations: rate*seconds + 1, Keys: 32, Rate: rate}
		return scenarios.Scenario{Name: "costs", Workload: workload, Contract: ev.contract, Timers: timers}
	}
	// The first two runs have the same duration and differ only in rate, so startup, probes and idle polls cancel out.
	// The last run's rate is not in phase with any vendor default timer.
	cases, err := ev.runScenarios(ctx, ev.Sim, newScenario(1, models.Timers{}), newScenario(2, models.Timers{}), newScenario(7, models.StockTimers()))
	if err != nil {
		return err
	}
	lowRate, highRate, defaultTimerMetrics := &cases[0], &cases[1], cases[2].Metrics
	marginalCost := func(cost func(models.Costs) int) float64 {
		perOperation := float64(cost(highRate.History.Costs)-cost(lowRate.History.Costs)) / seconds
		return math.Round(max(perOperation, 0)*10) / 10
	}
	ev.Simulated = models.SimulatedCosts{
		RoundTrips:  marginalCost(func(c models.Costs) int { return c.RoundTrips }),
		RowsWritten: marginalCost(func(c models.Costs) int { return c.RowsWritten }),
		Messages:    marginalCost(func(c models.Costs) int { return c.MessagesSent }),
		MedianLag:   defaultTimerMetrics.MedianLag, LongestLag: defaultTimerMetrics.LongestLag,
	}
	ev.publisherRole = findPublisherRole(lowRate.History)
	return nil
}

// findPublisherRole returns the role of the first process that sent to the broker.
func findPublisherRole(h *models.History) string {
	for _, e := range h.Events {
		if e.Type == models.StepAfter && e.Step == faults.BrokerSend {
			return h.Processes[e.Process].Role
		}
	}
	return ""
}
