package models

import (
	"fmt"
	"maps"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/limits"
)

// A Result is the output of one command: the content of result.json.
type Result struct {
	Format  int               `json:"format"`
	Verdict Verdict           `json:"verdict"` // pass exactly when the exit status is 0
	Command string            `json:"command"` // run, explore, fuzz, compare or check
	Version string            `json:"version"`
	Seed    uint64            `json:"seed,omitempty"`
	Servers map[string]string `json:"servers,omitempty"` // what ran, by server: its version, and its image if any
	Shard   *Shard            `json:"shard,omitempty"`
	// Incomplete is the reason that the command did not finish, such as an interrupt. Such a result cannot pass.
	Incomplete string `json:"incomplete,omitempty"`
	// Unchecked has one sentence for each thing that a result on a service did not check: operations, processes,
	// message content, partitioning.
	Unchecked  []string    `json:"unchecked,omitempty"`
	Stats      Stats       `json:"stats"`
	Searches   []Search    `json:"searches,omitempty"`
	Cases      []Case      `json:"cases"`
	Comparison *Comparison `json:"comparison,omitempty"`
}

// A Shard is one of several parts of a command's work.
type Shard struct {
	Index int    `json:"index"` // counted from 1
	Of    int    `json:"of"`
	Plan  string `json:"plan"` // a digest of the whole work, equal in shards that belong together
}

// Stats count a command's work.
type Stats struct {
	Runs    int     `json:"runs"`
	Steps   int     `json:"steps"` // round trips to servers, including idle polls
	Seconds float64 `json:"seconds"`
}

// Add adds the counts of other to s.
func (s *Stats) Add(other Stats) {
	s.Runs += other.Runs
	s.Steps += other.Steps
	s.Seconds += other.Seconds
}

// A Search is the coverage of exploring or fuzzing one subject.
type Search struct {
	Subject      string              `json:"subject"`
	World        World               `json:"world"`
	Workload     string              `json:"workload"`   // a description
	MaxFaults    int                 `json:"max_faults"` // in one run
	Outage       faults.Duration     `json:"outage,omitempty"`
	Runs         int                 `json:"runs"`
	RunsPlanned  int                 `json:"runs_planned,omitempty"` // set by an explore that was cut short
	Inconclusive int                 `json:"inconclusive,omitempty"` // runs with an inconclusive verdict
	CrossChecked int                 `json:"cross_checked"`          // runs that porcupine also checked
	SitesKnown   int                 `json:"sites_known,omitempty"`  // explore only
	SitesTried   int                 `json:"sites_tried,omitempty"`
	Untried      []string            `json:"untried,omitempty"`
	Fired        map[faults.Kind]int `json:"fired"`
	Unfired      int                 `json:"unfired"`
	Seen         map[Kind]int        `json:"seen"` // runs that showed each kind, including allowed kinds

	// Sites and Tried are set only by a shard of an explore on real servers, where each shard discovers its own
	// injection points.
	Sites []string `json:"sites,omitempty"` // the injection points that this shard discovered
	Tried []string `json:"tried,omitempty"` // the injection points that this shard owns and fully tested
}

