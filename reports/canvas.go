package reports

import (
	"fmt"
	"html"
	"strings"
)

// The diagram's geometry, in pixels.
const (
	gutterWidth  = 96 // for the steps' numbers and the times
	laneGap      = 168
	headerHeight = 40
	rowHeight    = 30
	gapHeight    = 20
	charWidth    = 6.6 // an upper estimate for one character of a label
)

// A canvas draws the shapes of a sequence diagram. A row's shapes are relative to its middle; page.css styles them.
type canvas struct {
	strings.Builder
	width int
}

func computeLaneX(lane int) int { return gutterWidth + laneGap*lane + laneGap/2 - 36 }

func (c *canvas) printf(format string, args ...any) { fmt.Fprintf(c, format, args...) }

func formatClassAttribute(class string) string {
	class = strings.TrimSpace(class)
	if class == "" {
		return ""
	}
	return ` class="` + class + `"`
}

// drawLabel writes text at x, shifted left if it would overflow. If above is set, it is drawn above the row's arrow.
func (c *canvas) drawLabel(x int, above bool, class, text string) {
	text = truncate(escapeControls(text), int(float64(c.width-gutterWidth)/charWidth))
	x, y := max(min(x, c.width-6-int(charWidth*float64(displayWidth(text)))), gutterWidth), 4
	if above {
		y = -3
	}
	c.printf(`<text%s x="%d" y="%d">%s</text>`, formatClassAttribute(class), x, y, html.EscapeString(text))
}

// An arrowEnd is the CSS class that selects an arrow's end marker.
type arrowEnd string

const (
	arrowDelivered arrowEnd = "a"
	arrowClosed    arrowEnd = "closed" // halfway, at a cross
	arrowHeld      arrowEnd = "held"   // halfway, at a bar
)

func (c *canvas) drawArrow(from, to int, end arrowEnd, class, text string) {
	x, target := computeLaneX(from), computeLaneX(to)
	left := min(x, target)
	if end != arrowDelivered {
		target = (x + target) / 2
	}
	c.printf(`<path%s d="M%d 6H%d"/>`, formatClassAttribute(string(end)+" "+class), x, target)
	if from > to && end != arrowDelivered {
		left = max(left, target-laneGap/2)
	}
	c.drawLabel(left+14, true, class, text)
}

// The markers on a lane, as SVG paths relative to its center.
const (
	squareMarker  = "m-5-5h10v10h-10z"
	crossMarker   = "m-6-6l12 12m0-12l-12 12"
	diamondMarker = "m0-6l6 6l-6 6l-6-6z"
	boltMarker    = "m2-9l-8 10h5l-1 8l8-10h-5z"
)

func (c *canvas) drawMarker(lane int, shape, class, text string) {
	c.printf(`<path%s d="M%d 0%s"/>`, formatClassAttribute("m "+class), computeLaneX(lane), shape)
	c.drawLabel(computeLaneX(lane)+13, false, class, text)
}

func (c *canvas) drawSeparator(text string) {
	c.printf(`<path class="separator" d="M%d 6H%d"/>`, gutterWidth, c.width-6)
	c.drawLabel(gutterWidth, true, "muted", text)
}
