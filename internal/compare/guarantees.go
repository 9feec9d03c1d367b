package compare

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/search"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// strictestContract forbids every anomaly kind, so that each kind gets a witness.
var strictestContract = models.Contract{Delivery: models.ExactlyOnce, Order: models.PerKey}

// faultFreeSeedCount is the number of schedules under which each fault-free workload runs.
const faultFreeSeedCount = 32

// exploreFaults fills the strategy's cells, one for each fault kind.
func (ev *evaluation) exploreFaults(ctx context.Context) error {
	ev.searchTotals = models.Search{Subject: ev.Name, World: models.Sim, MaxFaults: 1, Fired: map[faults.Kind]int{}, Seen: map[models.Kind]int{}}
	if err := ev.runFaultFreeWorkloads(ctx); err != nil {
		return err
	}
	for _, fault := range faults.Kinds() {
		r, err := ev.explore(ctx, search.Config{Base: scenarios.Scenario{Contract: strictestContract}, Only: []faults.Kind{fault}})
		if err != nil {
			return err
		}
		cell := models.Cell{Fault: fault, Runs: r.Stats.Runs, Seen: models.AnomalyCases{}}
		found := filterViolations(r)
		// For each anomaly kind, report the cause with the simplest witness.
		slices.SortStableFunc(found, func(a, b models.Case) int {
			return cmp.Or(cmp.Compare(a.Group.Kind, b.Group.Kind), len(a.Faults)-len(b.Faults), len(a.Findings)-len(b.Findings))
		})
		for _, c := range found {
			if group := *c.Group; cell.Seen[group.Kind] == "" {
				group.Cause = strings.Replace(group.Cause, "a fault", "a "+fault.String(), 1)
				cell.Seen[group.Kind] = ev.addWitness(c, fault.String(), group)
			}
		}
		ev.Cells = append(ev.Cells, cell)
		ev.addSearchTotals(&r.Searches[0])
	}
	return nil
}

// filterViolations returns the cases of a search that violated the contract.
func filterViolations(r *models.Result) []models.Case {
	return slices.DeleteFunc(slices.Clone(r.Cases), func(c models.Case) bool { return c.Group == nil })
}

// runFaultFreeWorkloads fills the "no fault" cell. Several clients share a key, so that race conditions can occur.
func (ev *evaluation) runFaultFreeWorkloads(ctx context.Context) error {
	var scenarioList []scenarios.Scenario
	for _, workload := range []scenarios.Workload{
		{Operations: 2, Keys: 1, Clients: 2},
		{Operations: 12, Keys: 2, Clients: 4, Messages: []int{1, 2}, Rollback: []int{3}, Eager: true},
	} {
		for seed := range uint64(faultFreeSeedCount) {
			scenarioList = append(scenarioList, scenarios.Scenario{Name: "no-fault", World: models.Sim, Seed: seed, Workload: workload, Contract: strictestContract})
		}
	}
	cases, err := ev.runScenarios(ctx, ev.Sim, scenarioList...)
	if err != nil {
		return err
	}
	cell := models.Cell{Runs: len(cases), Seen: models.AnomalyCases{}}
	for _, kind := range models.AllKinds.List() {
		violating := slices.DeleteFunc(slices.Clone(cases), func(c models.Case) bool { return c.Verdict != models.Fail || !c.Broken().Has(kind) })
		if len(violating) > 0 {
			cell.Seen[kind] = ev.addWitness(violating[0], "no-fault", models.Group{Kind: kind, Cause: "no fault", Runs: len(violating)})
			ev.searchTotals.Seen[kind] += len(violating)
		}
	}
	if last := cases[len(cases)-1]; len(cell.Seen) == 0 && last.Verdict == models.Pass {
		ev.cases = append(ev.cases, last) // a strategy without findings still gets one case
	}
	ev.Cells = append(ev.Cells, cell)
	ev.searchTotals.Runs = len(cases)
	for i := range cases {
		if cases[i].CrossChecked {
			ev.searchTotals.CrossChecked++
		}
	}
	return nil
}

// addSearchTotals accumulates searches of the same workload, which have the same injection points.
func (ev *evaluation) addSearchTotals(search *models.Search) {
	totals := &ev.searchTotals
	totals.Workload = search.Workload
	totals.SitesKnown = max(totals.SitesKnown, search.SitesKnown)
	totals.SitesTried = max(totals.SitesTried, search.SitesTried)
	totals.AddRuns(search)
}
