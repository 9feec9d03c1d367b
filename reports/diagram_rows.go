package reports

import (
	"fmt"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

// buildRows returns the functions that draw an event, one for each of its rows.
func (d *diagram) buildRows(e *models.ExcerptEvent, compact bool) []func() {
	lane := clientLane
	if e.Type.HasProcess() {
		lane = d.processLanes[e.Process]
	}
	if e.Type == models.StepBefore || e.Type == models.StepAfter {
		return d.buildStepRows(e, lane)
	}
	return []func(){func() {
		switch {
		case e.Type == models.Invoked || e.Type == models.Answered:
			d.drawCall(e, lane)
		case e.Type <= models.ServerUp:
			d.drawLifecycleEvent(e, lane, compact)
		default:
			d.drawObservation(e)
		}
	}}
}

// selectHighlightClass returns the CSS class that highlights the finding's operation, or "".
func (d *diagram) selectHighlightClass(e *models.ExcerptEvent) string {
	f := d.finding
	if int(e.Op) == f.Operation || f.Kind == models.Reordered && int(e.Op) == f.Other {
		return "highlighted"
	}
	return ""
}

func (d *diagram) drawCall(e *models.ExcerptEvent, lane int) {
	name := fmt.Sprintf("op %d", e.Op)
	if e.Outcome == models.Accepted {
		lane = d.brokerLane
	}
	switch {
	case e.Type == models.Invoked:
		for _, summary := range d.finding.Operations {
			if summary.Op == int(e.Op) && summary.Probe {
				name += " (probe)"
			}
		}
		d.drawArrow(clientLane, lane, arrowDelivered, d.selectHighlightClass(e), name)
	case e.Outcome == models.Unknown:
		d.drawArrow(lane, clientLane, arrowClosed, d.selectHighlightClass(e), name+": unknown")
	default:
		d.drawArrow(lane, clientLane, arrowDelivered, d.selectHighlightClass(e), name+": "+e.Outcome.String())
	}
}

func (d *diagram) buildStepRows(e *models.ExcerptEvent, lane int) []func() {
	from, to, name := lane, d.findServerLane(e.Step.Server()), e.Step.String()
	if e.Step == faults.BrokerCheck {
		from, to = to, from
	}
	if e.Note != "" {
		name += " · " + truncate(e.Note, 36)
	}
	end, step := selectArrowEnd(e), models.Event{Process: e.Process, Step: e.Step, Note: e.Note}
	if e.Type == models.StepBefore && end == arrowHeld {
		d.heldRequests[step] = true
	} else if e.Type == models.StepAfter && !e.Reply && d.heldRequests[step] {
		name, d.heldRequests[step] = "the held "+e.Step.String(), false
	}
	drawRequest := func() { d.drawArrow(from, to, arrowDelivered, "", name) }
	drawReply := func() { d.drawArrow(to, from, end, "", "reply to "+e.Step.String()) }
	if e.Step == faults.BrokerCheck || e.Step == faults.CDCConfirm || e.Step == faults.BrokerCommit && d.broker.HasCheckBacks() {
		drawReply = func() { d.drawMarker(to, diamondMarker, "", e.Step.String()+" arrived") } // it has no reply
	}
	switch {
	case e.Type == models.StepBefore:
		return []func(){func() { d.drawArrow(from, to, end, "", name) }}
	case e.Reply:
		return []func(){drawReply}
	case e.Fault != nil:
		return []func(){drawRequest, drawReply}
	}
	return []func(){drawRequest}
}

// selectArrowEnd returns the effect on a step of the fault injected at it, if any.
func selectArrowEnd(e *models.ExcerptEvent) arrowEnd {
	f := e.Fault
	switch {
	case f == nil || f.Do == faults.Slow || f.To != 0 && f.To != e.Step.Server():
		return arrowDelivered
	case f.Do == faults.Partition:
		inbound := (e.Type == models.StepAfter) != (e.Step == faults.BrokerCheck)
		if f.Direction == faults.Requests && inbound || f.Direction == faults.Replies && !inbound {
			return arrowDelivered
		}
		return arrowHeld
	case f.Do == faults.Hold || f.Do == faults.Pause || f.Wait > 0:
		return arrowHeld
	}
	return arrowClosed
}

func (d *diagram) drawLifecycleEvent(e *models.ExcerptEvent, lane int, compact bool) {
	if e.Type == models.ServerDown || e.Type == models.ServerUp {
		lane = d.findServerLane(faults.Server(e.N))
	}
	switch e.Type {
	case models.Killed, models.ServerDown:
		d.endLifeline(lane)
		d.drawMarker(lane, crossMarker, "fault", "killed")
	case models.Exited:
		d.endLifeline(lane)
		d.drawMarker(lane, crossMarker, "fault", "exited: "+e.Note)
	case models.Ready, models.ServerUp:
		d.startLifeline(lane)
		d.drawMarker(lane, diamondMarker, "", "running")
	default:
		d.drawFault(e, lane, compact)
	}
}

func (d *diagram) drawFault(e *models.ExcerptEvent, lane int, compact bool) {
	f := e.Fault
	if f == nil {
		d.drawMarker(lane, boltMarker, "fault", e.Type.String())
		return
	}
	name := f.Do.String()
	if f.To != 0 {
		name += " (" + f.To.String() + ")"
	}
	if e.Type == models.FaultEnded {
		d.closeBand(e)
		d.drawMarker(lane, diamondMarker, "fault", name+" ends")
		return
	}
	if f.Do == faults.KillServer {
		lane = d.findServerLane(f.To)
	}
	if site := f.Fault().Site; compact && site.Step != 0 {
		name += fmt.Sprintf(" %s %s", site.Phase, site.Step)
	}
	d.openBand(e, lane)
	d.drawMarker(lane, boltMarker, "fault", "fault: "+name)
}

func (d *diagram) drawObservation(e *models.ExcerptEvent) {
	highlightClass, op := d.selectHighlightClass(e), fmt.Sprintf("op %d", e.Op)
	version := ""
	if e.N > 0 {
		version = fmt.Sprintf(", version %d", e.N)
	}
	switch e.Type {
	case models.Committed:
		d.drawMarker(d.databaseLane, squareMarker, highlightClass, op+" committed"+version)
	case models.FirstRead, models.SecondRead:
		d.drawMarker(d.databaseLane, squareMarker, highlightClass, "at the end: a row of "+op+version)
	case models.Absent:
		d.drawMarker(d.databaseLane, squareMarker, "absent", op+" has no row yet")
	case models.Parked:
		d.drawMarker(d.brokerLane, crossMarker, "fault", op+" parked")
	case models.Delivered, models.Corrupted:
		text := fmt.Sprintf("%s, message %d", op, e.N+1)
		if e.Op == 0 {
			text = "unknown record"
		} else if e.Type == models.Corrupted {
			text = op + ", altered"
		}
		d.drawArrow(d.brokerLane, d.consumerLane, arrowDelivered, highlightClass, text)
	case models.StageBegan:
		d.drawSeparator(map[int64]string{1: "the workload is done", 2: "a probe is sent on each key", 3: "every process is restarted", 4: "final reads"}[e.N])
	case models.TimedOut:
		d.drawSeparator("the recovery timeout has expired")
	default:
		d.drawLabel(gutterWidth, false, "muted", e.Note)
	}
}
