package reports

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
)

// A field is one labelled line of a report.
type field struct{ Label, Text string }

type fieldList []field

// add skips a field whose text is empty.
func (f *fieldList) add(label, text string) {
	if text != "" {
		*f = append(*f, field{label, text})
	}
}

// formatCoverage returns a search's injection point and run counts, in one line.
func formatCoverage(s *models.Search) string {
	text := fmt.Sprintf("%s with up to %s each", format.Count(s.Runs, "run"), format.Count(s.MaxFaults, "fault"))
	if s.RunsPlanned > s.Runs {
		text = format.Int(s.Runs) + " of " + format.Count(s.RunsPlanned, "run") + " with up to " + format.Count(s.MaxFaults, "fault") + " each"
	} else if s.SitesKnown > 0 {
		text = fmt.Sprintf("%s of %s, for this workload; %s", format.Int(s.SitesTried), format.Count(s.SitesKnown, "injection point"), text)
	}
	if s.Outage > 0 {
		text += ", lasting at most " + formatDuration(s.Outage) + " in all"
	}
	return text
}

func buildSearchFields(s *models.Search) (list fieldList) {
	list.add("Workload", s.Workload)
	fired := cmp.Or(formatCounts(s.Fired), "none")
	if s.Unfired > 0 {
		fired += fmt.Sprintf("; %s more never fired", format.Int(s.Unfired))
	}
	list.add("Faults fired", fired)
	list.add("Runs showing", formatCounts(s.Seen))
	if s.Inconclusive > 0 {
		list.add("Inconclusive", format.Count(s.Inconclusive, "run"))
	}
	list.add("Untried points", joinTruncated(s.Untried, 20, "; "))
	return list
}

// buildEvidenceFields lists what was tested and what was not.
func buildEvidenceFields(r *models.Result) (list fieldList) {
	fired := map[faults.Kind]int{}
	var unfired, crossChecked int
	var contracts []string
	var forbidden models.Kinds
	live := false
	for i := range r.Cases {
		c := &r.Cases[i]
		forbidden |= c.Contract.Forbids()
		live = live || c.World == models.Live
		if contractText := formatContract(c.Contract); !slices.Contains(contracts, contractText) {
			contracts = append(contracts, contractText)
		}
		if isSearchCase(r, c) {
			continue
		}
		if c.CrossChecked {
			crossChecked++
		}
		for _, f := range c.Faults {
			if f.Fired {
				fired[f.Do]++
			} else {
				unfired++
			}
		}
	}
	scenarioFaults := cmp.Or(formatCounts(fired), "none")
	if unfired > 0 {
		scenarioFaults += fmt.Sprintf("; %s never fired", format.Int(unfired))
	}
	if len(r.Searches) == 0 || len(fired)+unfired > 0 {
		list.add("Faults fired", scenarioFaults)
	}
	for i := range r.Searches {
		crossChecked += r.Searches[i].CrossChecked
		for kind, n := range r.Searches[i].Fired {
			fired[kind] += n
		}
	}
	if c := r.Comparison; c != nil && r.Command == "compare" {
		contracts, forbidden, live = []string{formatContract(c.Contract)}, models.AllKinds, c.Load != nil
	}
	list.add("Contract", strings.Join(contracts, "; "))
	list.add("Work", formatStats(r.Stats)+"; "+format.Count(crossChecked, "run")+" cross-checked by porcupine")
	list.add("Not tested", formatUntested(r, fired, forbidden, live))
	list.add("Not checked", strings.Join(r.Unchecked, " "))
	var servers []string
	for _, name := range slices.Sorted(maps.Keys(r.Servers)) {
		servers = append(servers, name+" "+r.Servers[name])
	}
	list.add("Servers", strings.Join(servers, "; "))
	origin := strings.TrimSpace("commitgap " + r.Version)
	if r.Command != "" {
		origin += ", " + r.Command
	}
	if r.Seed != 0 {
		origin += fmt.Sprintf(", seed %d", r.Seed)
	}
	if r.Shard != nil {
		origin += fmt.Sprintf(", shard %d/%d only", r.Shard.Index, r.Shard.Of)
	}
	list.add("Made by", origin)
	return list
}

// isSearchCase reports whether c comes from a search and not from a scenario.
func isSearchCase(r *models.Result, c *models.Case) bool {
	if c.Group != nil {
		return true
	}
	// A merged result can have a scenario and a search of one subject. Only a scenario's case is a single run.
	isScenarioCase := c.Metrics != nil && strings.Contains(r.Command, "run")
	return !isScenarioCase && slices.ContainsFunc(r.Searches, func(s models.Search) bool { return s.Subject == c.Subject && s.World == c.World })
}

func formatStats(s models.Stats) string {
	text := format.Count(s.Runs, "run") + ", " + format.Count(s.Steps, "round trip")
	if s.Seconds > 0 {
		text += ", in " + format.Duration(time.Duration(s.Seconds*float64(time.Second)))
		if rate := float64(s.Runs) / s.Seconds; rate >= 10 {
			text += fmt.Sprintf(" (%s runs a second)", format.Int(int(rate)))
		}
	}
	return text
}

func formatUntested(r *models.Result, fired map[faults.Kind]int, forbidden models.Kinds, live bool) string {
	if len(r.Cases) == 0 {
		return "anything"
	}
	var gaps, kinds []string
	if !live {
		gaps = append(gaps, "real servers and production code (this was simulated)")
	}
	for _, kind := range faults.Kinds() {
		if fired[kind] == 0 {
			kinds = append(kinds, kind.String())
		}
	}
	if len(kinds) > 0 {
		gaps = append(gaps, "the faults "+strings.Join(kinds, ", "))
	}
	if len(r.Searches) == 0 {
		gaps = append(gaps, "injection points that no scenario names")
	} else {
		gaps = append(gaps, "other workloads", "more faults at once")
	}
	if !forbidden.Has(models.Duplicate) {
		gaps = append(gaps, "exactly-once delivery")
	}
	if !forbidden.Has(models.Reordered) {
		gaps = append(gaps, "order")
	}
	return strings.Join(append(gaps, "power loss"), "; ")
}
