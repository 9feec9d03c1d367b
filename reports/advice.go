package reports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
)

// advice is the recommendation for one strategy of a comparison.
type advice struct {
	Name, Text, Needs string
	Compliance        models.Compliance
}

var complianceLevels = []models.Compliance{models.Meets, models.Conditional, models.Unproven, models.Breaks}

// buildAdviceList returns the advice for each strategy, sorted by complianceLevels.
func buildAdviceList(c *models.Comparison) []advice {
	list := make([]advice, len(c.Strategies))
	for i := range c.Strategies {
		list[i] = buildAdvice(c, &c.Strategies[i])
	}
	slices.SortStableFunc(list, func(a, b advice) int {
		return slices.Index(complianceLevels, a.Compliance) - slices.Index(complianceLevels, b.Compliance)
	})
	return list
}

func buildAdvice(comparison *models.Comparison, c *models.StrategyResult) advice {
	a := advice{Name: c.Name, Needs: c.Needs, Compliance: c.Compliance(comparison.Contract)}
	forbidden := comparison.Contract.Forbids()
	var faultFreeViolations, explored models.Kinds
	for _, cell := range c.Cells {
		explored |= cell.Seen.Kinds()
		if cell.Fault == 0 {
			faultFreeViolations |= cell.Seen.Kinds() & forbidden
		}
	}
	var sentences []string
	addSentence := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	maxSurvivedOutage, outageViolations := formatShortDuration(c.Outage.Survives), c.Outage.Seen.Kinds()
	switch {
	case faultFreeViolations != 0:
		addSentence("It breaks the contract with no fault at all: %s.", faultFreeViolations)
	case outageViolations != 0 && c.Outage.Survives == 0:
		addSentence("It breaks the contract with no outage at all; an instantaneous fault is enough: %s.", outageViolations)
	case c.Inconclusive:
		addSentence("Some of its runs were inconclusive, so this comparison is too.")
	case outageViolations != 0:
		addSentence("With the vendor default timeouts it keeps the contract while no outage lasts longer than %s. At %s: %s.", maxSurvivedOutage, formatShortDuration(c.Outage.BreaksAt), outageViolations)
	case explored&forbidden != 0:
		addSentence("It keeps the contract with the vendor default timeouts, through outages of up to %s, but not with short timeouts: %s.", maxSurvivedOutage, explored&forbidden)
	default:
		addSentence("It kept the contract under every simulated fault, and through outages of up to %s with the vendor default timeouts.", maxSurvivedOutage)
	}
	if c.Live != nil {
		if violations := c.Live.Seen.Kinds() & forbidden; violations != 0 {
			addSentence("On real servers, with no fault: %s.", violations)
		}
		for _, r := range c.Live.Recoveries {
			if violations := r.Seen.Kinds() & forbidden; violations != 0 {
				addSentence("On real servers, after a %s of %s: %s.", r.Fault.Do, formatDuration(r.Fault.For), violations)
			}
		}
	}
	if c.Inconclusive && a.Compliance == models.Breaks {
		addSentence("Some of its runs were inconclusive, so its other results are unreliable.")
	}
	if allowed := explored &^ forbidden; allowed != 0 && a.Compliance != models.Breaks {
		addSentence("Seen, and allowed: %s.", allowed)
	}
	a.Text = strings.Join(sentences, " ")
	return a
}

// summarizeCompliance counts the strategies at each compliance level, in one line.
func summarizeCompliance(c *models.Comparison) string {
	var parts []string
	for i, phrases := range [][2]string{
		{"meets the contract", "meet the contract"}, {"meets it on a condition", "meet it on a condition"},
		{"is unproven", "are unproven"}, {"breaks it", "break it"},
	} {
		switch names := filterByCompliance(c, complianceLevels[i]); {
		case len(names) > 0:
			parts = append(parts, format.Int(len(names))+" "+phrases[min(len(names)-1, 1)])
		case i == 0:
			parts = append(parts, "none meets the contract outright")
		}
	}
	return strings.Join(parts, ", ")
}

func filterByCompliance(c *models.Comparison, compliance models.Compliance) (names []string) {
	for i := range c.Strategies {
		if c.Strategies[i].Compliance(c.Contract) == compliance {
			names = append(names, c.Strategies[i].Name)
		}
	}
	return names
}

// formatRecommendation returns the headline of a comparison.
func formatRecommendation(c *models.Comparison) string {
	guarantee := c.Contract.Delivery.String() + " delivery"
	if c.Contract.Order == models.PerKey {
		guarantee += " in each key's order"
	}
	formatClause := func(names []string) string {
		if last := len(names) - 1; last > 0 {
			return strings.Join(names[:last], ", ") + " and " + names[last] + " keep " + guarantee
		}
		return names[0] + " keeps " + guarantee
	}
	if names := filterByCompliance(c, models.Meets); len(names) > 0 {
		return formatClause(names) + " under every fault tried."
	}
	if names := filterByCompliance(c, models.Conditional); len(names) > 0 {
		return formatClause(names) + ", but only on a condition."
	}
	return "None of these strategies was shown to keep " + guarantee + "."
}
