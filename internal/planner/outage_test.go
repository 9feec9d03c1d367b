package planner

import (
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

func TestOutageCapsTheDelayOfASlowLink(t *testing.T) {
	site := faults.Site{Phase: faults.After, Step: faults.DBCommit, Operation: 1, Nth: 1}
	for _, outage := range []time.Duration{time.Microsecond, 10 * time.Millisecond, time.Second} {
		constraints := &Constraints{Outage: outage, Only: []faults.Kind{faults.Slow}}
		base := NewStrategyPlanner(constraints, models.Kafka, models.Sim).BaselineScenarios()[0]
		runs := [][]faults.Fault{{NewStrategyPlanner(constraints, models.Kafka, models.Sim).ListCandidates(&base, site)[0].Fault}}
		space := scenarios.Space{Broker: models.Kafka, Sites: []faults.Site{site}, Kinds: constraints.Only, MaxFaults: 3, Outage: outage}
		for seed := range 100 {
			runs = append(runs, space.Generator().Example(seed).Faults)
		}
		for _, run := range runs {
			var total time.Duration
			for _, f := range run {
				total += f.For + 2*f.Delay
				if f.Delay <= 0 {
					t.Fatalf("%v has no delay, so it gets the default", f)
				}
			}
			if total == 0 || total > outage {
				t.Fatalf("%v lasts %s with an outage of %s", run, total, outage)
			}
		}
	}
}
