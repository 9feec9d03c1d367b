// Package explain converts a history into a case, with an explanation and a suggested fix for each kind of anomaly.
package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/models/spec"
)

const (
	crossCheckTimeout     = 500 * time.Millisecond
	maxAnomaliesPerKind   = 20 // listed in a case; all are counted
	maxReasonsPerCategory = 10 // for invalid reasons, and for unfired faults
)

// A caseBuilder queries the history that its Checker checked last.
type caseBuilder struct{ *checker.Checker }

// NewCase checks, cross-checks and explains h. The case retains h, so the caller must not reuse it. An error means that
// the two checkers disagree; the case is then inconclusive.
func NewCase(h *models.History) (models.Case, error) {
	b := caseBuilder{new(checker.Checker)}
	result := b.Check(h)
	c := models.Case{
		Scenario: h.Scenario, Subject: h.Subject, World: h.World, Database: h.Database, Broker: h.Broker,
		Contract: h.Contract, Timers: h.Timers, Seed: h.Seed, History: h, Verdict: result.Verdict(),
		Anomalies: []models.Anomaly{}, Faults: make([]models.PlannedFault, len(h.Faults)),
		InconclusiveReasons: b.listInconclusiveReasons(), Metrics: b.computeMetrics(),
	}
	for i, f := range h.Faults {
		c.Faults[i] = models.PlannedFault{Spec: f.Spec(), Fired: b.Fired[i]}
	}
	for _, a := range result.Anomalies {
		if c.Counts == nil {
			c.Counts = map[models.Kind]int{}
		}
		c.Counts[a.Kind]++
		if c.Counts[a.Kind] <= maxAnomaliesPerKind {
			c.Anomalies = append(c.Anomalies, a)
		}
	}
	for _, kind := range slices.Concat(result.Violations.List(), (result.Found &^ result.Violations).List()) {
		first := slices.IndexFunc(c.Anomalies, func(a models.Anomaly) bool { return a.Kind == kind })
		c.Findings = append(c.Findings, b.buildFinding(c.Anomalies[first]))
	}
	var err error
	if c.CrossChecked, err = spec.CrossCheck(h, &result.CheckResult, crossCheckTimeout); err != nil {
		c.Verdict = models.Inconclusive
		c.InconclusiveReasons = append(c.InconclusiveReasons, err.Error())
	}
	c.AsExpected = c.Verdict == models.Pass
	return c, err
}

func (c caseBuilder) listInconclusiveReasons() []string {
	result := &c.Result
	reasons := slices.Clone(result.InvalidReasons[:min(len(result.InvalidReasons), maxReasonsPerCategory)])
	for _, i := range result.Unfired[:min(len(result.Unfired), maxReasonsPerCategory)] {
		f := c.History.Faults[i]
		reasons = append(reasons, fmt.Sprintf("the fault \"%s\" never fired; %s", f, c.describeStepsSince(f.Operation)))
	}
	if result.NothingCommitted {
		reasons = append(reasons, "nothing committed, not even a probe")
	} else if result.OnlyProbesCommitted {
		reasons = append(reasons, "no fault was planned, yet only probes committed; if the workload overloads the subject, use fewer clients or longer timers")
	} else if result.UnrecoveredProcess != "" {
		reasons = append(reasons, fmt.Sprintf("%s did not recover: it committed no probe within the recovery timeout (deadline), with no fault active", result.UnrecoveredProcess))
	}
	return reasons
}

// describeStepsSince lists the injection points that occurred from the invocation of op on.
func (c caseBuilder) describeStepsSince(op int) string {
	if op < 1 || op >= len(c.States) || c.States[op].Invoked == 0 {
		return fmt.Sprintf("operation %d was never invoked", op)
	}
	type injectionPoint struct {
		process uint8
		step    faults.Step
	}
	var order []injectionPoint
	counts := map[injectionPoint][2]int{}
	for index := c.States[op].Invoked; index < c.StageStartOrEnd(models.StageProbe); index++ {
		if e := c.EventAt(index); e.Type == models.StepBefore || e.Type == models.StepAfter {
			point := injectionPoint{e.Process, e.Step}
			count, known := counts[point]
			if !known {
				order = append(order, point)
			}
			count[e.Type-models.StepBefore]++
			counts[point] = count
		}
	}
	if len(order) == 0 {
		return fmt.Sprintf("no step occurred from operation %d on", op)
	}
	var descriptions []string
	for _, point := range order[:min(len(order), 24)] {
		description := fmt.Sprintf("%s of %s ×%d", point.step, c.processName(point.process), max(counts[point][0], counts[point][1]))
		if counts[point][0] == 0 {
			description += " (after only)"
		}
		descriptions = append(descriptions, description)
	}
	return fmt.Sprintf("the steps that did occur from operation %d on: %s", op, strings.Join(descriptions, ", "))
}

func (c caseBuilder) processName(i uint8) string {
	if int(i) < len(c.History.Processes) {
		return c.History.Processes[i].Name
	}
	return "the subject"
}

func (c caseBuilder) computeMetrics() *models.Metrics {
	var m models.Metrics
	var lags []time.Duration
	for op := 1; op < len(c.States); op++ {
		o, e := c.OperationAt(op), &c.States[op]
		if o.Probe {
			continue
		}
		m.Operations++
		m.Committed += int(min(max(e.RowCount, e.ObservedRowCount), 1))
		m.Delivered += o.Messages - int(e.MissingCount)
		if e.Committed != 0 && e.Completed != 0 {
			lags = append(lags, max(c.Elapsed(e.Committed, e.Completed), 0))
		}
	}
	slices.Sort(lags)
	if len(lags) > 0 {
		m.MedianLag, m.LongestLag = faults.Duration(lags[len(lags)/2]), faults.Duration(lags[len(lags)-1])
	}
	m.CheckBacks = c.countSteps(faults.BrokerCheck, 1, c.StageStartOrEnd(models.StageProbe))
	for i := range c.History.Events {
		e := &c.History.Events[i]
		if e.Type != models.Parked || e.Op != 0 && c.OperationAt(int(e.Op)).Probe {
			continue
		}
		m.Parked++
		if invoked := c.States[e.Op].Invoked; invoked != 0 {
			if after := faults.Duration(max(e.At-c.EventAt(invoked).At, 0)); m.ParkedAfter == 0 || after < m.ParkedAfter {
				m.ParkedAfter = after
			}
		}
	}
	return &m
}

// countSteps counts the StepAfter events of step in the index range [from, to).
func (c caseBuilder) countSteps(step faults.Step, from, to checker.EventIndex) (n int) {
	for index := max(from, 1); index < to; index++ {
		if e := c.EventAt(index); e.Type == models.StepAfter && e.Step == step {
			n++
		}
	}
	return n
}

// findEvent returns the index of the first event in [from, to) that matches, or 0.
func (c caseBuilder) findEvent(from, to checker.EventIndex, match func(*models.Event) bool) checker.EventIndex {
	for index := max(from, 1); index < to; index++ {
		if match(c.EventAt(index)) {
			return index
		}
	}
	return 0
}
