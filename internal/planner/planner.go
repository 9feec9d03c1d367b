// Package planner chooses the faults to try: it lists the sites of a run, and the candidate faults for each.
package planner

import (
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// MaxExploreFaults is the most faults in one run of an exploration. Each further one multiplies the runs by hundreds.
const MaxExploreFaults = 2

// A Planner chooses the baseline scenarios that show a subject's sites, and the faults to try at each site.
type Planner interface {
	// BaselineScenarios returns the scenarios, with no faults, whose steps are the sites.
	BaselineScenarios() []scenarios.Scenario
	// ListCandidates returns the faults to add to base at a site, the most likely to fail first.
	ListCandidates(base *scenarios.Scenario, site faults.Site) []Candidate
}

// A Candidate is a fault to add to a scenario.
type Candidate struct {
	Fault    faults.Fault
	Workload *scenarios.Workload // replaces the scenario's, unless nil
}

// Constraints restrict the scenarios of a search.
type Constraints struct {
	Base      scenarios.Scenario // the contract and, if they are set, the workload and the timers
	Only      []faults.Kind      // empty for all
	Outage    time.Duration      // the maximum total duration of a run's faults, or 0
	MaxFaults int
}

// New returns the planner for a subject.
func New(constraints Constraints, subject driver.Subject, world models.World) Planner {
	if subject.IsService {
		return newServicePlanner(&constraints, subject)
	}
	return NewStrategyPlanner(&constraints, subject.Broker, world)
}

// AllowsKind reports whether a search may use a kind of fault.
func (c *Constraints) AllowsKind(kind faults.Kind) bool {
	return len(c.Only) == 0 || slices.Contains(c.Only, kind)
}

// ClampToOutage shortens f to the part of Outage that the other faults leave, and reports whether it fits.
func (c *Constraints) ClampToOutage(others []faults.Fault, f *faults.Fault, timers models.Timers) bool {
	remaining := c.Outage
	for _, other := range others {
		remaining -= scenarios.Outage(other, timers)
	}
	return c.Outage == 0 || scenarios.ClampFault(f, remaining, timers)
}

// placeFaults returns the distinct faults of list that the constraints allow at a site.
func (c *Constraints) placeFaults(list []faults.Fault, base *scenarios.Scenario, site faults.Site, timers models.Timers) (candidates []Candidate) {
	for _, f := range list {
		f.Site = site
		if c.AllowsKind(f.Do) && c.ClampToOutage(base.Faults, &f, timers) && !slices.Contains(candidates, Candidate{Fault: f}) {
			candidates = append(candidates, Candidate{Fault: f})
		}
	}
	return candidates
}
