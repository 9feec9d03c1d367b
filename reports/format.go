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

// A caseStatus is a case's verdict after expectations. The values are in order of decreasing severity.
type caseStatus int

const (
	statusFailed       caseStatus = iota // an unexpected contract violation
	statusMissed                         // an expected anomaly was not found
	statusInconclusive                   // the run is not valid evidence
	statusExpected                       // an expected or known contract violation
	statusPassed
)

func (s caseStatus) String() string {
	return [...]string{"fail", "missed", "inconclusive", "expected", "pass"}[s]
}

func classifyCase(c *models.Case) caseStatus {
	switch verdict := c.EffectiveVerdict(); {
	case verdict == models.Inconclusive:
		return statusInconclusive
	case verdict == models.Pass && c.Verdict == models.Pass:
		return statusPassed
	case verdict == models.Pass:
		return statusExpected
	case c.Expect&^c.Found() != 0 && c.Broken()&^(c.Expect|c.May) == 0:
		return statusMissed
	}
	return statusFailed
}

// sortBySeverity returns the indexes of the cases, the most severe first.
func sortBySeverity(r *models.Result) []int {
	var ranks [statusPassed + 1][]int
	for i := range r.Cases {
		s := classifyCase(&r.Cases[i])
		ranks[s] = append(ranks[s], i)
	}
	return slices.Concat(ranks[:]...)
}

// selectCaseKinds returns the kinds that a case is listed under.
func selectCaseKinds(c *models.Case) models.Kinds {
	if c.Group != nil {
		return models.KindsOf(c.Group.Kind)
	}
	return c.Broken()
}

// isFirstOfKind reports whether c has no group, or is its subject's first group of that kind and status.
func isFirstOfKind(r *models.Result, c *models.Case) bool {
	for i := 0; c.Group != nil && i < len(r.Cases); i++ {
		if o := &r.Cases[i]; o.Group != nil && o.Group.Kind == c.Group.Kind && o.Subject == c.Subject && o.World == c.World && classifyCase(o) == classifyCase(c) {
			return o == c
		}
	}
	return true
}

// selectFindings returns the findings of c, the primary one first. If allowed is set, it includes permitted kinds.
func selectFindings(c *models.Case, allowed bool) []*models.Finding {
	var first, rest []*models.Finding
	for i := range c.Findings {
		switch f := &c.Findings[i]; {
		case c.Group != nil && f.Kind == c.Group.Kind, c.Group == nil && f.Breaks && !(c.Expect | c.May).Has(f.Kind):
			first = append(first, f)
		case f.Breaks || allowed:
			rest = append(rest, f)
		}
	}
	return append(first, rest...)
}

func formatTitle(c *models.Case) string {
	if c.Group != nil {
		return fmt.Sprintf("%s: %s", c.Group.Kind, formatCause(c.Group))
	}
	return cmp.Or(c.Scenario, "unnamed scenario")
}

// formatCause includes the operation, since groups of different operations can have the same cause text.
func formatCause(group *models.Group) string {
	cause := cmp.Or(group.Cause, "no fault")
	if group.Operation == "" {
		return cause
	}
	return cause + ", in " + group.Operation
}

// summarizeCase describes a case in one sentence.
func summarizeCase(c *models.Case) string {
	findings := selectFindings(c, false)
	switch s := classifyCase(c); {
	case s == statusInconclusive && len(c.InconclusiveReasons) > 0:
		first, _, _ := strings.Cut(c.InconclusiveReasons[0], "\n")
		first, _, _ = strings.Cut(first, "; the steps")
		return "Inconclusive: " + strings.TrimSuffix(first, ".") + "."
	case s == statusInconclusive:
		return "Inconclusive."
	case s == statusMissed:
		return fmt.Sprintf("Expected %s, which was not found.", c.Expect&^c.Found())
	case len(findings) > 0:
		return findings[0].Sentence
	case c.Broken() != 0:
		return fmt.Sprintf("The contract was broken: %s.", c.Broken())
	case s == statusPassed:
		return "Nothing broke the contract."
	}
	return "The case was not as expected."
}

// collectNotes returns a case's run count, known status, missing expectations, inconclusive reasons and notes.
func collectNotes(c *models.Case) []string {
	var list []string
	if c.Group != nil && c.Group.Runs > 1 {
		list = append(list, fmt.Sprintf("%s had this cause; this one represents them.", capitalize(format.Count(c.Group.Runs, "run"))))
	}
	if c.Known {
		list = append(list, "The service file lists this finding as known.")
	}
	if missingKinds := c.Expect &^ c.Found(); missingKinds != 0 && classifyCase(c) == statusFailed {
		list = append(list, fmt.Sprintf("Expected %s, which was not found.", missingKinds))
	}
	for _, reason := range c.InconclusiveReasons {
		list = append(list, "Reason: "+reason)
	}
	return append(list, c.Notes...)
}

// formatAnomalyCounts counts a case's anomalies by kind.
func formatAnomalyCounts(c *models.Case) string {
	var labels []string
	for _, kind := range c.Found().List() {
		label := fmt.Sprintf("%s ×%s", kind, format.Int(max(c.Counts[kind], 1)))
		if !c.Broken().Has(kind) {
			label += " (allowed)"
		}
		labels = append(labels, label)
	}
	return strings.Join(labels, ", ")
}

