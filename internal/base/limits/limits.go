// Package limits names every bound on commitgap's input. Each is well above real use, and input that exceeds one is rejected.
// docs/limits.md lists them for users.
package limits

import "time"

// Scenario and service files.
const (
	FileBytes    = 1 << 20   // one scenario or service file
	Nesting      = 32        // lists and mappings inside one another
	KeyBytes     = 200       // one key of a mapping
	Aliases      = 1_000     // YAML aliases in one file
	Values       = 30_000    // keys and values in one file, with its aliases expanded
	Requests     = 100       // operations that one service file defines
	EnvFileBytes = 128 << 10 // the env_file of a service
	Scripts      = 10_000    // SQL files that one migration names
	Partitions   = 256       // of one topic that a service file describes
)

// Workloads and faults.
const (
	Operations = 1_000_000      // in one workload
	Keys       = 1_000_000      // in one workload
	Clients    = 1_000          // in one workload
	Rate       = 1_000_000      // operations started in a second
	Messages   = 64             // that one operation must publish
	Instances  = 64             // of one process
	Processes  = 240            // all instances together; a history numbers them in one byte
	Faults     = 1_000          // in one scenario
	Nth        = 1_000_000      // the step that a fault counts up to
	Checks     = 10_000         // RocketMQ's check-backs for one message
	Duration   = 24 * time.Hour // any fault, timer or deadline
)

// What a subject and a command do.
const (
	Jobs       = 256      // concurrent runs
	Tasks      = 50_000   // concurrent threads and requests, in one simulated run
	Spins      = 200_000  // consecutive calls by one simulated process that do not advance the clock
	Changes    = 1_000    // transactions that one read of a change stream returns
	ReplyBytes = 16 << 20 // kept of a service's reply, or of a command's output
)

// What a run records and reads back.
const (
	HistoryEvents = 50_000_000 // in one history
	HistoryBytes  = 4 << 30    // one history file
	ResultBytes   = 256 << 20  // one result file
	LogBytes      = 256 << 10  // the retained tail of one process's output
)

// What a saved history or result may hold.
const (
	HistoryOperations = Operations + 2*Keys // a workload and two rounds of probes
	Topics            = 256                 // in one history
	Cases             = 200_000             // in one result
	Shards            = 10_000              // of one command
	ExcerptEvents     = 200                 // in the diagram of one finding
	AttachmentBytes   = 256 << 20           // of the histories and logs that are read along with one result
)
