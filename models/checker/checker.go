// Package checker finds the anomalies of a history in linear time, and decides its verdict.
package checker

import (
	"fmt"

	"github.com/commitgap/commitgap/models"
)

// A Checker checks histories in linear time and memory. The zero value is ready to use. It reuses its buffers, so it
// does not allocate for a valid history with no placements that is no larger than an earlier one. Its exported fields
// describe the last history checked.
type Checker struct {
	historyIndex
	Result     Result
	forbidden  models.Kinds
	streams    []stream    // indexed by key, followed by each key's other topics and partitions
	lastProbes []probePair // indexed by key, followed by one entry for all keys; built on demand

	// These are nil for a history with no placements.
	MessagePartitions map[MessageID]int // a partition, or MultiplePartitions
	Splits            map[int]Split     // by the operation of the first record
}

// Check checks a recorded or validated history. The result is valid until the next call.
func (c *Checker) Check(h *models.History) *Result {
	c.build(h)
	c.forbidden, c.lastProbes = h.Contract.Forbids(), c.lastProbes[:0]
	result := &c.Result
	*result = Result{CheckResult: models.CheckResult{Anomalies: result.Anomalies[:0], InvalidReasons: result.InvalidReasons[:0], Unfired: result.Unfired[:0], UnclassifiedOps: result.UnclassifiedOps[:0]}}
	for fault, fired := range c.Fired {
		if !fired {
			result.Unfired = append(result.Unfired, fault)
		}
	}
	if !c.validateHistory() {
		return result
	}
	for range c.unmatchedCount {
		c.addAnomaly(models.Anomaly{Kind: models.Phantom})
	}
	c.findSplits()
	c.detectReordering()
	result.NothingCommitted = true
	for op := 1; op < len(c.States); op++ {
		state := &c.States[op]
		switch {
		case state.RowCount > 0:
			result.NothingCommitted = false
			if !c.checkDelivery(op, state) {
				result.UnclassifiedOps = append(result.UnclassifiedOps, op)
			}
			c.checkCommitted(op, state)
		case state.ObservedRowCount == 0: // a row that was observed and then disappeared invalidates the history instead
			c.checkUncommitted(op, state)
		}
	}
	result.OnlyProbesCommitted = len(h.Faults) == 0 && c.onlyProbesCommitted()
	result.UnrecoveredProcess = c.findUnrecoveredProcess()
	// A violation is valid evidence even if another operation is unclassified.
	if len(result.UnclassifiedOps) > 0 && result.Violations == 0 {
		c.addInvalidReason("operation %d is committed and undelivered, but its commit was observed too late to classify it as lost or stalled", result.UnclassifiedOps[0])
	}
	return result
}

// onlyProbesCommitted reports whether a workload operation was expected to commit, and none did.
func (c *Checker) onlyProbesCommitted() (expectsCommit bool) {
	for op := 1; op < len(c.States); op++ {
		if o := c.OperationAt(op); !o.Probe {
			if c.States[op].RowCount > 0 {
				return false
			}
			expectsCommit = expectsCommit || !o.Rollback
		}
	}
	return expectsCommit
}

// validateHistory records the reasons that the history is invalid, and reports whether it has final reads.
func (c *Checker) validateHistory() bool {
	if c.hasUnsoundEvent {
		for i := range c.History.Events {
			if event := &c.History.Events[i]; event.Type == models.Unsound {
				c.Result.InvalidReasons = append(c.Result.InvalidReasons, event.Note)
			}
		}
	}
	if c.StageStarts[models.StageRead] == 0 {
		c.addInvalidReason("the run was aborted before its final reads")
		return false
	}
	var readsDiffer, rowMissing bool
	for op := 1; op < len(c.States); op++ {
		state := &c.States[op]
		if state.readChecksumDiff != 0 && !readsDiffer {
			readsDiffer = true
			c.addInvalidReason("the two final reads of the database differ, first at operation %d", op)
		}
		if state.ObservedRowCount > state.RowCount && !rowMissing {
			rowMissing = true
			c.addInvalidReason("a row of operation %d was observed during the run, but is absent from the final reads", op)
		}
	}
	return true
}

