package reports

import (
	"fmt"
	"math"
	"time"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
)

// formatSeconds rounds to two significant digits, the precision of repeated measurements.
func formatSeconds(seconds float64) string {
	d, unit := time.Duration(seconds*float64(time.Second)), 100*time.Microsecond
	for d/unit >= 100 && unit < time.Second {
		unit *= 10
	}
	d = d.Round(unit)
	if d == 0 {
		return "0"
	} else if d < time.Millisecond {
		return fmt.Sprintf("%.1fms", float64(d)/float64(time.Millisecond))
	}
	return d.String()
}

func formatRounded(n float64) string { return format.Int(int(math.Round(n))) }

func formatSummaryStats(s models.SummaryStats, format func(float64) string) []cellValue {
	values := formatCell("%s", format(s.Median))
	if minText, maxText := format(s.Min), format(s.Max); minText != maxText {
		values = append(values, cellValue{Text: minText + "–" + maxText, Class: classRange})
	}
	return values
}

func (b *tableBuilder) addLiveRow(name string, cell func(*models.LiveCosts) []cellValue) {
	b.addRow(name, func(c *models.StrategyResult) []cellValue {
		if c.Live == nil {
			return formatCell("·")
		}
		return cell(c.Live)
	})
}

func buildLiveCostTable(c *models.Comparison) comparisonTable {
	l := c.Load
	b := newTableBuilder(c, "Costs, measured on real servers", fmt.Sprintf(
		"The median of %s, and the range, after a warm-up. The database (%s) flushes each commit; the brokers keep their default flush policy; "+
			"no protocol proxy is used. Servers, strategy and load share %s. The first four rows are at saturation, with %d clients. "+
			"The times are at %d operations a second, and a request is timed from its scheduled time. A commit is seen up to about 4ms late, "+
			"which shortens the lag; request to consumer is free of that. Timers: %s.",
		format.Count(l.Repeats, "run"), l.Database, format.Count(l.Cores, "core"), l.Clients, l.Rate, formatAllTimers(models.Timers{})))
	b.addLiveRow("delivered a second", func(c *models.LiveCosts) []cellValue { return formatSummaryStats(c.Sustained, formatRounded) })
	b.addLiveRow("committed a second", func(c *models.LiveCosts) []cellValue { return formatSummaryStats(c.Written, formatRounded) })
	b.addLiveRow("backlog drains in", func(c *models.LiveCosts) []cellValue { return formatSummaryStats(c.Drain, formatSeconds) })
	b.addLiveRow("log bytes each", func(c *models.LiveCosts) []cellValue { return formatSummaryStats(c.LogBytes, formatRounded) })
	for _, d := range distributions {
		b.addLiveRow(d.name+", median", func(c *models.LiveCosts) []cellValue {
			return formatSummaryStats(d.selectFrom(c).Median, formatSeconds)
		})
		b.addLiveRow(d.name+", p99", func(c *models.LiveCosts) []cellValue { return formatSummaryStats(d.selectFrom(c).P99, formatSeconds) })
	}
	b.addLiveRow("anomalies", func(c *models.LiveCosts) []cellValue { return b.formatAnomalies(c.Seen) })
	return b.comparisonTable
}

var distributions = []struct {
	name       string
	selectFrom func(*models.LiveCosts) *models.Distribution
}{
	{"request latency", func(c *models.LiveCosts) *models.Distribution { return &c.Latency }},
	{"commit to consumer", func(c *models.LiveCosts) *models.Distribution { return &c.Lag }},
	{"request to consumer", func(c *models.LiveCosts) *models.Distribution { return &c.EndToEnd }},
}

// findRecoveryFaults returns the recoveries of some strategy. All have the same kinds of fault, in the same order.
func findRecoveryFaults(c *models.Comparison) []models.Recovery {
	for i := range c.Strategies {
		if live := c.Strategies[i].Live; live != nil {
			return live.Recoveries
		}
	}
	return nil
}

func buildRecoveryTable(c *models.Comparison) comparisonTable {
	b := newTableBuilder(c, "Recovery, measured on real servers", fmt.Sprintf(
		"At %d operations a second, the process that publishes is killed just after a send, or partitioned from the broker just before one. "+
			"That is one injection point, so ok is no guarantee. "+
			"Recovery lasts from the fault's end to the last delivery of the operations scheduled before it. "+
			"Missing operations committed and were never delivered; refused ones did not commit.", c.Load.RecoveryRate))
	for i, r := range findRecoveryFaults(c) {
		addRow := func(name string, cell func(*models.Recovery) []cellValue) {
			b.addLiveRow(fmt.Sprintf("%s %s: %s", r.Fault.Do, formatDuration(r.Fault.For), name), func(c *models.LiveCosts) []cellValue {
				if i >= len(c.Recoveries) {
					return formatCell("·")
				}
				return cell(&c.Recoveries[i])
			})
		}
		addRow("recovery", func(r *models.Recovery) []cellValue { return formatSummaryStats(r.Seconds, formatSeconds) })
		addRow("duplicates", func(r *models.Recovery) []cellValue { return formatSummaryStats(r.Duplicates, formatRounded) })
		addRow("missing", func(r *models.Recovery) []cellValue { return formatSummaryStats(r.Missing, formatRounded) })
		addRow("refused", func(r *models.Recovery) []cellValue { return formatSummaryStats(r.Refused, formatRounded) })
		addRow("anomalies", func(r *models.Recovery) []cellValue { return b.formatAnomalies(r.Seen) })
	}
	return b.comparisonTable
}