func formatDuration(d faults.Duration) string { return format.Duration(time.Duration(d)) }

// formatMetrics returns a run's metrics, or "" if the case is not a single run.
func formatMetrics(c *models.Case) string {
	m := c.Metrics
	if m == nil {
		return ""
	}
	text := fmt.Sprintf("%s of %s committed, %s delivered", format.Int(m.Committed), format.Count(m.Operations, "operation"),
		format.Count(m.Delivered, "message"))
	if m.LongestLag > 0 {
		text += fmt.Sprintf("; lag after commit: median %s, longest %s", formatDuration(m.MedianLag), formatDuration(m.LongestLag))
	}
	if m.CheckBacks > 0 {
		text += "; " + format.Count(m.CheckBacks, "check-back")
	}
	if m.Parked > 0 {
		text += "; " + format.Count(m.Parked, "message") + " parked"
	}
	if m.ParkedAfter > 0 {
		text += ", the first after " + formatDuration(m.ParkedAfter)
	}
	return text
}

func formatPlannedFaults(c *models.Case) string {
	var labels []string
	for _, f := range c.Faults {
		label := f.Fault().String()
		if !f.Fired {
			label += " (never fired)"
		}
		labels = append(labels, label)
	}
	return joinTruncated(labels, 6, "; ")
}

func formatContract(c models.Contract) string {
	return fmt.Sprintf("delivery %s, order %s", c.Delivery, c.Order)
}

func formatTimers(c *models.Case) string {
	t := c.Timers.Resolved(c.Broker)
	text := fmt.Sprintf("poll %s, send %s, lease %s, ", formatDuration(t.Poll), formatDuration(t.Send), formatDuration(t.Lease))
	if c.Broker.HasCheckBacks() {
		return text + fmt.Sprintf("check %s × %d, deadline %s", formatDuration(t.Check), t.Checks, formatDuration(t.Deadline))
	}
	return text + fmt.Sprintf("transaction %s, deadline %s", formatDuration(t.Transaction), formatDuration(t.Deadline))
}

// WitnessPath is the placeholder, in a case's Replay, for the path of its witness. [Save] replaces it.
const WitnessPath = "{witness}"

// formatReplayCommand returns the command that reproduces c, and whether the user must save the witness first.
func formatReplayCommand(c *models.Case) (command string, unsaved bool) {
	return strings.ReplaceAll(c.Replay, WitnessPath, "witness.yaml"), strings.Contains(c.Replay, WitnessPath)
}

// formatVerdict returns the verdict in one word. A comparison always passes, so it gets "compared" instead.
func formatVerdict(r *models.Result) string {
	verdict := r.EffectiveVerdict()
	if verdict == models.Pass && r.Command == "compare" {
		return "compared"
	}
	return string(verdict)
}

// summarizeResult describes the result in one line, without its verdict.
func summarizeResult(r *models.Result) string {
	var counts [statusPassed + 1]int
	for i := range r.Cases {
		counts[classifyCase(&r.Cases[i])]++
	}
	var parts []string
	for s, label := range [...]string{"failed", "missed an expected finding", "inconclusive", "broke the contract as expected", "passed"} {
		if counts[s] > 0 {
			parts = append(parts, format.Int(counts[s])+" "+label)
		}
	}
	text := "no case ran"
	if c := r.Comparison; c != nil && len(c.Strategies) > 0 && r.Command == "compare" {
		text = summarizeCompliance(c)
		if counts[statusInconclusive] > 0 {
			text += "; but some runs were inconclusive"
		}
	} else if len(parts) > 0 && (r.Command == "explore" || r.Command == "fuzz") && counts[statusInconclusive] == 0 && r.EffectiveVerdict() != models.Inconclusive {
		text = summarizeSearches(r, counts[statusExpected])
	} else if len(parts) > 0 {
		text = format.Count(len(r.Cases), "case") + ": " + strings.Join(parts, ", ")
	}
	if r.Incomplete != "" {
		text += "; incomplete: " + r.Incomplete
	}
	return text
}

// summarizeSearches counts causes and runs, since a search's case count does not measure its coverage.
func summarizeSearches(r *models.Result, known int) string {
	var kinds models.Kinds
	causes := 0
	for i := range r.Cases {
		if c := &r.Cases[i]; classifyCase(c) != statusPassed {
			kinds |= selectCaseKinds(c)
			causes++
		}
	}
	runs := format.Count(r.Stats.Runs, "run")
	if causes == 0 {
		return "nothing broke the contract in " + runs
	}
	text := fmt.Sprintf("%s found among %s: %s", format.Count(causes, "cause"), runs, kinds)
	if known > 0 {
		text += fmt.Sprintf(" (%s known)", format.Int(known))
	}
	return text
}

func formatSubject(subject string, world models.World) string {
	if world == 0 {
		return subject
	}
	return fmt.Sprintf("%s (%s)", subject, world)
}

func formatCounts[K interface {
	~uint8
	fmt.Stringer
}](counts map[K]int) string {
	var labels []string
	for _, k := range slices.Sorted(maps.Keys(counts)) {
		if counts[k] > 0 {
			labels = append(labels, fmt.Sprintf("%s %s", k, format.Int(counts[k])))
		}
	}
	return strings.Join(labels, ", ")
}
