package explain

import (
	"cmp"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
)

// describeRecovery adds a step for the activity of the subject and its servers between the first fault and violation.
func (b *findingBuilder) describeRecovery(violation checker.EventIndex) {
	from, to := cmp.Or(b.state.Invoked, violation), violation
	if len(b.faultEvents) > 0 {
		from = b.faultEvents[0]
	}
	if probes := b.StageStartOrEnd(models.StageProbe); from < probes {
		to = min(to, probes)
	}
	var clauses []explanationStep
	addClause := func(index checker.EventIndex, format string, args ...any) {
		clauses = append(clauses, b.newStep(index, format, args...))
	}

	if index := b.findEvent(from, to, func(e *models.Event) bool { return e.Type == models.Exited }); index != 0 {
		addClause(index, "%s exited unexpectedly at %s%s", b.processName(b.EventAt(index).Process), b.formatTime(index), parenthesize(b.EventAt(index).Note))
	}
	if index := b.findRestart(from, to); index != 0 && b.EventAt(index).Type == models.Ready {
		addClause(index, "%s was running again at %s", b.processName(b.EventAt(index).Process), b.formatTime(index))
	} else if index != 0 {
		addClause(index, "%s was running again at %s", serverName(faults.Server(b.EventAt(index).N)), b.formatTime(index))
	}
	remark := b.findEvent(from, to, func(e *models.Event) bool { return e.Type == models.Remark && (e.Op == 0 || int(e.Op) == b.Operation) })
	if remark != 0 {
		addClause(remark, "at %s %s", b.formatTime(remark), strings.TrimSuffix(truncate(b.EventAt(remark).Note), "."))
	}
	parked := b.findNthEvent(1, models.Parked)
	until := cmp.Or(parked, to)
	checked := b.findEvent(from, until, func(e *models.Event) bool { return e.Type == models.StepAfter && e.Step == faults.BrokerCheck })
	if checked != 0 {
		addClause(checked, "the broker checked back %s, first %s after the operation began",
			formatTimes(b.countSteps(faults.BrokerCheck, from, until)), b.formatElapsed(b.state.Invoked, checked))
	}
	if parked != 0 {
		suffix := ""
		if checked == 0 {
			suffix = ", with no check-back answered"
		}
		addClause(parked, "the broker exhausted its check-backs and parked the half message %s after the operation began%s", b.formatElapsed(b.state.Invoked, parked), suffix)
	}
	if len(b.faultEvents) > 0 && len(clauses) < 2 && b.Kind <= models.Stalled {
		b.describeSends(addClause, to)
	}
	if len(clauses) == 0 {
		return
	}
	slices.SortStableFunc(clauses, compareSteps)
	var texts []string
	for _, clause := range clauses {
		texts = append(texts, clause.text)
	}
	first := clauses[0]
	b.steps = append(b.steps, explanationStep{text: "Then " + strings.Join(texts, "; ") + ".", index: cmp.Or(parked, first.index), sortKey: first.sortKey - 1})
}

// findRestart returns the restart of a process or server that stopped and restarted in [from, to), or 0.
func (b *findingBuilder) findRestart(from, to checker.EventIndex) checker.EventIndex {
	down := b.findEvent(from, to, func(e *models.Event) bool {
		return e.Type == models.Killed || e.Type == models.Exited || e.Type == models.ServerDown
	})
	if down == 0 {
		return 0
	}
	if up := b.findClosingEvent(down); up < to {
		return up
	}
	return 0
}

// describeSends describes the sends after the last fault, since a missing message has no event.
func (b *findingBuilder) describeSends(addClause func(checker.EventIndex, string, ...any), to checker.EventIndex) {
	fired := b.faultEvents[len(b.faultEvents)-1]
	if fired >= to {
		return
	}
	other := b.findEvent(fired, to, func(e *models.Event) bool { return e.Type == models.Delivered && int(e.Op) > b.Operation })
	switch {
	case other != 0:
		addClause(other, "operation %d was delivered at %s, ahead of operation %d", b.EventAt(other).Op, b.formatTime(other), b.Operation)
	case b.countSteps(faults.BrokerSend, fired, to) == 0:
		index := cmp.Or(b.StageTimeouts[models.StageWait], to)
		addClause(index, "no further send reached the broker up to %s", b.formatTime(min(index, to)))
	}
}
