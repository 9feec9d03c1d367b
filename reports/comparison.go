package reports

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

// A comparisonTable has a column for each strategy. Every report format renders the same tables.
type comparisonTable struct {
	Title, Note string
	Columns     []string
	Rows        []comparisonRow
}

type comparisonRow struct {
	Name  string
	Cells [][]cellValue
}

// A cellValue is one word or number in a cell.
type cellValue struct {
	Text    string
	Class   styleClass
	witness string // the Scenario of the case that it links to
	Link    string // that case's anchor in HTML
}

// A styleClass is the CSS class of a cellValue. It also selects the terminal and Markdown style.
type styleClass string

const (
	classNumber      styleClass = "number"
	classRange       styleClass = "range"
	classPass        styleClass = "pass"
	classAllowed     styleClass = "allowed"
	classConditional styleClass = "conditional"
	classFail        styleClass = "fail"
)

// isCompared reports whether a subject is in the result's comparison.
func isCompared(r *models.Result, subject string) bool {
	return r.Comparison != nil && slices.ContainsFunc(r.Comparison.Strategies, func(c models.StrategyResult) bool { return c.Name == subject })
}

func buildComparisonTables(c *models.Comparison) []comparisonTable {
	if len(c.Strategies) == 0 {
		return nil
	}
	tables := []comparisonTable{buildGuaranteeTable(c), buildSimulatedCostTable(c)}
	if c.Load != nil {
		tables = append(tables, buildLiveCostTable(c), buildRecoveryTable(c))
	}
	return tables
}

// A tableBuilder adds rows to a comparisonTable.
type tableBuilder struct {
	comparisonTable
	*models.Comparison
}

func newTableBuilder(c *models.Comparison, title, note string) *tableBuilder {
	b := &tableBuilder{comparisonTable{Title: title, Note: note}, c}
	for i := range c.Strategies {
		b.Columns = append(b.Columns, c.Strategies[i].Name)
	}
	return b
}

func (b *tableBuilder) addRow(name string, cell func(*models.StrategyResult) []cellValue) {
	row := comparisonRow{Name: name}
	for i := range b.Strategies {
		row.Cells = append(row.Cells, cell(&b.Strategies[i]))
	}
	b.Rows = append(b.Rows, row)
}

// formatAnomalies writes the kinds that violate the contract in upper case, so that they are distinct without color.
func (b *tableBuilder) formatAnomalies(seen models.AnomalyCases) (values []cellValue) {
	for _, kind := range seen.Kinds().List() {
		value := cellValue{Text: kind.String(), Class: classAllowed, witness: seen[kind]}
		if b.Contract.Forbids().Has(kind) {
			value.Text, value.Class = strings.ToUpper(value.Text), classFail
		}
		values = append(values, value)
	}
	if len(values) == 0 {
		return []cellValue{{Text: "ok", Class: classPass}}
	}
	return values
}

func formatCell(format string, args ...any) []cellValue {
	return []cellValue{{Text: fmt.Sprintf(format, args...), Class: classNumber}}
}

// formatShortDuration omits trailing zero seconds: 7m, not 7m0s.
func formatShortDuration(d faults.Duration) string {
	text := formatDuration(d)
	if strings.HasSuffix(text, "m0s") {
		return strings.TrimSuffix(text, "0s")
	}
	return text
}

func formatAllTimers(t models.Timers) string {
	t = t.Resolved(models.Kafka)
	return fmt.Sprintf("poll %s, send %s, Kafka transaction %s, RocketMQ check %s × %d",
		formatShortDuration(t.Poll), formatShortDuration(t.Send), formatShortDuration(t.Transaction), formatShortDuration(t.Check), t.Checks)
}

func buildGuaranteeTable(c *models.Comparison) comparisonTable {
	b := newTableBuilder(c, "Guarantees, found by exploring", fmt.Sprintf(
		"CAPITALS break the contract (%s); lower-case kinds are allowed by it; ok is no anomaly. "+
			"One fault at a time was injected at every injection point of a small workload in the simulator, with short timeouts (%s), which the longer faults exceed. "+
			"The last row is how long a fault may last with the vendor default timeouts (%s).", formatContract(c.Contract), formatAllTimers(models.Timers{}), formatAllTimers(models.StockTimers())))
	for _, cell := range c.Strategies[0].Cells {
		b.addRow(cmp.Or(cell.Fault.String(), "no fault"), func(c *models.StrategyResult) []cellValue {
			i := slices.IndexFunc(c.Cells, func(candidate models.Cell) bool { return candidate.Fault == cell.Fault })
			if i < 0 || c.Inconclusive && len(c.Cells[i].Seen) == 0 {
				return formatCell("?")
			}
			return b.formatAnomalies(c.Cells[i].Seen)
		})
	}
	b.addRow("longest outage survived", func(c *models.StrategyResult) []cellValue {
		length := formatShortDuration(c.Outage.Survives)
		switch outageViolations := c.Outage.Seen.Kinds().List(); {
		case len(outageViolations) > 0 && c.Outage.Survives == 0:
			return []cellValue{{Text: "NONE", Class: classFail, witness: c.Outage.Seen[outageViolations[0]]}}
		case c.Inconclusive:
			return formatCell("?")
		case len(outageViolations) > 0:
			return []cellValue{{Text: length, Class: classConditional, witness: c.Outage.Seen[outageViolations[0]]}}
		}
		return []cellValue{{Text: "no limit up to " + length, Class: classPass}}
	})
	return b.comparisonTable
}

func buildSimulatedCostTable(c *models.Comparison) comparisonTable {
	b := newTableBuilder(c, "Costs, simulated", "For one more operation with one message, without start-up, idle polling or batching. "+
		"Rows include the business write's two, and messages the broker's own copies. Lag is from commit to consumer, with the vendor default timeouts.")
	addCountRow := func(name string, getCount func(*models.SimulatedCosts) float64) {
		b.addRow(name, func(c *models.StrategyResult) []cellValue { return formatCell("%g", getCount(&c.Simulated)) })
	}
	addCountRow("round trips", func(c *models.SimulatedCosts) float64 { return c.RoundTrips })
	addCountRow("rows written", func(c *models.SimulatedCosts) float64 { return c.RowsWritten })
	addCountRow("messages stored", func(c *models.SimulatedCosts) float64 { return c.Messages })
	b.addRow("lag, median", func(c *models.StrategyResult) []cellValue {
		return formatCell("%s", formatDuration(c.Simulated.MedianLag))
	})
	b.addRow("lag, longest", func(c *models.StrategyResult) []cellValue {
		return formatCell("%s", formatDuration(c.Simulated.LongestLag))
	})
	return b.comparisonTable
}
