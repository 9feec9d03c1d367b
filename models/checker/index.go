package checker

import (
	"slices"
	"time"

	"github.com/commitgap/commitgap/models"
)

// An EventIndex is a one-based index into History.Events. Zero means that the event did not occur.
type EventIndex = int32

// A historyIndex summarizes a history by operation. It is built in one pass, and reuses its buffers.
type historyIndex struct {
	History         *models.History
	States          []OperationState // indexed by operation; element 0 receives the events with no operation
	copyCounts      []int32          // the record count of each message, from OperationState.copyCountOffset on
	firstDeliveries []MessageID      // the first delivery of each message, in order
	Fired           []bool           // by fault
	unmatchedCount  int              // records that match no operation
	maxKey          int              // the highest key of any operation
	hasUnsoundEvent bool
	StageStarts     [models.StageRead + 1]EventIndex
	StageTimeouts   [models.StageRead + 1]EventIndex
}

// An OperationState summarizes the events of one operation.
type OperationState struct {
	Version                    int64  // the lowest among its rows; 0 if there are none
	readChecksumDiff           uint64 // the checksum of the first read's rows minus that of the second's
	Invoked, Answered          EventIndex
	Committed                  EventIndex // the first observation of a row
	FirstDelivery, Completed   EventIndex // the first delivery of any message; the first delivery of its last undelivered message
	copyCountOffset            int32
	MissingCount               int32 // undelivered messages
	ObservedRowCount, RowCount int32 // rows observed during the run; rows in the second final read
	MaxCopyCount               int32 // the highest record count among its messages
	reorderedWith              int32 // a later operation whose message was delivered first
	Outcome                    models.Outcome
	wasAbsent, isCorrupt       bool
}

// A MessageID identifies a message by its operation and its zero-based index in that operation.
type MessageID struct{ Op, Index int32 }

// resizeAndClear returns n zero elements, reusing the memory of s if possible.
func resizeAndClear[T any](s []T, n int) []T {
	s = slices.Grow(s[:0], n)[:n]
	clear(s)
	return s
}

func (x *historyIndex) build(h *models.History) {
	*x = historyIndex{
		History: h, States: resizeAndClear(x.States, len(h.Operations)+1), Fired: resizeAndClear(x.Fired, len(h.Faults)),
		copyCounts: x.copyCounts, firstDeliveries: x.firstDeliveries,
	}
	messages := 0
	for i := range h.Operations {
		o, state := &h.Operations[i], &x.States[i+1]
		state.copyCountOffset, state.MissingCount = int32(messages), int32(o.Messages)
		messages += o.Messages
		x.maxKey = max(x.maxKey, o.Key)
	}
	x.copyCounts, x.firstDeliveries = resizeAndClear(x.copyCounts, messages), slices.Grow(x.firstDeliveries[:0], messages)

	for i := range h.Events {
		event := &h.Events[i]
		if event.Type == models.StepBefore || event.Type == models.StepAfter {
			continue
		}
		index, state := EventIndex(i+1), &x.States[event.Op]
		switch event.Type {
		case models.Invoked:
			state.Invoked = index
		case models.Answered:
			state.Answered, state.Outcome = index, event.Outcome
		case models.Committed:
			state.ObservedRowCount++
			if state.ObservedRowCount == 1 {
				state.Committed = index
			}
		case models.Delivered, models.Corrupted:
			x.addDelivery(event, index)
		case models.Absent:
			state.wasAbsent = true
		case models.FirstRead:
			state.readChecksumDiff += mix64(uint64(event.N))
		case models.SecondRead:
			state.readChecksumDiff -= mix64(uint64(event.N))
			state.RowCount++
			if state.RowCount == 1 || event.N < state.Version {
				state.Version = event.N
			}
		case models.FaultFired:
			x.Fired[event.N] = true
		case models.StageBegan:
			x.StageStarts[event.N] = index
		case models.TimedOut:
			x.StageTimeouts[event.N] = index
		case models.Unsound:
			x.hasUnsoundEvent = true
		}
	}
}

func (x *historyIndex) addDelivery(event *models.Event, index EventIndex) {
	if event.Op == 0 {
		x.unmatchedCount++
		return
	}
	state := &x.States[event.Op]
	if state.FirstDelivery == 0 {
		state.FirstDelivery = index
	}
	state.isCorrupt = state.isCorrupt || event.Type == models.Corrupted
	if event.N >= int64(x.OperationAt(int(event.Op)).Messages) {
		return
	}
	copies := &x.copyCounts[state.copyCountOffset+int32(event.N)]
	*copies++
	state.MaxCopyCount = max(state.MaxCopyCount, *copies)
	if *copies == 1 {
		x.firstDeliveries = append(x.firstDeliveries, MessageID{event.Op, int32(event.N)})
		state.MissingCount--
		if state.MissingCount == 0 {
			state.Completed = index
		}
	}
}

// OperationAt returns the operation with the one-based number op.
func (x *historyIndex) OperationAt(op int) *models.Operation { return &x.History.Operations[op-1] }

// EventAt returns the event at a nonzero index.
func (x *historyIndex) EventAt(index EventIndex) *models.Event { return &x.History.Events[index-1] }

// Elapsed returns the time between two events.
func (x *historyIndex) Elapsed(from, to EventIndex) time.Duration {
	return x.EventAt(to).At - x.EventAt(from).At
}

// findStage returns the recovery stage that contains index, or 0. A stage ends when it times out.
func (x *historyIndex) findStage(index EventIndex) int {
	stage := 0
	for s := models.StageWait; s <= models.StageRead; s++ {
		if x.StageStarts[s] != 0 && x.StageStarts[s] <= index {
			stage = s
		}
	}
	if timeout := x.StageTimeouts[stage]; timeout != 0 && timeout < index {
		for stage < models.StageRead {
			stage++
			if x.StageStarts[stage] != 0 {
				break
			}
		}
	}
	return stage
}

// mix64 hashes n, so that a sum of hashes is an order-independent checksum.
func mix64(n uint64) uint64 {
	n = (n + 1) * 0x9e3779b97f4a7c15
	return (n ^ n>>32) * 0xd6e8feb86659fd93
}

// StageStartOrEnd returns the index at which stage began, or the index after the last event if it did not.
func (x *historyIndex) StageStartOrEnd(stage int) EventIndex {
	if x.StageStarts[stage] != 0 {
		return x.StageStarts[stage]
	}
	return EventIndex(len(x.History.Events) + 1)
}
