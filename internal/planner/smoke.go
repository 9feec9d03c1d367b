package planner

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/scenarios"
)

// BuildSmokeScenarios runs each operation of a service with no fault, and returns the default scenarios of `run`: the
// faults that most often find something, at each commit and send of each operation and process. Base gives the contract
// and the timers.
func BuildSmokeScenarios(ctx context.Context, factory driver.EnvironmentFactory, base scenarios.Scenario) ([]scenarios.Scenario, error) {
	subject := factory.Subject()
	p := newServicePlanner(&Constraints{Base: base}, subject)
	base.Name, base.Description = "no-fault", "One operation of each kind, with no fault"
	base.Workload = scenarios.Workload{Operations: len(subject.Requests), Keys: 1, Clients: 1, Requests: subject.RequestNames()}
	list := []scenarios.Scenario{base}
	if partitioning, ok := runner.PartitioningScenario(subject, base); ok {
		list = append(list, partitioning)
	}
	faultedRoles := map[string]bool{}
	options := runner.Options{Jobs: len(subject.Requests)}
	baselines := p.BaselineScenarios()
	sites := make([][]faults.Site, len(baselines))
	err := runner.RunEach(ctx, options.CountWorkers(factory, len(baselines)), len(baselines), func(ctx context.Context, w *runner.Worker, i int) error {
		baselines[i].Name = base.Name
		if err := runner.ResolveScenario(subject, &baselines[i]); err != nil {
			return err
		}
		h, err := w.UseFactory(factory).Run(ctx, &baselines[i])
		if err == nil {
			sites[i] = ListSites(h, false, true)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for i, request := range subject.Requests {
		for _, candidate := range p.selectSmokeFaults(request, sites[i]) {
			faultedRoles[resolveRole(request, candidate.Site)] = true
			list = append(list, p.buildSmokeScenario(baselines[i], request, candidate))
		}
	}
	for _, role := range subject.Roles {
		if !faultedRoles[role.Name] {
			request := subject.FirstCommittingRequest()
			base.Workload = scenarios.Workload{Operations: 1, Keys: 1, Clients: 1, Requests: []string{request.Name}}
			kill := faults.Fault{Do: faults.Kill, Site: faults.Site{Process: role.Name, Operation: 1, Nth: 1}}
			list = append(list, p.buildSmokeScenario(base, request, smokeFault{kill, "A crash of a process that takes no step of its own"}))
		}
	}
	return list, nil
}

// A smokeFault is the one fault of a default scenario.
type smokeFault struct {
	faults.Fault
	description string
}

// resolveRole returns the role that takes the step at a site of this request.
func resolveRole(r driver.Request, site faults.Site) string { return cmp.Or(site.Process, r.Role) }

// selectSmokeFaults returns the faults for the sites of one request. A role with no commit or send is killed at its last step.
func (p *servicePlanner) selectSmokeFaults(request driver.Request, sites []faults.Site) (list []smokeFault) {
	for _, site := range sites {
		for _, candidate := range p.listSmokeFaultsAt(request, site) {
			candidate.Site = site
			list = append(list, candidate)
		}
	}
	for _, site := range slices.Backward(sites) {
		if !slices.ContainsFunc(list, func(f smokeFault) bool { return f.Process == site.Process }) {
			list = append(list, smokeFault{faults.Fault{Do: faults.Kill, Site: site}, "A crash at the last step"})
		}
	}
	return list
}

func (p *servicePlanner) listSmokeFaultsAt(request driver.Request, site faults.Site) []smokeFault {
	kill, drop := faults.Fault{Do: faults.Kill}, faults.Fault{Do: faults.Drop}
	isBefore := site.Phase == faults.Before
	isFirstOfHandler := site.Nth == 1 && resolveRole(request, site) == request.Role
	switch {
	case site.Step == faults.DBCommit && !isBefore:
		return []smokeFault{{kill, "A crash just after the commit"}, {drop, "The commit's reply is lost"}}
	case site.Step == faults.DBCommit && isFirstOfHandler && !request.IsConsumed:
		return []smokeFault{
			{kill, "A crash just before the commit"},
			{faults.Fault{Do: faults.Hold, Until: 2, For: p.short}, "A later operation commits before a slow one"},
		}
	case site.Step == faults.DBCommit && (request.IsConsumed || resolveRole(request, site) != request.Role):
		return []smokeFault{{faults.Fault{Do: faults.Kill, Wait: p.long}, "A crash before the commit, after an offset timer has had time to fire"}}
	case site.Step == faults.BrokerSend && isBefore:
		return []smokeFault{
			{faults.Fault{Do: faults.Kill, Wait: p.short}, "A crash while the send is in flight"},
			{faults.Fault{Do: faults.Drop, For: p.long}, "The send keeps failing for a whole deadline"},
		}
	case site.Step == faults.BrokerCommit && isBefore:
		return []smokeFault{{drop, "The broker's commit is lost"}}
	case site.Step == faults.BrokerOffsets && isBefore:
		return []smokeFault{{kill, "A crash before the offsets are committed"}}
	case site.Step == faults.CDCConfirm && !isBefore && site.Nth == 1:
		return []smokeFault{{kill, "A crash just after a log position is confirmed"}}
	}
	return nil
}

func (p *servicePlanner) buildSmokeScenario(s scenarios.Scenario, request driver.Request, f smokeFault) scenarios.Scenario {
	s.Name = f.Do.String()
	if f.Step != 0 {
		s.Name += strings.ReplaceAll(fmt.Sprintf("-%s-%s", f.Phase, f.Step), ".", "-")
	}
	if f.Nth > 1 {
		s.Name += fmt.Sprint("-", f.Nth)
	}
	if role := resolveRole(request, f.Site); role != request.Role || f.Step == 0 {
		s.Name += "-of-" + role
	}
	if request.Name != p.subject.FirstCommittingRequest().Name {
		s.Name += "-in-" + request.Name
	}
	s.Description, s.Faults = f.description, []faults.Fault{f.Fault}
	if f.Until > 0 {
		s.Workload = *p.addFollowingOperation(s.Workload, 1)
	}
	return s
}
