// Package scenarios defines the input of a run: scenario files, the built-in suites, and the generators of
// random scenarios.
package scenarios

import (
	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// A Scenario is a workload, the faults to inject into it, and the contract that must hold.
type Scenario struct {
	Name        string
	Description string
	Strategies  []string // the built-in strategies that it applies to; empty means any
	Service     string   // in a service's witness, the name of that service

	World    models.World    // set if it applies to only one world
	Database models.Database // the default database of a live run
	Seed     uint64          // seed of the simulator's schedule; 0 selects the default schedule, with no jitter
	Racy     bool            // the failure depends on a race condition, so a live run is attempted several times

	Workload Workload
	Faults   []faults.Fault
	Contract models.Contract
	Timers   models.Timers

	// Expect lists, by subject, the contract violations that must occur, and May those that depend on a race condition.
	Expect, May map[string]models.Kinds

	Source Source
}

// A Workload describes the operations that clients send. They are numbered from 1, and use the keys round-robin.
type Workload struct {
	Operations, Keys, Clients int
	Messages                  []int          // message count of each operation, assigned round-robin; empty means one
	Rollback                  []int          // numbers of the operations that must roll back
	Instances                 map[string]int // by role; overrides the subject's instance counts
	Eager                     bool           // a client continues after the reply, without waiting for delivery
	Rate                      int            // if set, operations start at this rate per second, in an open loop
	Requests                  []string       // for a service, its operation names, assigned round-robin
}

// A Source records the file and the lines that a scenario or a service was read from.
type Source = yamlfile.Source

// An InputError is an error in a scenario or service file, as opposed to a failure of commitgap.
type InputError = yamlfile.InputError
