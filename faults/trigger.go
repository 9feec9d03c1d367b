package faults

import "strconv"

// A Process is one instance of a role, such as the second relay.
type Process struct {
	Name string `json:"name"` // "relay" if the role has one instance, else "relay-1", "relay-2"...
	Role string `json:"role"`
}

// Is reports whether name, a [Site.Process] value, matches this instance.
func (p Process) Is(name string) bool {
	return name == p.Role || name == p.Name || p.Name == p.Role && name == p.Role+"-1"
}

// A Trigger determines the step at which each fault of a run is injected. Call [Trigger.Reset] before use.
type Trigger struct {
	faults    []Fault
	processes []Process
	armed     []armedFault
	due       []int
}

// An armedFault is a fault whose operation has been invoked and whose step has not yet occurred.
type armedFault struct {
	fault, handlerProcess, matchCount int
}

// Reset prepares the trigger for a new run.
func (t *Trigger) Reset(faults []Fault, processes []Process) {
	t.faults, t.processes, t.armed = faults, processes, t.armed[:0]
}

// Arm starts counting steps for the fault with index fault, whose operation was just sent to handlerProcess.
func (t *Trigger) Arm(fault, handlerProcess int) {
	t.armed = append(t.armed, armedFault{fault: fault, handlerProcess: handlerProcess})
}

// Step counts a step and returns the indexes of the faults to inject at it. The slice is valid until the next call.
func (t *Trigger) Step(process int, phase Phase, step Step) []int {
	if len(t.armed) == 0 {
		return nil
	}
	t.due = t.due[:0]
	waiting := t.armed[:0]
	for _, a := range t.armed {
		if site := &t.faults[a.fault].Site; site.Step == step && site.Phase == phase && t.matchesProcess(site, a.handlerProcess, process) {
			a.matchCount++
			if a.matchCount >= site.Nth {
				t.due = append(t.due, a.fault)
				continue
			}
		}
		waiting = append(waiting, a)
	}
	t.armed = waiting
	return t.due
}

func (t *Trigger) matchesProcess(site *Site, handlerProcess, process int) bool {
	if site.Process == "" {
		return process == handlerProcess
	}
	return t.processes[process].Is(site.Process)
}

// InstanceName returns the process name of a role's instance, such as "app-1". The number is one-based.
func InstanceName(role string, number int) string { return role + "-" + strconv.Itoa(number) }
