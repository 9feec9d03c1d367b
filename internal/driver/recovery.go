package driver

import (
	"time"

	"github.com/commitgap/commitgap/models"
)

// The stages of a run, with the numbers that histories give them.
const (
	stageWorkload = iota
	stageWait     // for the workload's outstanding messages
	stageProbe    // a fresh operation on each key shows whether the subject still works
	stageRestart  // every process is restarted and probed again, in case it only recovers then
	stageFinalReads
	stageResolve // before the final reads, the broker gets the time that its timers need to resolve pending messages
)

// recoveryPhase brings a run to a state that can be checked. Each stage waits until every operation is settled and the broker
// has nothing pending, or for a whole recovery timeout with every process ready, no fault active and no progress.
type recoveryPhase struct {
	stage int

	isTimerRunning bool
	deadline       time.Duration
	nextSyncAt     time.Duration // no observer sync before this, unless the deadline has passed
	timerAt        time.Duration // of the earliest pending timer, or 0
	wasUnsettled   bool          // at the last evaluation
	isSyncing      bool
	isSyncStale    bool // the timer was reset during the current sync
	isLastSync     bool // the current sync began after the deadline

	firstProbe      int // the index of the current stage's first probe
	probeRetryCount int
	nextProbeAt     time.Duration // when a repeated probe is due, or 0
}

// resetTimer restarts the recovery timeout of the current stage.
func (e *recoveryPhase) resetTimer() { e.isTimerRunning, e.isSyncStale = false, true }

func (e *recoveryPhase) onTimer(now time.Duration) {
	if e.timerAt <= now {
		e.timerAt = 0
	}
}

func (d *Driver) advanceRecovery() {
	e := &d.recovery
	if !d.clients.areAllSent() || e.isSyncing {
		return
	}
	if len(d.injector.active) > 0 || d.injector.awaitingTimerCount > 0 || d.processes.unreadyCount > 0 {
		e.resetTimer()
		return
	}
	if e.stage == stageWorkload {
		d.enterStage(stageWait)
	}
	now := d.env.Now()
	if !e.isTimerRunning {
		e.isTimerRunning, e.wasUnsettled, e.deadline = true, true, max(now, d.injector.drainedAt)+d.timeouts.recovery
		if e.stage == stageResolve {
			e.deadline = now + d.computeResolutionTimeout()
		}
	}
	next := e.deadline
	if d.clients.isSettled() || e.stage == stageResolve {
		if e.wasUnsettled {
			e.wasUnsettled, e.nextSyncAt = false, now+d.computeGracePeriod()
		}
		next = min(next, e.nextSyncAt)
	} else {
		e.wasUnsettled = true
	}
	if next <= now {
		e.isSyncing, e.isSyncStale, e.isLastSync = true, false, now >= e.deadline
		d.env.SyncObserver()
	} else if e.timerAt == 0 || next < e.timerAt {
		e.timerAt = next
		d.setTimer(next-now, recoveryTimer, 0)
	}
}

// computeGracePeriod is how long a settled run waits for the last operation's trailing steps.
func (d *Driver) computeGracePeriod() time.Duration {
	switch {
	case d.recovery.stage != stageWait:
		return 0
	case d.injector.awaitingStepCount > 0:
		return 3 * d.timeouts.blocked
	default:
		return d.timeouts.idle
	}
}

// OnObserverSynced ends an observer sync. hasPending says that the broker has an open transaction or an unchecked half message.
func (d *Driver) OnObserverSynced(hasPending bool) {
	e := &d.recovery
	e.isSyncing = false
	settled := d.clients.isSettled() || e.stage == stageResolve
	switch {
	case e.isSyncStale || len(d.injector.active) > 0:
	case settled && !hasPending && !d.awaitsLastProbe():
		d.endWait(false)
	case e.isLastSync && d.env.Now() >= e.deadline:
		if e.stage == stageResolve {
			d.recordEvent(models.Event{Type: models.Unsound, Note: "a transaction is still unresolved, though every timer has run out"})
		} else {
			d.recordEvent(models.Event{Type: models.TimedOut, N: int64(e.stage)})
		}
		d.endWait(hasPending)
	default:
		e.nextSyncAt = d.env.Now() + max(d.timeouts.idle, d.timeouts.recovery/50)
	}
	d.advance()
}

func (d *Driver) endWait(hasPending bool) {
	switch stage := d.recovery.stage; {
	case stage == stageWait:
		d.disarmFaults()
		d.enterStage(stageProbe)
		d.planProbes()
	case stage == stageProbe && d.clients.isSettled() && d.retryFailedProbe():
	case stage == stageProbe && (!d.clients.isSettled() || d.findFailedProbe() >= 0):
		d.enterStage(stageRestart)
		for process := range d.processes.states {
			d.killProcess(process)
		}
		for process := range d.processes.states {
			d.restartProcess(process)
		}
		d.planProbes()
	case stage != stageResolve && hasPending:
		d.recovery.stage, d.recovery.isTimerRunning = stageResolve, false
	default:
		d.enterStage(stageFinalReads)
	}
}

func (d *Driver) enterStage(stage int) {
	d.recovery.stage, d.recovery.isTimerRunning = stage, false
	d.recordEvent(models.Event{Type: models.StageBegan, N: int64(stage)})
}
