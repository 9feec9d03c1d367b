package proxy

import (
	"fmt"
	"sync"
)

// A GroupPartition is a partition that a consumer group reads.
type GroupPartition struct {
	Group, Topic string
	Index        int32
}

// Offsets are the committed offsets that a broker is known to have. Consumers commit on a timer even when idle, so only
// a commit that advances an offset is a step.
type Offsets struct {
	committed BoundedMap[GroupPartition, int64]
}

// IsAdvancedBy reports whether offset is greater than the committed offset of p.
func (o *Offsets) IsAdvancedBy(p GroupPartition, offset int64) bool {
	return offset > o.committed.Get(p)
}

// Set records the committed offset of p. A negative offset means none.
func (o *Offsets) Set(p GroupPartition, offset int64) { o.committed.Store(p, max(offset, 0)) }

// Groups makes the consumer groups of a new deployment behave like those of a long-running one, which have an offset
// for every partition. Otherwise a consumer that starts at the latest offset would skip the inputs that precede its
// first commit. The protocols of all processes share one Groups. The methods that they call accept a nil receiver.
//
// Every group qualifies until Seal. A group that first appears later, as one with a random name does after a restart,
// gets the broker's own response, and so does one that Seal excludes.
type Groups struct {
	prepareGroup func(group string) error

	mu           sync.Mutex
	isSealed     bool
	defaulted    BoundedSet[GroupPartition] // the partitions for which offset 0 was reported before Seal
	qualifying   BoundedSet[string]
	committing   BoundedSet[string]
	prepareError error
}

// NewGroups returns unsealed Groups. prepareGroup creates the state that some kinds of group need in the broker itself.
func NewGroups(prepareGroup func(group string) error) *Groups {
	return &Groups{prepareGroup: prepareGroup}
}

// ListUncommitted returns the partitions of the qualifying groups that have not yet committed any offset.
func (g *Groups) ListUncommitted() (partitions []GroupPartition) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for p := range g.defaulted.Keys() {
		if !g.isSealed && !g.committing.Get(p.Group) {
			partitions = append(partitions, p)
		}
	}
	return partitions
}

// Seal fixes the qualifying groups: those seen so far, except for excluded. It returns the first error of prepareGroup.
func (g *Groups) Seal(excluded []string) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isSealed = true
	for _, group := range excluded {
		g.qualifying.Delete(group)
	}
	return g.prepareError
}

// DefaultsToZero reports whether the client should get offset 0 for p, for which the broker has no offset.
func (g *Groups) DefaultsToZero(p GroupPartition) bool {
	if g == nil {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.isSealed {
		g.defaulted.Add(p)
		g.qualifying.Add(p.Group)
	}
	return g.qualifying.Get(p.Group)
}

// RecordCommit records that the broker has accepted an offset of group.
func (g *Groups) RecordCommit(group string) {
	if g != nil {
		g.committing.Add(group)
	}
}

// Prepare calls prepareGroup, unless g is sealed. A decoder calls it before it forwards the request that needs the state.
func (g *Groups) Prepare(group string) {
	if g == nil {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.isSealed {
		return
	}
	if err := g.prepareGroup(group); err != nil && g.prepareError == nil {
		g.prepareError = fmt.Errorf("preparing the consumer group %s: %w", group, err)
	}
}
