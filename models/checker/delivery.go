package checker

import (
	"time"

	"github.com/commitgap/commitgap/models"
)

// A probePair has a key's last committed probe, and its last committed and delivered probe. 0 is none.
type probePair struct{ committed, delivered int }

// checkDelivery classifies a committed operation as lost, torn or stalled. It returns false if messages are missing and
// the history has insufficient evidence to classify them.
func (c *Checker) checkDelivery(op int, state *OperationState) bool {
	if state.MissingCount == 0 {
		if c.FindMissedTimeout(op) != 0 {
			c.addAnomaly(models.Anomaly{Kind: models.Stalled, Operation: op, Stage: c.findStage(state.Completed)})
		}
		return true
	}
	switch probe := c.findDeliveredProbe(op, state); {
	case probe != 0 && int(state.MissingCount) == c.OperationAt(op).Messages:
		c.addAnomaly(models.Anomaly{Kind: models.Lost, Operation: op, Other: probe})
	case probe != 0:
		c.addAnomaly(models.Anomaly{Kind: models.Torn, Operation: op, Other: probe})
	case c.FindMissedTimeout(op) != 0:
		c.addAnomaly(models.Anomaly{Kind: models.Stalled, Operation: op})
	default:
		return false
	}
	return true
}

// FindMissedTimeout returns the first TimedOut event at which op had been committed and undelivered for the whole
// recovery timeout, or 0.
func (x *historyIndex) FindMissedTimeout(op int) EventIndex {
	state := &x.States[op]
	for stage := models.StageWait; stage < models.StageRead; stage++ {
		end := x.StageTimeouts[stage]
		if state.Committed == 0 || state.Committed > end || state.MissingCount == 0 && state.Completed < end {
			continue
		}
		// A stage's timer starts with its probes, so an undelivered probe had the whole timeout.
		isMissingProbe := state.MissingCount > 0 && x.OperationAt(op).Probe
		if state.Committed < x.StageStarts[stage] || isMissingProbe || x.Elapsed(state.Committed, end) >= x.RecoveryTimeout() {
			return end
		}
	}
	return 0
}

// RecoveryTimeout returns the history's effective Timers.Deadline.
func (x *historyIndex) RecoveryTimeout() time.Duration {
	return time.Duration(x.History.Timers.Resolved(x.History.Broker).Deadline)
}

// findDeliveredProbe returns a delivered probe that was invoked after the commit of op was observed, or 0. While the
// key of op is blocked, its messages may only be queued. So a probe of another key counts only if op is not a probe and
// no later probe of its own key committed.
func (c *Checker) findDeliveredProbe(op int, state *OperationState) int {
	if len(c.lastProbes) == 0 {
		c.indexProbes()
	}
	isLater := func(probe int) bool {
		return probe != 0 && state.Committed != 0 && c.States[probe].Invoked > state.Committed
	}
	o := c.OperationAt(op)
	sameKey, anyKey := c.lastProbes[o.Key], c.lastProbes[c.maxKey+1]
	switch {
	case isLater(sameKey.delivered):
		return sameKey.delivered
	case !o.Probe && !isLater(sameKey.committed) && isLater(anyKey.delivered):
		return anyKey.delivered
	}
	return 0
}

func (c *Checker) indexProbes() {
	c.lastProbes = resizeAndClear(c.lastProbes, c.maxKey+2)
	for op := 1; op < len(c.States); op++ {
		o, state := c.OperationAt(op), &c.States[op]
		if !o.Probe || o.Messages == 0 || state.RowCount == 0 {
			continue
		}
		for _, key := range [...]int{o.Key, c.maxKey + 1} {
			c.lastProbes[key].committed = op
			if int(state.MissingCount) < o.Messages {
				c.lastProbes[key].delivered = op
			}
		}
	}
}
