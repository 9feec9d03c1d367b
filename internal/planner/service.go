package planner

import (
	"cmp"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// A servicePlanner derives its fault durations from the recovery timeout, since a service's timers are unknown. Each run
// takes seconds, so a scenario has one operation, and only commits and sends get the long faults.
type servicePlanner struct {
	*Constraints
	subject     driver.Subject
	timers      models.Timers
	short, long time.Duration
}

func newServicePlanner(constraints *Constraints, subject driver.Subject) *servicePlanner {
	t := constraints.Base.Timers.Resolved(subject.Broker)
	deadline := time.Duration(t.Deadline)
	return &servicePlanner{constraints, subject, t, (deadline / 3).Round(10 * time.Millisecond), cmp.Or(constraints.Outage, deadline)}
}

// BaselineScenarios has one operation of each kind, unless the search was given a workload.
func (p *servicePlanner) BaselineScenarios() (list []scenarios.Scenario) {
	s := p.Base
	if s.Workload.Operations > 0 {
		return []scenarios.Scenario{s}
	}
	for _, r := range p.subject.Requests {
		s.Workload = scenarios.Workload{Operations: 1, Keys: 1, Clients: 1, Requests: []string{r.Name}, Instances: s.Workload.Instances}
		list = append(list, s)
	}
	return list
}

func (p *servicePlanner) ListCandidates(base *scenarios.Scenario, site faults.Site) []Candidate {
	next := site.Operation + 1
	kill, lateKill := faults.Fault{Do: faults.Kill}, faults.Fault{Do: faults.Kill, Wait: p.short}
	list := []faults.Fault{kill, {Do: faults.Drop}, {Do: faults.Hold, Until: next}}
	if IsCommitOrSend(site) {
		// A send often races with the commit, and a delayed kill always lets the commit finish, so it is tried first.
		if site.Step == faults.BrokerSend {
			list[0], lateKill = lateKill, kill
		}
		// Before a step, a partition keeps it from the server; after one, a pause keeps the process from the reply.
		suspend := faults.Fault{Do: faults.Partition, To: site.Step.Server(), For: p.long}
		if site.Phase == faults.After {
			suspend = faults.Fault{Do: faults.Pause, For: p.long}
		}
		list = slices.Insert(list, 2, faults.Fault{Do: faults.Hold, Until: next, For: p.short}, lateKill)
		list = append(list, faults.Fault{Do: faults.Drop, For: p.long}, faults.Fault{Do: faults.Hold, For: p.long}, suspend)
	}
	if IsCommitOrSend(site) && len(p.Only) > 0 {
		stepServer := site.Step.Server()
		list = append(list, faults.Fault{Do: faults.Pause, For: p.long}, faults.Fault{Do: faults.Partition, To: stepServer, For: p.long},
			faults.Fault{Do: faults.Slow, To: stepServer, For: p.long, Delay: p.short / 4}, faults.Fault{Do: faults.KillServer, To: stepServer})
	}
	candidates := p.placeFaults(list, base, site, p.timers)
	for i, candidate := range candidates {
		if f := candidate.Fault; f.Do == faults.Hold || f.Do == faults.Drop && f.For > 0 {
			candidates[i].Workload = p.addFollowingOperation(base.Workload, site.Operation)
		}
	}
	return candidates
}

// addFollowingOperation returns a workload in which an operation that commits follows the given one, or nil if it has one already.
func (p *servicePlanner) addFollowingOperation(w scenarios.Workload, op int) *scenarios.Workload {
	if op < w.Operations {
		return nil
	}
	requests := make([]string, op, op+1)
	for i := range requests {
		requests[i] = p.subject.Requests[0].Name
		if len(w.Requests) > 0 {
			requests[i] = w.Requests[i%len(w.Requests)]
		}
	}
	follower := p.subject.Requests[p.subject.FindRequest(requests[op-1])]
	if follower.RollsBack {
		follower = p.subject.FirstCommittingRequest()
	}
	w.Operations = op + 1
	w.Requests = append(requests, follower.Name)
	return &w
}
