package reports

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
)

// A diagram is a finding's excerpt as a sequence diagram, in fixed lanes: the client, the processes that handle
// operations, the database, the other processes, the broker and the consumer.
type diagram struct {
	canvas
	finding *models.Finding
	broker  models.Broker
	id      string

	laneNames                              []string
	processLanes                           []int // by index into Excerpt.Lanes
	databaseLane, brokerLane, consumerLane int
	y                                      int
	lifelineStarts                         []int                 // by lane: the y at which its current lifeline starts, or 0 while it is down
	lifelines                              []string              // SVG path data
	heldRequests                           map[models.Event]bool // the requests that were drawn with arrowHeld
	bands                                  []faultBand
}

const clientLane = 0

// A faultBand is the rectangle that shows a fault's duration.
type faultBand struct {
	fault       int64
	left, right int
	top, bottom int
}

// renderDiagram returns a finding's diagram as inline SVG, and how many events it hides. The row of step n has the id
// "ID-sN". If compact is set, only the events that the steps refer to are drawn.
func renderDiagram(f *models.Finding, broker models.Broker, id string, compact bool) (svg string, hidden int) {
	d := &diagram{finding: f, broker: broker, id: id, y: headerHeight, heldRequests: map[models.Event]bool{}}
	d.assignLanes()
	hidden, skipped := f.Excerpt.Hidden, 0
	for i := range f.Excerpt.Events {
		e := &f.Excerpt.Events[i]
		skipped += e.Skipped
		if compact && !slices.ContainsFunc(f.Steps, func(step models.ExplanationStep) bool { return step.Event == i }) {
			hidden++
			skipped++
			continue
		}
		if skipped > 0 && !compact {
			d.printf(`<text class="gap" x="%d" y="%d">⋯ %s hidden</text>`, gutterWidth, d.y+gapHeight-6, format.Count(skipped, "event"))
			d.y += gapHeight
		}
		skipped = 0
		d.drawEvent(i, e, compact)
	}
	return d.renderSVG(compact), hidden
}

func (d *diagram) assignLanes() {
	addLane := func(name string) int {
		d.laneNames = append(d.laneNames, name)
		d.lifelineStarts = append(d.lifelineStarts, headerHeight-6)
		return len(d.laneNames) - 1
	}
	lanes := d.finding.Excerpt.Lanes
	d.processLanes = make([]int, len(lanes))
	addProcesses := func(handlesOperations bool) {
		for i, lane := range lanes {
			if lane.HandlesOperations == handlesOperations {
				d.processLanes[i] = addLane(lane.Name)
			}
		}
	}
	addLane("client")
	addProcesses(true)
	d.databaseLane = addLane("database")
	addProcesses(false)
	d.brokerLane, d.consumerLane = addLane("broker"), addLane("consumer")
	d.width = computeLaneX(d.consumerLane) + laneGap/2
}

func (d *diagram) findServerLane(s faults.Server) int {
	if s == faults.DB {
		return d.databaseLane
	}
	return d.brokerLane
}

// drawEvent draws one or two rows. The last has the numbers of the steps that refer to the event.
func (d *diagram) drawEvent(index int, e *models.ExcerptEvent, compact bool) {
	var steps []int
	for n, step := range d.finding.Steps {
		if step.Event == index {
			steps = append(steps, n+1)
		}
	}
	violation := slices.Contains(steps, len(d.finding.Steps))
	rows := d.buildRows(e, compact)
	if missingRow := d.buildMissingRow(e); violation && missingRow != nil {
		rows = append(rows, missingRow)
	}
	for i, row := range rows {
		last := i == len(rows)-1
		d.y += rowHeight
		d.printf("\n"+`<g transform="translate(0 %d)">`, d.y-rowHeight/2)
		if last {
			d.drawStepNumbers(steps, violation)
		}
		if i == 0 {
			d.printf(`<text class="t" x="%d" y="4">%s</text>`, gutterWidth-8, format.Duration(e.At))
		}
		row()
		d.WriteString("</g>")
	}
}

