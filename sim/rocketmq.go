package sim

import (
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// rocketMQ models the broker's transactional messages: the half-message queue, the decision (op) queue, and the
// periodic sweep that sends check-backs.
type rocketMQ struct {
	w *world

	halves         []halfCopy
	cursor         int // index in halves of the next copy to sweep
	savedCursor    int
	decisions      []decisionRecord
	decisionCursor int // index in decisions of the next record to sweep

	pendingCommits   int    // commits accepted but not yet visible
	commitGeneration uint64 // incremented by each crash that loses the pending commits
	sweepScheduled   bool
	stalledSince     time.Duration // start time of the stalled sweep, or 0

	members    []groupMember
	nextMember int
}

// A halfCopy is one stored copy of a half message. Each check-back stores another.
type halfCopy struct {
	message    strategies.Message
	group      string
	createdAt  time.Duration
	storedAt   time.Duration
	checkCount int
	decidedAt  time.Duration // when a decision on this copy is persisted; 0 if there is none
}

// A decisionRecord marks one copy as resolved. It is buffered in memory until storedAt, and no sweep sees it before.
type decisionRecord struct {
	halfIndex int
	storedAt  time.Duration
}

// A groupMember is a producer connection that has sent a heartbeat.
type groupMember struct {
	connection *connection
	producer   *halfProducer
}

func (b *rocketMQ) reset() {
	*b = rocketMQ{w: b.w, halves: b.halves[:0], decisions: b.decisions[:0], members: b.members[:0]}
}

func (b *rocketMQ) storeHalf(h halfCopy) int {
	h.storedAt, h.decidedAt = b.w.now, 0
	b.halves = append(b.halves, h)
	b.w.costs.MessagesSent++
	b.scheduleSweep()
	return len(b.halves) - 1
}

// endTransaction ignores earlier decisions on the copy: two commits deliver twice, and a commit after parking delivers.
func (b *rocketMQ) endTransaction(index int, decision strategies.Decision) {
	if decision == strategies.Unknown {
		return
	}
	w, h := b.w, &b.halves[index]
	appliedAt := w.now
	if decision == strategies.Commit {
		appliedAt += w.schedule.drawCommitDelay()
		w.costs.MessagesSent++
		b.pendingCommits++
		w.scheduleEvent(appliedAt-w.now, commitHalf, b.commitGeneration<<32|uint64(index))
	}
	// A decision is buffered for transactionOpBatchInterval, by default a tenth of the check interval.
	batchInterval := time.Duration(w.history.Timers.Check / 10)
	storedAt := appliedAt + 1 + w.schedule.drawDuration(0, batchInterval, 2*batchInterval+1)
	if n := len(b.decisions); n > 0 {
		storedAt = max(storedAt, b.decisions[n-1].storedAt)
	}
	b.decisions = append(b.decisions, decisionRecord{index, storedAt})
	if h.decidedAt == 0 {
		h.decidedAt = storedAt
	}
	b.scheduleSweep()
}

func (b *rocketMQ) publishCommitted(commitGeneration uint64, index uint32) {
	if commitGeneration == b.commitGeneration {
		b.pendingCommits--
		b.w.observer.publish([]strategies.Message{b.halves[index].message})
	}
}

// scheduleSweep schedules a sweep if there is work and none is scheduled. It starts at some offset within the check
// interval.
func (b *rocketMQ) scheduleSweep() {
	if interval := time.Duration(b.w.history.Timers.Check); !b.sweepScheduled && (b.cursor < len(b.halves) || b.decisionCursor < len(b.decisions)) {
		b.scheduleSweepAfter(b.w.schedule.drawDuration(1, interval/2, interval+1))
	}
}

func (b *rocketMQ) scheduleSweepAfter(delay time.Duration) {
	b.sweepScheduled = true
	b.w.scheduleEvent(delay, sweepHalves, uint64(b.w.servers[faults.Broker].generation))
}

func (b *rocketMQ) sweep(generation int) {
	w, timers := b.w, &b.w.history.Timers
	if generation != w.servers[faults.Broker].generation {
		return
	}
	// A stalled sweep resumes with its original snapshot, so it misses decisions stored during the stall.
	startTime, mayStall := b.stalledSince, false
	if startTime == 0 {
		startTime, b.savedCursor = w.now, b.cursor
		mayStall = b.decisionCursor < len(b.decisions) && b.decisions[b.decisionCursor].storedAt <= startTime
	}
	for b.stalledSince = 0; b.cursor < len(b.halves); b.cursor++ {
		h := b.halves[b.cursor]
		if h.decidedAt != 0 && h.decidedAt <= startTime {
			continue
		}
		if h.checkCount >= timers.Checks {
			w.driver.OnObserved(models.Event{Type: models.Parked, Op: driver.RecognizeMessage(&h.message, w.observer.lookupMessages).Op})
			continue
		}
		if h.storedAt >= startTime || w.now-h.createdAt < timers.CheckAge() {
			break
		}
		if mayStall {
			b.stalledSince = startTime
			b.scheduleSweepAfter(models.SweepStall)
			return
		}
		// The check counts toward timers.checks even if no producer is connected.
		h.checkCount++
		b.sendCheckBack(b.storeHalf(h))
	}
	for b.decisionCursor < len(b.decisions) && b.decisions[b.decisionCursor].storedAt <= startTime && b.decisions[b.decisionCursor].halfIndex < b.cursor {
		b.decisionCursor++
	}
	b.sweepScheduled = false
	if b.cursor < len(b.halves) || b.decisionCursor < len(b.decisions) {
		b.scheduleSweepAfter(time.Duration(timers.Check))
	}
}

// sendCheckBack picks one member of the producer group, round-robin. A partition hides a member's disconnect from the
// broker.
func (b *rocketMQ) sendCheckBack(index int) {
	b.members = slices.DeleteFunc(b.members, func(m groupMember) bool {
		c := m.connection
		return (!c.isOpen() || c.abandoned || c.process.dead) && !c.process.host.links[faults.Broker].BlockRequests
	})
	for range b.members {
		b.nextMember++
		if m := b.members[b.nextMember%len(b.members)]; m.producer.group == b.halves[index].group {
			b.w.spawn(m.connection.process, 0, deliverCheckBack, &checkRequest{m, index})
			return
		}
	}
}

func (b *rocketMQ) hasUndecided() bool {
	return b.pendingCommits > 0 || slices.ContainsFunc(b.halves[b.cursor:], func(h halfCopy) bool { return h.decidedAt == 0 || h.decidedAt > b.w.now })
}

// crash discards the buffered decisions and the cursor's latest advances. Copies that a check-back superseded have no
// decision, so they are checked again. A pending commit is usually lost too.
func (b *rocketMQ) crash() {
	w := b.w
	if b.pendingCommits > 0 && w.schedule.drawBool(true) {
		b.pendingCommits, b.commitGeneration = 0, b.commitGeneration+1
	}
	for n := len(b.decisions); n > b.decisionCursor && b.decisions[n-1].storedAt > w.now; n-- {
		if h := &b.halves[b.decisions[n-1].halfIndex]; h.decidedAt > w.now {
			h.decidedAt = 0
		}
		b.decisions = b.decisions[:n-1]
	}
	b.cursor = b.savedCursor
	if !w.schedule.drawBool(true) {
		b.cursor, b.savedCursor = 0, 0
	}
	members := b.members
	b.members, b.sweepScheduled, b.stalledSince = nil, false, 0
	for _, m := range members {
		m.connection.disconnect()
	}
}
