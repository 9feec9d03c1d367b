package driver

import (
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

// faultInjector arms, injects and ends faults. Faults may overlap, so each effect is reference-counted, or derived from
// the active faults.
type faultInjector struct {
	trigger     faults.Trigger
	states      []faultState // by fault
	byOperation []int        // the faults in the order of their operations
	armedCount  int          // a prefix of byOperation
	active      []int        // the faults that have fired and not ended

	awaitingStepCount  int // armed at a step, and not fired
	awaitingTimerCount int // armed with a timer, and not fired
	blockingCount      int // active faults that keep operations from completing
	dropCount          int // active drops
	healedAt           time.Duration
	drainedAt          time.Duration // when the last bytes that a slow link delayed have arrived
	servers            [faults.Broker + 1]serverState
}

type serverState struct {
	isDown    bool // from the kill until it answers again
	killCount int
}

// A faultState is the progress of one fault.
type faultState struct {
	phase            faultPhase
	process          int
	generation       int    // of the process when the fault fired
	holdID           HoldID // of the step that it holds
	blocksOperations bool
}

type faultPhase uint8

const (
	faultUnfired           faultPhase = iota
	faultDelaying                     // a kill holds its step for Wait
	faultAwaitingOperation            // a hold waits for the operation Until
	faultActive                       // it lasts for For
	faultRestartingServer
	faultEnded
)

func (d *Driver) planFaults(list []faults.Fault) {
	s := &d.injector
	d.history.Faults = append(d.history.Faults[:0], list...)
	*s = faultInjector{trigger: s.trigger, states: resetSlice(s.states, len(list)), byOperation: s.byOperation[:0], active: s.active[:0]}
	s.trigger.Reset(d.history.Faults, d.history.Processes)
	for i := range list {
		s.byOperation = append(s.byOperation, i)
	}
	slices.SortStableFunc(s.byOperation, func(a, b int) int { return list[a].Operation - list[b].Operation })
}

func (d *Driver) armFaults(op, handlerProcess int) {
	s := &d.injector
	for ; s.armedCount < len(s.byOperation) && d.history.Faults[s.byOperation[s.armedCount]].Operation <= op; s.armedCount++ {
		i := s.byOperation[s.armedCount]
		f := &d.history.Faults[i]
		if f.Step != 0 {
			s.awaitingStepCount++
			s.trigger.Arm(i, handlerProcess)
			continue
		}
		s.states[i].process = handlerProcess
		if f.Process != "" {
			s.states[i].process = slices.IndexFunc(d.history.Processes, func(p faults.Process) bool { return p.Is(f.Process) })
		}
		s.awaitingTimerCount++
		d.setTimer(f.At, injectionTimer, i)
	}
}

// disarmFaults keeps the faults that never fired from affecting the probes.
func (d *Driver) disarmFaults() {
	d.injector.trigger.Reset(nil, nil)
	d.injector.awaitingStepCount = 0
}

func (d *Driver) injectTimedFault(i int) {
	d.injector.awaitingTimerCount--
	d.injectFault(i, d.injector.states[i].process, 0)
}

// decideStepAction handles a step at which faults are due, or which an active drop may match.
func (d *Driver) decideStepAction(process int, phase faults.Phase, step faults.Step, due []int) StepAction {
	s := &d.injector
	var action StepAction
	dropFault := slices.IndexFunc(s.active, func(i int) bool {
		f := &d.history.Faults[i]
		return f.Do == faults.Drop && f.Step == step && f.Phase == phase && s.states[i].process == process
	})
	if dropFault >= 0 {
		dropFault = s.active[dropFault]
	} else {
		d.clients.lastStepAt = d.env.Now()
	}
	for _, i := range due {
		s.awaitingStepCount--
		if d.history.Faults[i].Do == faults.Drop {
			dropFault = i
		}
		holdID := HoldID(due[0] + 1)
		closesConnection, hold := d.injectFault(i, process, holdID)
		action.CloseConnection = action.CloseConnection || closesConnection
		if hold {
			s.states[i].holdID, action.Hold = holdID, holdID
		}
	}
	if dropFault >= 0 {
		d.recordEvent(models.Event{Type: models.Dropped, N: int64(dropFault), Process: uint8(process), Step: step})
	}
	for _, i := range due {
		if s.states[i].phase == faultActive && d.history.Faults[i].For == 0 && s.states[i].holdID == 0 {
			d.continueFault(i)
		}
	}
	d.advance()
	if action.CloseConnection || dropFault >= 0 {
		return StepAction{CloseConnection: true}
	}
	return action
}

// injectFault starts a fault, and returns what happens to its step. holdID is zero for a timed fault.
func (d *Driver) injectFault(i, process int, holdID HoldID) (closesConnection, hold bool) {
	s, f := &d.injector, &d.history.Faults[i]
	st, target := &s.states[i], &d.processes.states[process]
	d.recordEvent(models.Event{Type: models.FaultFired, N: int64(i), Process: uint8(process)})
	*st = faultState{phase: faultActive, process: process, generation: target.generation, blocksOperations: f.Do != faults.Slow && (f.Length() > 0 || f.Until > 0)}
	s.active = append(s.active, i)
	if st.blocksOperations {
		s.blockingCount++
	}
	delay := f.For
	switch f.Do {
	case faults.Kill:
		if f.Wait > 0 {
			st.phase, delay, hold = faultDelaying, f.Wait, true
		} else {
			d.killProcess(process)
			closesConnection = true
		}
	case faults.Pause:
		target.pauseCount++
		if target.pauseCount == 1 && target.isRunning {
			d.env.SetPaused(process, true)
		}
		hold = true
	case faults.Drop:
		s.dropCount++
	case faults.Hold:
		hold = true
		if o := &d.clients.ops[max(f.Until, 1)-1]; f.Until > d.clients.invokedCount || f.Until > 0 && !o.isAnswered && o.isInFlight {
			st.phase = faultAwaitingOperation
			d.setTimer(3*d.timeouts.blocked, holdTimer, i)
		}
	case faults.Partition, faults.Slow:
		d.updateLink(process, f.To)
		// A reply or a check-back that the proxy already has is past the link, so it must be held too.
		inbound := f.Phase == faults.After != (f.Step == faults.BrokerCheck)
		hold = f.Do == faults.Partition && f.Direction != faults.Requests && f.Step.Server() == f.To && inbound
	case faults.KillServer:
		d.killServer(f.To)
		closesConnection = f.Step.Server() == f.To
	}
	if st.phase != faultAwaitingOperation && (delay > 0 || hold || holdID == 0) {
		d.setTimer(delay, faultTimer, i)
	}
	d.releaseDueClients()
	return closesConnection, hold
}

// continueFault moves a fault to its next phase when its timer fires.
func (d *Driver) continueFault(i int) {
	s, f := &d.injector, &d.history.Faults[i]
	st := &s.states[i]
	if st.phase == faultEnded {
		return
	}
	if st.phase == faultDelaying {
		st.phase = faultActive
		d.killProcess(st.process)
		d.setTimer(f.For, faultTimer, i)
		return
	}
	switch target := &d.processes.states[st.process]; f.Do {
	case faults.Kill:
		d.restartProcess(st.process)
	case faults.Pause:
		if target.generation != st.generation {
			break
		}
		target.pauseCount--
		if target.pauseCount == 0 && target.isRunning {
			d.env.SetPaused(st.process, false)
		}
	case faults.Drop:
		s.dropCount--
	case faults.KillServer:
		st.phase = faultRestartingServer
		s.servers[f.To].killCount--
		if s.servers[f.To].killCount == 0 {
			d.env.StartServer(f.To)
		}
		return
	}
	d.endFault(i)
}

func (d *Driver) endFault(i int) {
	s, f := &d.injector, &d.history.Faults[i]
	st := &s.states[i]
	st.phase = faultEnded
	s.active = slices.DeleteFunc(s.active, func(j int) bool { return j == i })
	if st.blocksOperations {
		s.blockingCount--
	}
	if f.Do == faults.Partition || f.Do == faults.Slow {
		d.updateLink(st.process, f.To)
	}
	if st.holdID != 0 && !slices.ContainsFunc(s.active, func(j int) bool { return s.states[j].holdID == st.holdID }) {
		d.env.Release(st.holdID)
	}
	s.healedAt = d.recordEvent(models.Event{Type: models.FaultEnded, N: int64(i), Process: uint8(st.process)})
	s.drainedAt = max(s.drainedAt, s.healedAt+2*f.Delay)
	d.recovery.resetTimer()
}

func (d *Driver) updateLink(process int, to faults.Server) {
	var link faults.Link
	for _, i := range d.injector.active {
		if f := &d.history.Faults[i]; f.To == to && d.injector.states[i].process == process {
			link.Delay += f.Delay
			link.BlockRequests = link.BlockRequests || f.Do == faults.Partition && f.Direction != faults.Replies
			link.BlockReplies = link.BlockReplies || f.Do == faults.Partition && f.Direction != faults.Requests
		}
	}
	d.env.SetLink(process, to, link)
}

func (d *Driver) isAwaitedByHold(op int) bool {
	return slices.ContainsFunc(d.injector.active, func(i int) bool { return d.isHoldAwaiting(i, op) })
}

func (d *Driver) isHoldAwaiting(fault, op int) bool {
	return d.injector.states[fault].phase == faultAwaitingOperation && d.history.Faults[fault].Until == op
}

// releaseHoldsUntil starts the For of the holds that wait for op, which has been answered or is blocked.
func (d *Driver) releaseHoldsUntil(op int) {
	for _, i := range d.injector.active {
		if d.isHoldAwaiting(i, op) {
			d.injector.states[i].phase = faultActive
			d.setTimer(d.history.Faults[i].For, faultTimer, i)
		}
	}
}

// releaseBlockedHold releases a hold whose operation cannot be sent, because the hold keeps a process from becoming ready.
func (d *Driver) releaseBlockedHold(i int) {
	st, until := &d.injector.states[i], d.history.Faults[i].Until
	if st.phase != faultAwaitingOperation || d.clients.invokedCount >= until {
		return
	}
	handlerProcess := d.clients.ops[d.clients.invokedCount].process
	if p := &d.processes.states[handlerProcess]; p.isRunning && !p.isReady && (handlerProcess == st.process || d.env.Now()-p.startedAt >= d.timeouts.recovery) {
		d.releaseHoldsUntil(until)
		return
	}
	d.setTimer(3*d.timeouts.blocked, holdTimer, i)
}

func (d *Driver) killServer(server faults.Server) {
	state := &d.injector.servers[server]
	if state.isDown && state.killCount == 0 {
		// It is restarting. The extra count keeps this fault from starting it twice; OnServerUp ends the fault.
		state.killCount++
	}
	state.killCount++
	if !state.isDown {
		state.isDown = true
		d.env.KillServer(server)
		d.recordEvent(models.Event{Type: models.ServerDown, N: int64(server)})
	}
}

// OnServerUp reports that a restarted server answers again.
func (d *Driver) OnServerUp(server faults.Server) {
	s := &d.injector
	s.servers[server] = serverState{}
	d.recordEvent(models.Event{Type: models.ServerUp, N: int64(server)})
	for _, i := range slices.Clone(s.active) {
		if f := &d.history.Faults[i]; f.Do == faults.KillServer && f.To == server {
			d.endFault(i)
		}
	}
	d.advance()
}
