package planner

import (
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// A StrategyPlanner is the planner for a subject whose timers are known.
type StrategyPlanner struct {
	*Constraints
	Timers models.Timers
	// Fault durations that exceed a poll; a check-back and a lease; one send's retries; and every timer.
	short, Medium, retries, long time.Duration
}

// defaultWorkload has two keys, each used twice, an operation with two messages and one that rolls back. The last one
// commits, since some flaws are hidden by whatever comes next.
func defaultWorkload() scenarios.Workload {
	return scenarios.Workload{Operations: 4, Keys: 2, Clients: 1, Messages: []int{1, 1, 2, 1}, Rollback: []int{2}}
}

// NewStrategyPlanner derives its fault durations from the timers.
func NewStrategyPlanner(constraints *Constraints, broker models.Broker, world models.World) *StrategyPlanner {
	t := constraints.Base.Timers.Resolved(broker)
	p := &StrategyPlanner{Constraints: constraints, Timers: t, short: 2 * scenarios.BlockedTimeout(t), retries: time.Duration(t.Send) * 3 / 2}
	p.Medium = max(time.Duration(t.Lease), time.Duration(t.Transaction)+t.TransactionSweep()) * 5 / 4
	if broker.HasCheckBacks() {
		p.Medium = t.CheckAge() + time.Duration(t.Check)*2 + models.SweepStall*5/4
	}
	p.Medium = max(p.Medium.Round(100*time.Millisecond), p.short)
	p.long = scenarios.MaxTimerDuration(t, broker)
	if world == models.Live {
		p.long = min(p.long, 2*time.Duration(t.Deadline))
	}
	return p
}

// BaselineScenarios implements [Planner].
func (p *StrategyPlanner) BaselineScenarios() []scenarios.Scenario {
	base := p.Base
	if base.Workload.Operations == 0 {
		base.Workload = defaultWorkload()
	}
	return []scenarios.Scenario{base}
}

// ListCandidates implements [Planner].
func (p *StrategyPlanner) ListCandidates(base *scenarios.Scenario, site faults.Site) []Candidate {
	stepServer, otherServer := site.Step.Server(), faults.DB+faults.Broker-site.Step.Server()
	list := []faults.Fault{
		{Do: faults.Kill},
		{Do: faults.Drop},
		{Do: faults.Kill, Wait: 2 * p.short},
		{Do: faults.Hold, Until: site.Operation + 1},
		{Do: faults.Hold, For: 2 * p.short},
		{Do: faults.Hold, For: p.Medium},
		{Do: faults.Drop, For: p.retries},
		{Do: faults.Kill, For: p.long},
		{Do: faults.KillServer, To: stepServer},
	}
	// A second fault is limited to those above, since every further entry multiplies the pairs.
	if len(base.Faults) == 0 {
		sameKey := site.Operation + max(base.Workload.Keys, 2)
		list = append(list, []faults.Fault{
			{Do: faults.Hold, Until: site.Operation + 1, For: p.short},
			{Do: faults.Hold, Until: sameKey},
			{Do: faults.Hold, Until: sameKey, For: p.short},
			{Do: faults.Hold, For: p.long},
			{Do: faults.Drop, For: p.long},
			{Do: faults.Pause, For: p.long},
			{Do: faults.Partition, To: stepServer, For: p.long},
			{Do: faults.Partition, To: otherServer, For: p.long},
			{Do: faults.Partition, To: stepServer, For: p.Medium, Direction: faults.Replies},
			{Do: faults.Slow, To: stepServer, For: p.Medium, Delay: p.short},
			{Do: faults.KillServer, To: otherServer},
		}...)
	} else if len(p.Only) > 0 {
		list = append(list, []faults.Fault{
			{Do: faults.Pause, For: p.long},
			{Do: faults.Partition, To: stepServer, For: p.long},
			{Do: faults.Slow, To: stepServer, For: p.Medium, Delay: p.short},
		}...)
	}
	list = slices.DeleteFunc(list, func(f faults.Fault) bool { return f.Until > base.Workload.Operations })
	return p.placeFaults(list, base, site, p.Timers)
}