func (c *Checker) checkCommitted(op int, state *OperationState) {
	if state.FirstDelivery != 0 && (state.wasAbsent || state.FirstDelivery < state.Invoked) {
		c.addAnomaly(models.Anomaly{Kind: models.Early, Operation: op})
	}
	if state.isCorrupt {
		c.addAnomaly(models.Anomaly{Kind: models.Corrupt, Operation: op})
	}
	if state.Outcome == models.Failed {
		c.addAnomaly(models.Anomaly{Kind: models.FalseAck, Operation: op})
	}
	if state.RowCount > 1 {
		c.addAnomaly(models.Anomaly{Kind: models.AppliedTwice, Operation: op})
	}
	if state.MaxCopyCount > state.RowCount {
		c.addAnomaly(models.Anomaly{Kind: models.Duplicate, Operation: op})
	}
	if s, found := c.Splits[op]; found {
		c.addAnomaly(models.Anomaly{Kind: models.Reordered, Operation: op, Other: s.Second.Op})
	} else if state.reorderedWith != 0 {
		c.addAnomaly(models.Anomaly{Kind: models.Reordered, Operation: op, Other: int(state.reorderedWith)})
	}
}

func (c *Checker) checkUncommitted(op int, state *OperationState) {
	if state.FirstDelivery != 0 {
		c.addAnomaly(models.Anomaly{Kind: models.Phantom, Operation: op})
	}
	if state.Outcome == models.Succeeded || state.Outcome == models.Accepted && !c.OperationAt(op).Rollback {
		c.addAnomaly(models.Anomaly{Kind: models.FalseAck, Operation: op})
	}
}

func (c *Checker) addAnomaly(a models.Anomaly) {
	result := &c.Result
	a.Breaks = c.forbidden.Has(a.Kind)
	result.Anomalies = append(result.Anomalies, a)
	result.Found |= 1 << a.Kind
	result.Violations = result.Found & c.forbidden
}

func (c *Checker) addInvalidReason(format string, args ...any) {
	c.Result.InvalidReasons = append(c.Result.InvalidReasons, fmt.Sprintf(format, args...))
}

// A stream tracks the latest operations delivered so far for one key, topic and partition.
type stream struct {
	topic           string
	partition       int
	version         int64
	highest, latest int32 // the operations with the highest version and the latest invocation
	next            int32 // the key's next stream, or 0
}

// detectReordering sets reorderedWith for each operation whose message was first delivered after that of a later
// operation. It compares only messages whose records are all on the same partition.
func (c *Checker) detectReordering() {
	c.streams = resizeAndClear(c.streams, c.maxKey+1)
	for _, message := range c.firstDeliveries {
		state := &c.States[message.Op]
		partition := c.MessagePartitions[message]
		if state.RowCount == 0 || partition == MultiplePartitions {
			continue
		}
		o := c.OperationAt(int(message.Op))
		s := c.findStream(o.Key, o.Topic(int(message.Index)), partition)
		latest := &c.States[s.latest]
		switch {
		case state.reorderedWith != 0:
		case state.Version > 0 && state.Version < s.version:
			state.reorderedWith = s.highest
		case state.Outcome == models.Succeeded && s.latest != 0 && state.Answered < latest.Invoked:
			state.reorderedWith = s.latest
		}
		if state.Version > s.version {
			s.version, s.highest = state.Version, message.Op
		}
		if s.latest == 0 || state.Invoked > latest.Invoked {
			s.latest = message.Op
		}
	}
}

func (c *Checker) findStream(key int, topic string, partition int) *stream {
	for i := key; ; i = int(c.streams[i].next) {
		s := &c.streams[i]
		if s.latest == 0 {
			s.topic, s.partition = topic, partition
			return s
		}
		if s.topic == topic && s.partition == partition {
			return s
		}
		if s.next == 0 {
			s.next = int32(len(c.streams))
			c.streams = append(c.streams, stream{})
		}
	}
}
