package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
)

var errConnectionLost = errors.New("connection lost")

// A link is the network path between a host and a server.
type link struct {
	faults.Link
	blocked waitList
}

func (w *world) SetLink(index int, target faults.Server, state faults.Link) {
	l := &w.hosts[index].links[target]
	// A long outage blocks thousands of tasks, so they are woken only when a direction is unblocked.
	if l.BlockRequests && !state.BlockRequests || l.BlockReplies && !state.BlockReplies {
		l.blocked.wakeAll(w)
	}
	l.Link = state
	w.db.abortDisconnected()
}

// A heldStep is a task that a fault holds at an injection point.
type heldStep struct {
	holdID  driver.HoldID
	process *process
	waiter  waiter
}

func (w *world) Release(holdID driver.HoldID) {
	w.releaseSteps(func(h heldStep) bool { return h.holdID == holdID })
}

func (w *world) releaseSteps(matches func(heldStep) bool) {
	w.held = slices.DeleteFunc(w.held, func(h heldStep) bool {
		if matches(h) {
			w.wake(h.waiter, 0)
		}
		return matches(h)
	})
}

// interceptStep models the proxy: it reports a step to the driver and returns whether to forward it. Step 0 is a
// request that reads and writes no data, and is not reported.
func (t *task) interceptStep(phase faults.Phase, step faults.Step, command string) bool {
	w, p := t.w, t.process
	if p.dead || step == 0 {
		return !p.dead
	}
	action := w.driver.OnStep(p.index, phase, step, command)
	if action.Hold != 0 {
		w.held = append(w.held, heldStep{action.Hold, p, t.currentWaiter()})
		t.park()
	}
	return !action.CloseConnection && !p.dead
}

// sendRequest carries a request to a server and reports whether it arrived. The task stays in flight until it calls
// returnToProcess.
func (t *task) sendRequest(target faults.Server, step faults.Step, command string) bool {
	w, l := t.w, &t.process.host.links[target]
	t.inFlight, t.process.spinCount = true, 0
	generation := w.servers[target].generation
	forwarded := t.interceptStep(faults.Before, step, command)
	requestLatency, replyLatency := w.schedule.drawRoundTrip()
	elapsed := t.requestElapsed
	t.replyLatency, t.requestElapsed = replyLatency, 0
	if !forwarded {
		t.sleep(requestLatency)
		return false
	}
	w.costs.RoundTrips++
	if step == faults.DBCommit {
		t.pendingCommit = w.observer.trackCommit()
	}
	if l.Delay > 0 {
		for range w.schedule.drawExtraRoundTrips() {
			t.sleep(2 * l.Delay)
		}
	}
	t.sleep(max(requestLatency+l.Delay-elapsed, time.Microsecond))
	for l.BlockRequests {
		l.blocked.wait(t)
	}
	return !w.servers[target].down && w.servers[target].generation == generation
}

// waitForReturnPath blocks until a reply, or a server-initiated message, reaches the proxy.
func (t *task) waitForReturnPath(source faults.Server) {
	l := &t.process.host.links[source]
	if delay := t.replyLatency + l.Delay; delay > 0 {
		t.sleep(delay)
	}
	for l.BlockReplies {
		l.blocked.wait(t)
	}
}

// receiveReply carries a reply to the process and reports whether it arrived.
func (t *task) receiveReply(source faults.Server, step faults.Step, command string) bool {
	t.waitForReturnPath(source)
	return t.interceptStep(faults.After, step, command)
}

// roundTrip makes a request that is not a step, and reports whether its reply arrived.
func (t *task) roundTrip(target faults.Server) bool {
	return t.sendRequest(target, 0, "") && t.receiveReply(target, 0, "")
}
