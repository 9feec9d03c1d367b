package driver

import (
	"slices"
	"time"

	"github.com/commitgap/commitgap/models"
)

// computeResolutionTimeout is the longest that a broker takes to abort a transaction or to park a half message, at the history's
// timers. A service sets its own transaction timeout: see [Driver.AwaitTransaction].
func (d *Driver) computeResolutionTimeout() time.Duration {
	t := d.history.Timers
	if d.history.Broker.HasCheckBacks() {
		return t.CheckBudget() + time.Duration(t.Checks+2)*(models.SweepStall+t.CheckAge())
	}
	return 2 * time.Duration(t.Transaction)
}

// AwaitTransaction reports, during an observer sync, a Kafka transaction that has been open for age and that the broker aborts
// at timeout. The last wait of the run then lasts until the abort. A transaction that began during that wait does not
// extend it, or a producer that always has one open would never let the run end.
func (d *Driver) AwaitTransaction(age, timeout time.Duration) {
	if d.recovery.stage != stageResolve {
		return
	}
	start := d.env.Now() - age
	for _, e := range slices.Backward(d.history.Events) {
		if e.Type == models.TimedOut {
			if start <= e.At {
				d.recovery.deadline = max(d.recovery.deadline, start+timeout+d.computeResolutionTimeout())
			}
			return
		}
	}
}

// AwaitRedelivery reports, during an observer sync, that the broker redelivers an input after delay, which is negative if it
// already has. The service cannot shorten that delay, so the deadline of the current wait counts from the redelivery.
func (d *Driver) AwaitRedelivery(delay time.Duration) {
	if !d.clients.isSettled() {
		d.recovery.deadline = max(d.recovery.deadline, d.env.Now()+delay+d.timeouts.recovery)
	}
}
