package reports

import (
	"fmt"
	"html/template"
	"math"
	"strings"

	"github.com/commitgap/commitgap/models"
)

// The bounds of the plot area in a chart.
const (
	chartWidth, chartHeight                  = 360, 190
	plotLeft, plotRight, plotTop, plotBottom = 44.0, 348.0, 24.0, 168.0
)

// A chart has times on a logarithmic vertical axis, from a millisecond up: strategies differ by factors of a thousand.
type chart struct {
	strings.Builder
	decades float64
}

func newChart(label string, maxSeconds float64) *chart {
	c := &chart{decades: min(max(math.Ceil(math.Log10(max(maxSeconds, 0.001)*1000)), 1), 7)}
	fmt.Fprintf(c, `<svg class="chart" viewBox="0 0 %d %d" role="img" aria-label="%s">`, chartWidth, chartHeight, label)
	for decade := range int(c.decades) + 1 {
		seconds := math.Pow10(decade - 3)
		fmt.Fprintf(c, `<path class="grid" d="M%g %.1fH%g"/><text class="y" x="%g" y="%.1f">%s</text>`,
			plotLeft, c.scaleY(seconds), plotRight, plotLeft-5, c.scaleY(seconds)+4, formatSeconds(seconds))
	}
	return c
}

// scaleX converts a fraction of the horizontal axis to a coordinate.
func (*chart) scaleX(fraction float64) float64 {
	return plotLeft + (plotRight-plotLeft)*min(max(fraction, 0), 1)
}

func (c *chart) scaleY(seconds float64) float64 {
	return plotBottom - (plotBottom-plotTop)*min(math.Log10(max(seconds*1000, 1))/c.decades, 1)
}

func (c *chart) drawTick(fraction float64, label string) {
	fmt.Fprintf(c, `<path class="grid" d="M%.1f %gv4"/><text x="%.1[1]f" y="%[3]g">%s</text>`, c.scaleX(fraction), plotBottom, plotBottom+16, label)
}

// drawPath writes segmentCount segments as one path element.
func (c *chart) drawPath(class string, segmentCount int, writeSegment func(i int)) {
	fmt.Fprintf(c, `<path class="%s" d="`, class)
	for i := range segmentCount {
		writeSegment(i)
	}
	c.WriteString(`"/>`)
}

func (c *chart) renderSVG() template.HTML { return template.HTML(c.String() + "</svg>") }

func renderTimelineChart(t *models.Timeline, end, maxSeconds float64) template.HTML {
	c := newChart("Lag over time", maxSeconds)
	end = max(math.Ceil(end), 1)
	step := math.Ceil(end / 8)
	for i := range int(end/step) + 1 {
		c.drawTick(float64(i)*step/end, formatSeconds(float64(i)*step))
	}
	from, to := c.scaleX(t.FaultFrom/end), c.scaleX(t.FaultTo/end)
	fmt.Fprintf(c, `<rect class="band" x="%.1f" y="%g" width="%.1f" height="%g"/>`, from, plotTop, max(to-from, 1), plotBottom-plotTop)
	c.drawPath("dots", len(t.Delivered), func(i int) {
		fmt.Fprintf(c, "M%.1f %.1fh0", c.scaleX(t.Delivered[i][0]/end), c.scaleY(t.Delivered[i][1]))
	})
	c.drawPath("refused", len(t.Refused), func(i int) { fmt.Fprintf(c, "M%.1f 15v6", c.scaleX(t.Refused[i]/end)) })
	c.drawPath("missing", len(t.Missing), func(i int) { fmt.Fprintf(c, "M%.1f 5l6 6m0-6l-6 6", c.scaleX(t.Missing[i]/end)-3) })
	return c.renderSVG()
}

// renderPercentileChart uses a logarithmic percentile axis, so that tail latency is visible.
func renderPercentileChart(costs *models.LiveCosts, maxSeconds float64) template.HTML {
	const nines = 3
	fraction := func(percent float64) float64 { return -math.Log10(max(1-percent/100, 1e-9)) / nines }
	c := newChart("Times by percentile", maxSeconds)
	for _, percent := range []float64{0, 50, 90, 99} {
		c.drawTick(fraction(percent), fmt.Sprintf("%g%%", percent))
	}
	c.drawTick(1, "all")
	for n, d := range distributions {
		curve := d.selectFrom(costs).Curve
		c.drawPath(fmt.Sprintf("curve s%d", n), len(curve), func(i int) {
			fmt.Fprintf(c, "%c%.1f %.1f", "ML"[min(i, 1)], c.scaleX(fraction(curve[i].Percent)), c.scaleY(curve[i].Seconds))
		})
		left := [...]int{2, 106, 236}[n]
		fmt.Fprintf(c, `<path class="curve s%d" d="M%d 8h17"/><text class="key" x="%d" y="11" font-size="9">%s</text>`, n, left, left+21, d.name)
	}
	return c.renderSVG()
}