func (d *diagram) drawStepNumbers(steps []int, violation bool) {
	for i, n := range steps {
		class := "row"
		if violation && i == 0 {
			class = map[bool]string{true: "row breaks", false: "row allowed"}[d.finding.Breaks]
		}
		d.printf(`<rect id="%s-s%d" class="%s" y="-15" width="100%%" height="30"/>`, d.id, n, class)
	}
	for i, n := range steps {
		x := 13 + 17*i
		d.printf(`<circle cx="%d" r="9"/><text class="n" x="%d" y="4">%d</text>`, x, x, n)
	}
	if violation { // at the left, so that it is visible in a narrow viewport
		d.printf(`<text class="verdict" x="%d" y="4">%s</text>`, computeLaneX(clientLane)+14, d.finding.Kind)
	}
}

// buildMissingRow returns the function that draws the missing message or database row, or nil.
func (d *diagram) buildMissingRow(e *models.ExcerptEvent) func() {
	f := d.finding
	switch {
	case e.Type != models.StageBegan:
		return nil
	case f.Kind == models.Torn:
		return func() {
			d.drawArrow(d.brokerLane, d.consumerLane, arrowDelivered, "absent", fmt.Sprintf("rest of op %d: never delivered", f.Operation))
		}
	case f.Kind == models.Lost || f.Kind == models.Stalled:
		return func() {
			d.drawArrow(d.brokerLane, d.consumerLane, arrowDelivered, "absent", fmt.Sprintf("op %d: never delivered", f.Operation))
		}
	}
	return func() {
		d.drawMarker(d.databaseLane, squareMarker, "absent", fmt.Sprintf("op %d has no row", f.Operation))
	}
}

func (d *diagram) endLifeline(lane int) {
	if d.lifelineStarts[lane] != 0 {
		d.lifelines = append(d.lifelines, fmt.Sprintf("M%d %dV%d", computeLaneX(lane), d.lifelineStarts[lane], d.y-rowHeight/2))
	}
	d.lifelineStarts[lane] = 0
}

func (d *diagram) startLifeline(lane int) {
	d.lifelineStarts[lane] = cmp.Or(d.lifelineStarts[lane], d.y-rowHeight/2)
}

func (d *diagram) openBand(e *models.ExcerptEvent, lane int) {
	b := faultBand{fault: e.N, left: computeLaneX(lane) - 11, right: computeLaneX(lane) + 11, top: d.y - rowHeight + 3}
	if e.Fault.To != 0 {
		serverX := computeLaneX(d.findServerLane(e.Fault.To))
		b.left, b.right = min(computeLaneX(lane), serverX), max(computeLaneX(lane), serverX)
	}
	d.bands = append(d.bands, b)
}

func (d *diagram) closeBand(e *models.ExcerptEvent) {
	if i := slices.IndexFunc(d.bands, func(b faultBand) bool { return b.fault == e.N }); i >= 0 {
		d.bands[i].bottom = d.y - 3
	}
}

// renderSVG returns the whole diagram, with the fault bands, lifelines and lane names behind the rows.
func (d *diagram) renderSVG(compact bool) string {
	d.y += rowHeight - 6
	for lane := range d.laneNames {
		d.endLifeline(lane)
	}
	labelYs, height := []int{20}, d.y
	if !compact {
		labelYs = append(labelYs, d.y+3)
		height = d.y + 16
	}
	var out canvas
	out.printf(`<svg viewBox="0 0 %d %d" width="%[1]d" role="img" aria-label="Sequence diagram">`, d.width, height)
	for _, b := range d.bands {
		if b.bottom != 0 {
			out.printf(`<rect class="band" x="%d" y="%d" width="%d" height="%d" rx="4"/>`, b.left, b.top, b.right-b.left, b.bottom-b.top)
		}
	}
	out.printf(`<path class="lifeline" d="%s"/>`, strings.Join(d.lifelines, ""))
	for _, y := range labelYs {
		out.printf(`<text class="lane" y="%d">`, y)
		for lane, name := range d.laneNames {
			out.printf(`<tspan x="%d">%s</tspan>`, computeLaneX(lane), html.EscapeString(truncate(escapeControls(name), 16)))
		}
		out.WriteString("</text>")
	}
	return out.String() + d.String() + "</svg>"
}
