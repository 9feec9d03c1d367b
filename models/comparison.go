package models

import "github.com/commitgap/commitgap/faults"

// A Comparison has the guarantees and costs of several strategies. It refers to cases of its result by Scenario, which
// is unique among the cases of one strategy.
type Comparison struct {
	Contract   Contract         `json:"contract"` // the contract that Compliance is evaluated against
	Strategies []StrategyResult `json:"strategies"`
	Load       *Load            `json:"load,omitempty"` // set if costs were measured on real servers
}

// A StrategyResult is one strategy in a comparison.
type StrategyResult struct {
	Name      string          `json:"name"`
	Needs     string          `json:"needs,omitempty"` // its operational requirements
	Broker    Broker          `json:"broker"`
	Cells     []Cell          `json:"cells"` // no fault first, then each kind of fault
	Outage    OutageTolerance `json:"outage"`
	Simulated SimulatedCosts  `json:"simulated"`
	Live      *LiveCosts      `json:"live,omitempty"`
	// Inconclusive is true if any of its runs was inconclusive. The result has a case with the reason.
	Inconclusive bool `json:"inconclusive,omitempty"`
}

// AnomalyCases maps each kind of anomaly that was found to the Scenario of its witness case.
type AnomalyCases map[Kind]string

// Kinds returns the kinds that were seen.
func (s AnomalyCases) Kinds() (set Kinds) {
	for kind := range s {
		set |= KindsOf(kind)
	}
	return set
}

// A Cell has the anomalies that one kind of fault caused in a strategy.
type Cell struct {
	Fault faults.Kind  `json:"fault,omitempty"` // absent for the runs with no fault
	Runs  int          `json:"runs"`
	Seen  AnomalyCases `json:"seen,omitempty"` // including allowed kinds
}

// OutageTolerance is the longest fault that causes no violation, with the vendor default timeouts.
type OutageTolerance struct {
	// Survives is the longest outage for which exploring found no violation. It is zero if an instantaneous fault
	// violates the contract.
	Survives faults.Duration `json:"survives,omitempty"`
	BreaksAt faults.Duration `json:"breaks_at,omitempty"` // the fault duration in the witness
	Seen     AnomalyCases    `json:"seen,omitempty"`      // the violations; empty if no limit was found
}

// SimulatedCosts are those of one more operation with one message, without start-up, probes and idle polling.
type SimulatedCosts struct {
	RoundTrips  float64         `json:"round_trips"`  // with no other operation to share a batch with
	RowsWritten float64         `json:"rows_written"` // the business write's two included
	Messages    float64         `json:"messages"`     // stored by the broker, including its internal copies
	MedianLag   faults.Duration `json:"median_lag"`   // from commit to consumer, with the vendor default timeouts
	LongestLag  faults.Duration `json:"longest_lag"`
}

// Load says how real servers were measured.
type Load struct {
	Database     Database `json:"database"`
	Cores        int      `json:"cores"`
	Repeats      int      `json:"repeats"`
	Clients      int      `json:"clients"`       // at saturation
	Rate         int      `json:"rate"`          // operations a second, for latency and lag
	RecoveryRate int      `json:"recovery_rate"` // operations a second, for the recovery measurements
}

// LiveCosts are measured on real servers.
type LiveCosts struct {
	// At saturation.
	Sustained SummaryStats `json:"sustained"` // operations a second, committed and delivered
	Written   SummaryStats `json:"written"`   // operations a second, committed
	Drain     SummaryStats `json:"drain"`     // seconds from the last answer to the last delivery
	LogBytes  SummaryStats `json:"log_bytes"` // for each operation

	// At the fixed rate. A request is timed from its scheduled time, not from when it was sent.
	Latency  Distribution `json:"latency"`    // from request to answer
	Lag      Distribution `json:"lag"`        // from commit to consumer
	EndToEnd Distribution `json:"end_to_end"` // from request to consumer

	Runs       int          `json:"runs"`           // with no fault, each checked for anomalies
	Seen       AnomalyCases `json:"seen,omitempty"` // in those; a kind that the contract allows has no witness
	Recoveries []Recovery   `json:"recoveries"`
}

// SummaryStats summarize one measurement over several runs.
type SummaryStats struct {
	Median float64 `json:"median"`
	Min    float64 `json:"least"`
	Max    float64 `json:"most"`
}

// A Distribution is a distribution of durations, in seconds.
type Distribution struct {
	Samples int          `json:"samples"`
	Median  SummaryStats `json:"median"` // of each run
	P99     SummaryStats `json:"p99"`
	Curve   []Quantile   `json:"curve"` // of all runs together
}

// A Quantile is the duration that Percent of the samples do not exceed.
type Quantile struct {
	Percent float64 `json:"percent"`
	Seconds float64 `json:"seconds"`
}

// A Recovery measures a strategy's recovery from one fault under load.
type Recovery struct {
	Fault      faults.Spec  `json:"fault"`
	Seconds    SummaryStats `json:"seconds"`    // from the fault's end to the last delivery of the operations scheduled before it
	Duplicates SummaryStats `json:"duplicates"` // records
	Missing    SummaryStats `json:"missing"`    // operations that committed and were not fully delivered
	Refused    SummaryStats `json:"refused"`    // operations that did not commit
	Seen       AnomalyCases `json:"seen,omitempty"`
	Timeline   Timeline     `json:"timeline"` // of the run with the median time
}

// A Timeline is lag over time, in seconds since the first request.
type Timeline struct {
	FaultFrom float64      `json:"fault_from"`
	FaultTo   float64      `json:"fault_to"`
	Delivered [][2]float64 `json:"delivered"`         // a request's scheduled time, and its latency from then to delivery
	Missing   []float64    `json:"missing,omitempty"` // the scheduled times of committed, undelivered operations
	Refused   []float64    `json:"refused,omitempty"` // the scheduled times of operations that did not commit
}

// Compliance is the degree to which a strategy satisfies a contract.
type Compliance string

// The degrees of compliance.
const (
	Meets       Compliance = "meets"       // no violation was found
	Conditional Compliance = "conditional" // no violation with the vendor default timeouts, within [OutageTolerance.Survives]
	Breaks      Compliance = "breaks"      // a violation with no outage, or one that only real servers showed
	Unproven    Compliance = "unproven"    // some runs were inconclusive
)

// Compliance evaluates the strategy's anomalies against contract.
func (s *StrategyResult) Compliance(contract Contract) Compliance {
	var faultFree, explored, recovering Kinds
	for _, cell := range s.Cells {
		explored |= cell.Seen.Kinds()
		if cell.Fault == 0 {
			faultFree |= cell.Seen.Kinds()
		}
	}
	if s.Live != nil {
		faultFree |= s.Live.Seen.Kinds()
		for _, r := range s.Live.Recoveries {
			recovering |= r.Seen.Kinds()
		}
	}
	explored |= s.Outage.Seen.Kinds()
	switch forbidden := contract.Forbids(); {
	case faultFree&forbidden != 0, recovering&^explored&forbidden != 0, len(s.Outage.Seen) > 0 && s.Outage.Survives == 0:
		return Breaks
	case s.Inconclusive:
		return Unproven
	case explored&forbidden != 0:
		return Conditional
	}
	return Meets
}
