package driver

import (
	"time"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// clients send the operations in order, and never retry. A client starts its next operation only after the current one
// completes, blocks on a fault or times out. Steps can therefore be attributed to the latest invocation.
type clients struct {
	workload        *scenarios.Workload
	ops             []operation // operation n is at index n-1
	isDelivered     []bool      // whether each message has been delivered
	operationCounts []int       // by role

	invokedCount    int
	firstOpenIndex  int // every earlier operation is answered and no longer in flight
	inFlightCount   int
	awaitedCount    int // in flight and not answered
	unansweredCount int
	pendingCount    int // committed or acknowledged, with a row or a message outstanding

	startedAt       time.Duration
	lastStepAt      time.Duration
	hasArrivalTimer bool // for the next operation that has a start time
}

type operation struct {
	request, process int
	firstMessage     int // its index in clients.isDelivered
	missingCount     int
	invokedAt        time.Duration
	changedAt        time.Duration
	timerAt          time.Duration // of its earliest pending timer, or 0
	outcome          models.Outcome
	isAnswered       bool
	isCommitted      bool
	isPending        bool
	isInFlight       bool
}

func (d *Driver) planWorkload(w *scenarios.Workload) {
	c := &d.clients
	*c = clients{workload: w, ops: c.ops[:0], isDelivered: c.isDelivered[:0], operationCounts: resetSlice(c.operationCounts, len(d.subject.Roles))}
	for i := range w.Operations {
		o, request := models.Operation{Key: i%max(w.Keys, 1) + 1, Messages: 1}, 0
		if len(w.Messages) > 0 {
			o.Messages = w.Messages[i%len(w.Messages)]
		}
		if len(w.Requests) > 0 {
			request = d.subject.FindRequest(w.Requests[i%len(w.Requests)])
		}
		d.planOperation(o, request)
	}
	for _, op := range w.Rollback {
		d.history.Operations[op-1].Rollback = true
	}
}

func (d *Driver) planOperation(o models.Operation, request int) {
	c := &d.clients
	if r := &d.subject.Requests[request]; d.subject.IsService {
		o.Name, o.Topics, o.Messages, o.Rollback = r.Name, r.Topics, len(r.Topics), r.RollsBack
	}
	role := d.processes.handlerRoles[request]
	process := d.processes.firstIndexes[role] + c.operationCounts[role]%d.processes.instanceCounts[role]
	c.operationCounts[role]++
	c.ops = append(c.ops, operation{request: request, process: process, firstMessage: len(c.isDelivered), missingCount: o.Messages})
	c.isDelivered = append(c.isDelivered, make([]bool, o.Messages)...)
	d.history.Operations = append(d.history.Operations, o)
}

// invokeDueOperations invokes every operation that has a free client and a ready process.
func (d *Driver) invokeDueOperations() {
	c := &d.clients
	for c.invokedCount < len(c.ops) && d.canInvoke(c.invokedCount) {
		o := &c.ops[c.invokedCount]
		c.invokedCount++
		c.inFlightCount++
		c.awaitedCount++
		c.unansweredCount++
		op := c.invokedCount
		o.invokedAt = d.recordEvent(models.Event{Type: models.Invoked, Op: int32(op), Process: uint8(o.process)})
		o.changedAt, o.isInFlight = o.invokedAt, true
		d.armFaults(op, o.process)
		d.env.Invoke(op, o.process)
		d.releaseClientIfDue(op)
	}
}

func (d *Driver) canInvoke(index int) bool {
	c, w := &d.clients, d.clients.workload
	o, probe := &c.ops[index], index >= w.Operations
	atRate := w.Rate > 0 && !probe
	switch {
	case !atRate && c.inFlightCount >= max(w.Clients, 1):
		return false
	case probe && d.processes.unreadyCount > 0:
		return false
	case d.subject.Requests[o.request].IsConsumed:
	case !d.processes.states[o.process].isReady:
		return false
	}
	startAt := d.recovery.nextProbeAt
	if atRate {
		startAt = c.startedAt + time.Duration(index)*time.Second/time.Duration(w.Rate)
	}
	if startAt == 0 {
		return true
	}
	wait := startAt - d.env.Now()
	if wait > 0 && !c.hasArrivalTimer {
		c.hasArrivalTimer = true
		d.setTimer(wait, arrivalTimer, 0)
	}
	return wait <= 0
}

// OnAnswered reports what an operation's caller was told.
func (d *Driver) OnAnswered(op int, outcome models.Outcome, note string) {
	d.recordAnswer(op, outcome, note)
	d.advance()
}

func (d *Driver) recordAnswer(op int, outcome models.Outcome, note string) {
	c := &d.clients
	o := &c.ops[op-1]
	if o.isAnswered {
		return
	}
	d.recordEvent(models.Event{Type: models.Answered, Op: int32(op), Process: uint8(o.process), Outcome: outcome, Note: note})
	o.isAnswered, o.outcome = true, outcome
	c.unansweredCount--
	if o.isInFlight {
		c.awaitedCount--
	}
	d.releaseHoldsUntil(op)
	d.onOperationProgress(op)
}

// failInFlightRequests gives an unknown outcome to the requests of a process that died.
func (d *Driver) failInFlightRequests(process int) {
	c := &d.clients
	for i := c.findFirstOpen(); i < c.invokedCount; i++ {
		if o := &c.ops[i]; o.process == process && !d.subject.Requests[o.request].IsConsumed {
			d.recordAnswer(i+1, models.Unknown, "the process died")
		}
	}
}

func (c *clients) findFirstOpen() int {
	for c.firstOpenIndex < c.invokedCount && c.ops[c.firstOpenIndex].isAnswered && !c.ops[c.firstOpenIndex].isInFlight {
		c.firstOpenIndex++
	}
	return c.firstOpenIndex
}

func (d *Driver) markCommitted(op int) {
	d.clients.ops[op-1].isCommitted = true
	d.onOperationProgress(op)
}

func (d *Driver) markDelivered(op, message int) {
	o := &d.clients.ops[op-1]
	if seen := &d.clients.isDelivered[o.firstMessage+message]; !*seen {
		*seen = true
		o.missingCount--
		d.onOperationProgress(op)
	}
}

func (d *Driver) onOperationProgress(op int) {
	c := &d.clients
	o := &c.ops[op-1]
	isAcknowledged := o.outcome == models.Succeeded || o.outcome == models.Accepted && !d.history.Operations[op-1].Rollback
	if isPending := o.isCommitted && o.missingCount > 0 || isAcknowledged && !o.isCommitted; isPending != o.isPending {
		o.isPending = isPending
		if isPending {
			c.pendingCount++
		} else {
			c.pendingCount--
		}
	}
	if e := &d.recovery; e.isTimerRunning && e.stage != stageResolve {
		// Progress on any operation extends the recovery deadline. Each operation has finitely many progress events, so the wait ends.
		e.deadline = max(e.deadline, d.env.Now()+d.timeouts.recovery)
	}
	if o.isInFlight {
		o.changedAt = d.env.Now()
		d.releaseClientIfDue(op)
	}
}

// releaseDueClients follows the start or end of a fault, which changes how long clients wait.
func (d *Driver) releaseDueClients() {
	for i := d.clients.findFirstOpen(); i < d.clients.invokedCount; i++ {
		d.releaseClientIfDue(i + 1)
	}
}

func (d *Driver) onOperationTimer(op int) {
	if o := &d.clients.ops[op-1]; o.timerAt <= d.env.Now() {
		o.timerAt = 0
		d.releaseClientIfDue(op)
	}
}

// releaseClientIfDue frees an operation's client, or sets a timer for when that is due.
func (d *Driver) releaseClientIfDue(op int) {
	c := &d.clients
	o := &c.ops[op-1]
	if !o.isInFlight {
		return
	}
	at, now := d.computeReleaseTime(op), d.env.Now()
	if at > now {
		if o.timerAt == 0 || at < o.timerAt {
			o.timerAt = at
			d.setTimer(at-now, operationTimer, op)
		}
		return
	}
	o.isInFlight = false
	c.inFlightCount--
	if !o.isAnswered {
		c.awaitedCount--
		d.releaseHoldsUntil(op)
	}
}

func (d *Driver) computeReleaseTime(op int) time.Duration {
	c := &d.clients
	o := &c.ops[op-1]
	// Other clients may never let the servers become idle, so the wait is bounded.
	idleUntil := func(length time.Duration) time.Duration {
		return min(max(o.changedAt, c.lastStepAt)+length, o.changedAt+2*length)
	}
	isUnconsumed := o.outcome == models.Accepted && c.lastStepAt < o.invokedAt
	switch {
	case o.isAnswered && (c.workload.Eager || c.workload.Rate > 0 || op > c.workload.Operations):
		return 0
	case o.isAnswered && !o.isPending && !isUnconsumed:
		return idleUntil(d.timeouts.idle)
	case d.injector.blockingCount == 0:
		return o.changedAt + d.timeouts.operation
	case d.isAwaitedByHold(op):
		// Mistaking a slow operation for a blocked one would release the hold too early.
		return o.changedAt + 3*d.timeouts.blocked
	default:
		return idleUntil(d.timeouts.blocked)
	}
}

// areAllSent reports whether every planned operation has been invoked, and has been answered or has timed out.
func (c *clients) areAllSent() bool { return c.invokedCount == len(c.ops) && c.awaitedCount == 0 }

// isSettled reports whether every operation is answered, and every commit is delivered.
func (c *clients) isSettled() bool { return c.unansweredCount == 0 && c.pendingCount == 0 }
