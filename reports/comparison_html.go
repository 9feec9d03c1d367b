package reports

import (
	"fmt"
	"html/template"
	"slices"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
)

// A comparisonView is the template data of comparison.html.
type comparisonView struct {
	Guarantees []comparisonTable
	Timelines  []chartGroup
	Costs      []comparisonTable
	Curves     []chartGroup
	Advice     []advice
}

// A chartGroup is one chart for each strategy, all to the same scale.
type chartGroup struct {
	Title, Note string
	Charts      []chartView
}

type chartView struct {
	Name, Caption string
	SVG           template.HTML // it contains no user text, so it needs no escaping
}

func (p *page) addComparison(r *models.Result) {
	c := r.Comparison
	tables := buildComparisonTables(c)
	if len(tables) == 0 {
		return
	}
	for _, t := range tables {
		for _, row := range t.Rows {
			for column, cell := range row.Cells {
				for i := range cell {
					cell[i].Link = p.findAnchor(r, t.Columns[column], cell[i].witness)
				}
			}
		}
	}
	p.Comparison = &comparisonView{Guarantees: tables[:1], Costs: tables[1:], Advice: buildAdviceList(c)}
	if c.Load != nil {
		p.Comparison.Timelines, p.Comparison.Curves = buildTimelineCharts(c), []chartGroup{buildPercentileCharts(c)}
	}
	if p.Verdict == models.Pass {
		p.Sentence, p.PrimaryCase = formatRecommendation(c), nil
	}
}

func (p *page) findAnchor(r *models.Result, subject, scenario string) string {
	i := slices.IndexFunc(r.Cases, func(c models.Case) bool { return c.Subject == subject && c.Scenario == scenario && c.Group != nil })
	if scenario == "" || !p.shown[i] {
		return ""
	}
	return fmt.Sprintf("c%d", i)
}

// filterLiveStrategies returns the strategies that ran on real servers.
func filterLiveStrategies(c *models.Comparison) []models.StrategyResult {
	return slices.DeleteFunc(slices.Clone(c.Strategies), func(s models.StrategyResult) bool { return s.Live == nil })
}

func buildTimelineCharts(c *models.Comparison) (groups []chartGroup) {
	for i, first := range findRecoveryFaults(c) {
		g := chartGroup{
			Title: fmt.Sprintf("Lag over time: a %s, on real servers", first.Fault.Do),
			Note: "Each dot is a request: its scheduled time, and the latency until the consumer received its message. The band is the fault. " +
				"At the top, ✕ is an operation that committed and was never delivered, and | one that did not commit.",
		}
		strategies := slices.DeleteFunc(filterLiveStrategies(c), func(s models.StrategyResult) bool { return i >= len(s.Live.Recoveries) })
		var end, maxSeconds float64
		for _, s := range strategies {
			for _, point := range s.Live.Recoveries[i].Timeline.Delivered {
				end, maxSeconds = max(end, point[0]), max(maxSeconds, point[1])
			}
		}
		for _, s := range strategies {
			r := &s.Live.Recoveries[i]
			caption := fmt.Sprintf("recovery %s · %s missing · %s refused", formatSeconds(r.Seconds.Median), format.Int(len(r.Timeline.Missing)), format.Int(len(r.Timeline.Refused)))
			g.Charts = append(g.Charts, chartView{s.Name, caption, renderTimelineChart(&r.Timeline, end, maxSeconds)})
		}
		groups = append(groups, g)
	}
	return groups
}

func buildPercentileCharts(c *models.Comparison) chartGroup {
	g := chartGroup{
		Title: fmt.Sprintf("Full distributions, at %d operations a second", c.Load.Rate),
		Note:  "The latency at each percentile, over all runs. Times below the axis are drawn on it.",
	}
	var maxSeconds float64
	for _, s := range filterLiveStrategies(c) {
		for _, d := range distributions {
			for _, q := range d.selectFrom(s.Live).Curve {
				maxSeconds = max(maxSeconds, q.Seconds)
			}
		}
	}
	for _, s := range filterLiveStrategies(c) {
		g.Charts = append(g.Charts, chartView{s.Name, format.Count(s.Live.Latency.Samples, "request"), renderPercentileChart(s.Live, maxSeconds)})
	}
	return g
}
