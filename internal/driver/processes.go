package driver

import (
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

const (
	// restartDelay keeps a process that exits by itself from spinning.
	restartDelay = 100 * time.Millisecond
	// maxUnexpectedExits is how often a process may exit with no fault active before the run is aborted.
	maxUnexpectedExits = 8
)

// processes tracks the state of each process. Every process that dies is restarted.
type processes struct {
	instanceCounts []int // by role
	firstIndexes   []int // by role: the index of its first instance
	handlerRoles   []int // by request
	states         []process
	unreadyCount   int
	hasBooted      bool // all have been ready once, so the workload may begin
	hasStartTimer  bool // for the readiness check
}

type process struct {
	isRunning, isReady bool
	generation         int // incremented by each death, so that a fault can tell that its target has restarted
	killCount          int // the faults that keep it down
	pauseCount         int
	exitCount          int
	countedFrom        time.Duration // the end of the last fault before those exits
	startedAt          time.Duration
}

func (d *Driver) planProcesses(overrides map[string]int) {
	p := &d.processes
	p.instanceCounts = resetSlice(p.instanceCounts, len(d.subject.Roles))
	total, unchanged := 0, len(p.firstIndexes) > 0
	for role, r := range d.subject.Roles {
		p.instanceCounts[role] = r.Instances
		if n, ok := overrides[r.Name]; ok {
			p.instanceCounts[role] = n
		}
		unchanged = unchanged && p.firstIndexes[role] == total
		total += p.instanceCounts[role]
	}
	if !unchanged || total != len(d.history.Processes) {
		d.nameProcesses()
	}
	p.states = resetSlice(p.states, total)
	for i := range p.states {
		p.states[i].isRunning = true
	}
	p.unreadyCount, p.hasBooted, p.hasStartTimer = total, false, false
}

func (d *Driver) nameProcesses() {
	p := &d.processes
	p.firstIndexes, p.handlerRoles, d.history.Processes = nil, nil, nil
	for role, r := range d.subject.Roles {
		p.firstIndexes = append(p.firstIndexes, len(d.history.Processes))
		d.history.Processes = append(d.history.Processes, r.ListProcesses(p.instanceCounts[role])...)
	}
	for _, request := range d.subject.Requests {
		p.handlerRoles = append(p.handlerRoles, slices.IndexFunc(d.subject.Roles, func(r Role) bool { return r.Name == request.Role }))
	}
}

// ListProcesses returns the processes of a role with that many instances.
func (r Role) ListProcesses(instances int) []faults.Process {
	if instances == 1 {
		return []faults.Process{{Name: r.Name, Role: r.Name}}
	}
	list := make([]faults.Process, instances)
	for i := range list {
		list[i] = faults.Process{Name: faults.InstanceName(r.Name, i+1), Role: r.Name}
	}
	return list
}

// OnStarting starts the timeout for the processes' first start. An environment with its own timeout need not call it.
func (d *Driver) OnStarting() { d.startReadinessTimer() }

// OnReady reports that a process has started.
func (d *Driver) OnReady(process int) {
	p := &d.processes
	s := &p.states[process]
	if !s.isRunning || s.isReady {
		return
	}
	now := d.recordEvent(models.Event{Type: models.Ready, Process: uint8(process)})
	s.isReady = true
	p.unreadyCount--
	if p.unreadyCount == 0 && !p.hasBooted {
		p.hasBooted, d.clients.startedAt = true, now
	}
	d.advance()
}

// OnExited reports that a process exited by itself. The driver restarts it, or aborts the run if it crashes in a loop.
func (d *Driver) OnExited(process int, reason string) {
	s := &d.processes.states[process]
	if !s.isRunning {
		return
	}
	d.recordExit(process, models.Exited, reason)
	if len(d.injector.active) == 0 {
		if s.countedFrom != d.injector.healedAt {
			s.exitCount, s.countedFrom = 0, d.injector.healedAt
		}
		s.exitCount++
		if s.exitCount > maxUnexpectedExits {
			d.abortRun("%s crashes in a loop: it exited %d times with no fault active, last with: %s", d.history.Processes[process].Name, s.exitCount, reason)
		}
	}
	s.killCount++
	d.setTimer(restartDelay, restartTimer, process)
	d.advance()
}

// killProcess kills a process, which stays down until restartProcess.
func (d *Driver) killProcess(process int) {
	s := &d.processes.states[process]
	s.killCount++
	if s.isRunning {
		d.env.Kill(process)
		d.recordExit(process, models.Killed, "")
	}
}

func (d *Driver) recordExit(process int, eventType models.EventType, reason string) {
	s := &d.processes.states[process]
	d.recordEvent(models.Event{Type: eventType, Process: uint8(process), Note: reason})
	if s.isReady {
		d.processes.unreadyCount++
	}
	s.isRunning, s.isReady, s.pauseCount = false, false, 0
	s.generation++
	d.recovery.resetTimer()
	d.failInFlightRequests(process)
}

func (d *Driver) restartProcess(process int) {
	s := &d.processes.states[process]
	s.killCount--
	if s.killCount == 0 {
		s.isRunning, s.startedAt = true, d.env.Now()
		d.env.Start(process)
		d.startReadinessTimer()
	}
}

func (d *Driver) startReadinessTimer() {
	if !d.processes.hasStartTimer {
		d.processes.hasStartTimer = true
		d.setTimer(d.timeouts.start, startTimer, 0)
	}
}

func (d *Driver) checkReadiness() {
	d.processes.hasStartTimer = false
	for i, s := range d.processes.states {
		if s.isReady {
			continue
		}
		if s.isRunning && len(d.injector.active) == 0 && d.env.Now()-max(s.startedAt, d.injector.healedAt) >= d.timeouts.start {
			d.abortRun("%s was not ready %s after its start, with no fault active", d.history.Processes[i].Name, d.timeouts.start)
		}
		d.startReadinessTimer()
	}
}
