package planner

import (
	"slices"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

func TestServiceGetsLongFaultsOnlyAtCommitsAndSends(t *testing.T) {
	const deadline = 6 * time.Second
	subject := driver.Subject{IsService: true, Roles: []driver.Role{{Name: "app", Instances: 1}}, Requests: []driver.Request{{Name: "refused", Role: "app", RollsBack: true}, {Name: "order", Role: "app"}}}
	for outage, long := range map[time.Duration]time.Duration{0: deadline, time.Minute: time.Minute} {
		p := newServicePlanner(&Constraints{Outage: outage, Base: scenarios.Scenario{Timers: models.Timers{Deadline: faults.Duration(deadline)}}}, subject)
		baseline := p.BaselineScenarios()[0]
		for step, expected := range map[faults.Step][]time.Duration{faults.DBWrite: {0}, faults.DBCommit: {0, deadline / 3, long}, faults.BrokerSend: {0, deadline / 3, long}} {
			var durations []time.Duration
			for _, candidate := range p.ListCandidates(&baseline, faults.Site{Operation: 1, Step: step, Nth: 1}) {
				f := candidate.Fault
				durations = append(durations, f.Length())
				if followed := f.Do == faults.Hold || f.Do == faults.Drop && f.For > 0; followed != (candidate.Workload != nil) {
					t.Errorf("%s has the workload %+v", f, candidate.Workload)
				} else if followed && (!slices.Equal(candidate.Workload.Requests, []string{"refused", "order"}) || candidate.Workload.Keys != 1) {
					t.Errorf("%s is followed by %+v, expected an order on the same key", f, candidate.Workload)
				}
			}
			slices.Sort(durations)
			if !slices.Equal(slices.Compact(durations), expected) {
				t.Errorf("the faults at %s last %v, expected %v", step, durations, expected)
			}
		}
	}
}
