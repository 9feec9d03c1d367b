package planner

import (
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

// maxStepRepeats is how often one kind of step counts as a new site after a fault. Retries would make the list endless.
const maxStepRepeats = 3

// ListSites returns the sites that a run passed before its probes, as a scenario would name them. With afterFaults, it
// returns only those that follow the last fault to fire. For a service it never names an instance, since each may be a
// relay too; and steps with equal command names count as repeats, since its polls may read or write a row.
func ListSites(h *models.History, afterFaults, isService bool) []faults.Site {
	var sites []faults.Site
	counts, repeats := map[faults.Site]int{}, map[faults.Site]int{}
	op, handler, identicalCounts := 0, uint8(0), map[string]int{}
	for i := range h.Events {
		switch e := &h.Events[i]; e.Type {
		case models.StageBegan:
			if e.N >= models.StageProbe {
				return sites
			}
		case models.Invoked:
			op, handler = int(e.Op), e.Process
		case models.FaultFired:
			if afterFaults {
				sites = sites[:0]
				clear(repeats)
			}
		case models.StepBefore, models.StepAfter:
			site := faults.Site{Operation: op, Phase: faults.Phase(e.Type - models.StepBefore), Step: e.Step}
			// Any relay instance may take a step, so its role is named. The app instance is deterministic.
			if p := h.Processes[e.Process]; p.Role != h.Processes[handler].Role || isService && p.Name != p.Role {
				site.Process = p.Role
			} else if e.Process != handler {
				site.Process = p.Name
			}
			counts[site]++
			if op == 0 || i+1 < len(h.Events) && h.Events[i+1].Type == models.Dropped {
				continue
			}
			if isService {
				key := site.String() + e.Note
				identicalCounts[key]++
				if identicalCounts[key] > maxStepRepeats {
					continue
				}
			}
			repeats[site]++
			if !afterFaults || repeats[site] <= maxStepRepeats {
				site.Nth = counts[site]
				sites = append(sites, site)
			}
		}
	}
	return sites
}

// MergeStepKinds merges sites into a list of the kinds of step, in which each has the highest Nth seen.
func MergeStepKinds(kinds, sites []faults.Site) []faults.Site {
	for _, site := range sites {
		i := slices.IndexFunc(kinds, func(k faults.Site) bool {
			return k.Process == site.Process && k.Phase == site.Phase && k.Step == site.Step
		})
		if i < 0 {
			i = len(kinds)
			kinds = append(kinds, site)
		}
		kinds[i].Operation = 0
		kinds[i].Nth = min(max(kinds[i].Nth, site.Nth), maxStepRepeats+1)
	}
	return kinds
}

// IsCommitOrSend reports whether a site is at a commit or a send, as opposed to a read, a write or a check-back.
func IsCommitOrSend(site faults.Site) bool {
	return site.Step != faults.DBRead && site.Step != faults.DBWrite && site.Step != faults.BrokerCheck
}

// SitePriority orders sites: the lowest value has the most likely finding.
func SitePriority(site faults.Site) int {
	switch {
	case site.Step == faults.DBCommit && site.Phase == faults.After:
		return 0
	case !IsCommitOrSend(site):
		return 3
	case site.Phase == faults.Before:
		return 1
	default:
		return 2
	}
}
