package driver

import (
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

// Processes lists the subject's processes as a history does, if no scenario changes their instance counts.
func (s Subject) Processes() (all []faults.Process) {
	for _, r := range s.Roles {
		all = append(all, r.ListProcesses(r.Instances)...)
	}
	return all
}

// OnMatched identifies the record of an earlier event, which matched no operation because its row did not exist yet.
// A negative event adds a delivery, for a further operation that one record carries.
func (d *Driver) OnMatched(event, op, message int) {
	if event < 0 {
		event = len(d.history.Events)
		d.recordEvent(models.Event{Type: models.Delivered})
	}
	e := &d.history.Events[event]
	e.Op, e.N, e.Note = int32(op), int64(message), ""
	if !d.clients.ops[op-1].isCommitted {
		d.recordEvent(models.Event{Type: models.Absent, Op: int32(op)})
	}
	if !d.IsDone() {
		d.markDelivered(op, message)
		d.advance()
	}
}

// IsProbing reports whether the recovery phase has reached its probes.
func (d *Driver) IsProbing() bool { return d.recovery.stage >= stageProbe }

// AreChecksExhausted reports whether further check-backs can change nothing: every wait has ended, or the run is settled
// and the subject has had Timers.Checks of them since the last fault or restart.
func (d *Driver) AreChecksExhausted() bool {
	checkCount := 0
	for _, e := range slices.Backward(d.history.Events) {
		if e.Type == models.Ready || e.Type == models.FaultEnded {
			break
		}
		if e.Type == models.StepAfter && e.Step == faults.BrokerCheck {
			checkCount++
		}
	}
	return d.recovery.stage == stageResolve || d.clients.isSettled() && checkCount >= d.history.Timers.Checks
}

// MaxKey returns the highest key of a history's operations, and at least 1.
func MaxKey(h *models.History) int {
	maxKey := 1
	for _, o := range h.Operations {
		maxKey = max(maxKey, o.Key)
	}
	return maxKey
}
