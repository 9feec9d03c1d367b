package models

import (
	"errors"
	"fmt"
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/limits"
)

// A Finding is an anomaly with its explanation. It is self-contained, so a result renders without its histories.
type Finding struct {
	Anomaly
	Sentence     string             `json:"sentence"`
	Steps        []ExplanationStep  `json:"steps"` // three to six; the last states the violated invariant
	SuggestedFix string             `json:"cure"`  // for this kind at this injection point
	Operations   []OperationSummary `json:"operations"`
	OmittedCount int                `json:"unlisted,omitempty"` // operations omitted from Operations
	Excerpt      Excerpt            `json:"excerpt"`
	Partitions   []int              `json:"partitions,omitempty"` // reordered: those that hold the key's records, if it was not kept on one
}

// An ExplanationStep is one numbered step of an explanation.
type ExplanationStep struct {
	Text  string `json:"text"`
	Event int    `json:"event"` // an index into Excerpt.Events
}

// An OperationSummary is the final state of one operation.
type OperationSummary struct {
	Op             int     `json:"op"`
	Key            int     `json:"key"`
	Name           string  `json:"name,omitempty"`
	Probe          bool    `json:"probe,omitempty"`
	Rollback       bool    `json:"rollback,omitempty"`
	Outcome        Outcome `json:"told"`
	Rows           int     `json:"rows"`
	Version        int64   `json:"version,omitempty"`
	Messages       int     `json:"messages"` // that it must publish if it commits
	DeliveredCount int     `json:"arrived"`  // of Messages
	Records        int     `json:"records"`  // that the consumer received, including duplicates
	Found          Kinds   `json:"found,omitempty"`
}

// An Excerpt is the part of a history around a finding.
type Excerpt struct {
	Lanes  []Lane         `json:"lanes"`
	Events []ExcerptEvent `json:"events"`
	Hidden int            `json:"hidden"` // omitted events, excluding ordinary replies and the final reads
}

// A Lane is a process that appears in an excerpt.
type Lane struct {
	Name              string `json:"name"`
	HandlesOperations bool   `json:"takes,omitempty"` // true for every instance of a role that receives operations
}

// An ExcerptEvent is an event of an excerpt. Its Process is an index into Excerpt.Lanes, and an Invoked has the outcome
// Accepted if the operation was an input message.
type ExcerptEvent struct {
	Event
	Skipped int          `json:"skipped,omitempty"` // events hidden just before it
	Fault   *faults.Spec `json:"fault,omitempty"`   // the fault of a fault event, or the fault injected at this step
	Reply   bool         `json:"reply,omitempty"`   // a StepAfter whose request is an event of its own
}

// Validate checks the size of the excerpt and every index into it.
func (f *Finding) Validate() error {
	x := &f.Excerpt
	switch {
	case len(x.Events) > limits.ExcerptEvents || len(x.Lanes) > limits.ExcerptEvents:
		return fmt.Errorf("an excerpt is longer than the limit of %d events", limits.ExcerptEvents)
	case slices.ContainsFunc(f.Steps, func(step ExplanationStep) bool { return step.Event < 0 || step.Event >= len(x.Events) }):
		return errors.New("a step's \"event\" index is out of range of the excerpt's events")
	case slices.ContainsFunc(x.Events, func(e ExcerptEvent) bool { return e.Type.HasProcess() && int(e.Process) >= len(x.Lanes) }):
		return errors.New("an event's \"process\" index is out of range of the excerpt's lanes")
	}
	return nil
}