// A Case is one scenario on one subject; for a search, one group of findings or one subject with none.
type Case struct {
	Scenario    string   `json:"scenario"`
	Description string   `json:"description,omitempty"`
	Subject     string   `json:"subject"`
	World       World    `json:"world"`
	Database    Database `json:"database"`
	Broker      Broker   `json:"broker"`
	Verdict     Verdict  `json:"verdict"`
	AsExpected  bool     `json:"as_expected"`
	Expect      Kinds    `json:"expect,omitempty"`
	May         Kinds    `json:"may,omitempty"`
	Known       bool     `json:"known,omitempty"` // a service file accepts this finding
	Contract    Contract `json:"contract"`
	Timers      Timers   `json:"timers"`
	Seed        uint64   `json:"seed,omitempty"`
	Seconds     float64  `json:"seconds,omitempty"`

	Anomalies           []Anomaly      `json:"anomalies"` // including allowed kinds; capped for each kind
	Counts              map[Kind]int   `json:"counts,omitempty"`
	Faults              []PlannedFault `json:"faults"`
	InconclusiveReasons []string       `json:"doubts,omitempty"` // why it is inconclusive
	Notes               []string       `json:"notes,omitempty"`
	Findings            []Finding      `json:"findings,omitempty"` // the first anomaly of each kind, explained
	CrossChecked        bool           `json:"cross_checked"`
	Metrics             *Metrics       `json:"measures,omitempty"`

	// Order is the case's index in an unsharded command; for a search, its subject's. [SortCases] sorts by it.
	Order int `json:"order,omitempty"`

	// Group is set for a search's finding: the runs that share its kind and injection point.
	Group *Group `json:"group,omitempty"`

	Witness     string            `json:"witness,omitempty"`      // a path relative to the output directory
	WitnessText string            `json:"witness_text,omitempty"` // that scenario file's content
	Replay      string            `json:"replay,omitempty"`       // the command that reproduces it
	ReplayForm  string            `json:"replay_form,omitempty"`  // Replay before the witness's path was filled in
	LogFiles    map[string]string `json:"logs,omitempty"`         // by process, paths relative to the output directory
	HistoryFile string            `json:"history,omitempty"`      // a path relative to the output directory
	History     *History          `json:"-"`                      // saved as HistoryFile
	HistoryText []byte            `json:"-"`                      // in place of History, in a result that was read
	Logs        map[string]string `json:"-"`                      // the tail of each process's output, saved beside it
}

// A Group is the failing runs of a search that have one cause.
type Group struct {
	Kind  Kind   `json:"kind"`
	Cause string `json:"cause"` // the faults and steps, such as "kill after db.commit of app"
	Runs  int    `json:"runs"`
	First int    `json:"first"`          // the one-based index of its first run in the search
	Racy  bool   `json:"racy,omitempty"` // its witness depends on a race condition

	Operation string `json:"operation,omitempty"` // the service's operation whose message shows the anomaly
}

// A PlannedFault is a fault of a case, and whether it fired.
type PlannedFault struct {
	faults.Spec
	Fired bool `json:"fired"`
}

// Metrics summarize a run. They exclude the probes of the recovery phase.
type Metrics struct {
	Operations  int             `json:"operations"`
	Committed   int             `json:"committed"`
	Delivered   int             `json:"delivered"`            // messages, each counted once
	MedianLag   faults.Duration `json:"median_lag,omitempty"` // from a commit to the last of its messages
	LongestLag  faults.Duration `json:"longest_lag,omitempty"`
	CheckBacks  int             `json:"check_backs,omitempty"` // that reached the subject before the probes
	Parked      int             `json:"parked,omitempty"`
	ParkedAfter faults.Duration `json:"parked_after,omitempty"` // the shortest time from an invocation to its parking
}

// Validate checks the range of Index and Of.
func (s *Shard) Validate() error {
	if s.Of > limits.Shards {
		return fmt.Errorf("shard count %d exceeds the limit of %d shards", s.Of, limits.Shards)
	}
	if s.Index < 1 || s.Index > s.Of {
		return fmt.Errorf("shard index %d is out of range 1 to %d", s.Index, s.Of)
	}
	return nil
}

// AddRuns adds the run, fault and anomaly counts of other to s.
func (s *Search) AddRuns(other *Search) {
	s.Runs += other.Runs
	s.Inconclusive += other.Inconclusive
	s.CrossChecked += other.CrossChecked
	s.Unfired += other.Unfired
	s.Fired = addCounts(s.Fired, other.Fired)
	s.Seen = addCounts(s.Seen, other.Seen)
}

func addCounts[K comparable](total, more map[K]int) map[K]int {
	if total == nil {
		return maps.Clone(more)
	}
	for k, n := range more {
		total[k] += n
	}
	return total
}

// FiredCount counts the faults that fired in a search.
func (s *Search) FiredCount() (n int) {
	for _, fired := range s.Fired {
		n += fired
	}
	return n
}
