package search

import (
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// MatchesKnownFault reports whether a run had the fault and the operation that a known finding names, if it names them.
func MatchesKnownFault(k servicefile.Known, h *models.History) bool {
	if k.Operation != "" && !slices.ContainsFunc(h.Operations, func(o models.Operation) bool { return o.Name == k.Operation }) {
		return false
	}
	if k == (servicefile.Known{Kind: k.Kind, Operation: k.Operation}) {
		return true
	}
	return slices.ContainsFunc(listFiredFaults(h), func(fired firedFault) bool {
		f := h.Faults[fired.fault]
		return (k.Do == 0 || k.Do == f.Do) && (k.Process == "" || k.Process == fired.role) &&
			(k.Before == 0 || f.Phase == faults.Before && f.Step == k.Before) && (k.After == 0 || f.Phase == faults.After && f.Step == k.After)
	})
}

// listAffectedOperations returns the sorted names of the operations that show a kind of anomaly. A record that matches no
// operation counts for the first, at which the faults of a generated scenario are aimed.
func listAffectedOperations(kind models.Kind, h *models.History, anomalies []models.Anomaly) (names []string) {
	for _, a := range anomalies {
		if a.Kind == kind {
			names = append(names, h.Operations[max(a.Operation, 1)-1].Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// matchKnownFindings returns the indexes of the entries that match a kind of anomaly in a run, and whether they cover
// every operation that shows it.
func matchKnownFindings(known []servicefile.Known, kind models.Kind, h *models.History, anomalies []models.Anomaly) (indexes []int, isCovered bool) {
	operations := listAffectedOperations(kind, h, anomalies)
	isCovered = len(operations) > 0
	for _, operation := range operations {
		previousCount := len(indexes)
		for i, k := range known {
			if k.Kind == kind && (k.Operation == "" || k.Operation == operation) && MatchesKnownFault(k, h) {
				indexes = append(indexes, i)
			}
		}
		isCovered = isCovered && len(indexes) > previousCount
	}
	return indexes, isCovered
}

// MarkKnown marks a failed case as known if the entries cover all its violations, and returns the indexes of those that match.
func MarkKnown(known []servicefile.Known, c *models.Case) (matched []int) {
	if c.Verdict != models.Fail {
		return nil
	}
	kinds := c.Broken().List()
	if c.Group != nil {
		kinds = []models.Kind{c.Group.Kind} // each other kind has a case of its own
	}
	anomalies := new(checker.Checker).Check(c.History).Anomalies // the case's own list is capped
	c.Known = true
	for _, kind := range kinds {
		indexes, isCovered := matchKnownFindings(known, kind, c.History, anomalies)
		c.Known = c.Known && isCovered
		matched = append(matched, indexes...)
	}
	return matched
}
