package spec

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"

	"github.com/anishathalye/porcupine"

	"github.com/commitgap/commitgap/models"
)

// A subhistory is a part of a history that is checked independently: one key and topic on one of the broker's
// partitions, or the store calls of one key and topic.
type subhistory struct {
	key        int
	operations []subhistoryOperation
	stores     []porcupine.Operation
}

// A subhistoryOperation is an operation, with those of its messages that belong to the subhistory.
type subhistoryOperation struct {
	*operationEvents
	messages []message
}

// operationEvents are the events of one operation. A timestamp is four times the event's one-based index, which leaves
// room for calls between events.
type operationEvents struct {
	op                          int
	invoked, answered, observed int64
	outcome                     models.Outcome
	mustCommit                  bool
	versions                    []int64 // one for each row
	deliveries                  []delivery
	absent                      int64
}

type delivery struct {
	n  int
	at int64
	models.Placement
}

func summarizeOperations(h *models.History) []operationEvents {
	all := make([]operationEvents, len(h.Operations)+1)
	placements := make(map[int]models.Placement, len(h.Placements))
	for _, p := range h.Placements {
		placements[p.Event] = p
	}
	for i, event := range h.Events {
		events, at := &all[event.Op], 4*int64(i+1)
		switch event.Type {
		case models.Invoked:
			events.invoked = at
		case models.Answered:
			events.answered, events.outcome = at, event.Outcome
		case models.Committed:
			events.observed = cmp.Or(events.observed, at)
		case models.Delivered, models.Corrupted:
			events.deliveries = append(events.deliveries, delivery{int(event.N), at, placements[i]})
		case models.Absent:
			events.absent = at
		case models.SecondRead:
			events.versions = append(events.versions, event.N)
		}
	}
	for i, o := range h.Operations {
		events := &all[i+1]
		events.op = i + 1
		events.mustCommit = events.outcome == models.Succeeded || events.outcome == models.Accepted && !o.Rollback
	}
	return all[1:]
}

// buildSubhistories splits a history, sorted by key. Each key has an additional unordered subhistory for operations with
// no messages and for unexpected records.
func buildSubhistories(h *models.History) []*subhistory {
	type name struct {
		key             int
		topic           string
		brokerPartition int
		unordered       message // set for a message on several broker partitions, which has no ordering constraint
		noMessages      bool
	}
	var list []*subhistory
	byName := map[name]*subhistory{}
	addOperation := func(n name, events *operationEvents) *subhistoryOperation {
		sub := byName[n]
		if sub == nil {
			sub = &subhistory{key: n.key}
			byName[n] = sub
			list = append(list, sub)
		}
		if len(sub.operations) == 0 || sub.operations[len(sub.operations)-1].operationEvents != events {
			sub.operations = append(sub.operations, subhistoryOperation{operationEvents: events})
		}
		return &sub.operations[len(sub.operations)-1]
	}
	all := summarizeOperations(h)
	for i, o := range h.Operations {
		if o.Messages == 0 || slices.ContainsFunc(all[i].deliveries, func(d delivery) bool { return d.n >= o.Messages }) {
			addOperation(name{key: o.Key, noMessages: true}, &all[i])
		}
		for n := range o.Messages {
			id := name{key: o.Key, topic: o.Topic(n)}
			if used := all[i].listBrokerPartitions(n); len(used) == 1 {
				id.brokerPartition = used[0]
			} else if len(used) > 1 {
				id.unordered = message{i + 1, n}
			}
			op := addOperation(id, &all[i])
			op.messages = append(op.messages, message{i + 1, n})
		}
	}
	if h.Contract.Order == models.PerKey && len(h.Placements) > 0 {
		list = append(list, listStoreSubhistories(h, all)...)
	}
	slices.SortStableFunc(list, func(a, b *subhistory) int { return a.key - b.key })
	return list
}

// listBrokerPartitions returns the broker's partitions that hold the operation's nth message.
func (events *operationEvents) listBrokerPartitions(n int) (used []int) {
	for _, d := range events.deliveries {
		if d.n == n && !slices.Contains(used, d.Partition) {
			used = append(used, d.Partition)
		}
	}
	return used
}

// listStoreSubhistories returns a subhistory of store calls for each key, topic and list of partition counts.
func listStoreSubhistories(h *models.History, all []operationEvents) (list []*subhistory) {
	byName := map[string]*subhistory{}
	for i, o := range h.Operations {
		for _, d := range all[i].deliveries {
			if len(all[i].versions) == 0 || d.n >= o.Messages {
				continue
			}
			name := fmt.Sprintf("%d %q %d", o.Key, o.Topic(d.n), d.PartitionCounts)
			if byName[name] == nil {
				byName[name] = &subhistory{key: o.Key}
				list = append(list, byName[name])
			}
			call := storeCall{message{i + 1, d.n}, d.Partition, max(len(d.PartitionCounts), 1)}
			byName[name].stores = append(byName[name].stores, porcupine.Operation{Input: call, Call: d.at, Return: d.at})
		}
	}
	return list
}

func (events *operationEvents) version() int64 {
	if len(events.versions) == 0 {
		return 0
	}
	return max(slices.Min(events.versions), 0)
}

// isCommitted resolves an unknown outcome from the final read.
func (events *operationEvents) isCommitted() bool {
	return events.mustCommit || events.outcome != models.Failed && len(events.versions) > 0
}

// listVersions returns the subhistory's versions in order, and whether they order all of its commits.
func (sub *subhistory) listVersions() (sorted []int64, isTotalOrder bool) {
	commits := 0
	for _, op := range sub.operations {
		if op.isCommitted() {
			commits++
			if op.version() != 0 {
				sorted = append(sorted, op.version())
			}
		}
	}
	slices.Sort(sorted)
	sorted = slices.Compact(sorted)
	return sorted, len(sorted) == commits
}

// buildCalls returns the subhistory as the model's input.
func (sub *subhistory) buildCalls(h *models.History) []porcupine.Operation {
	if sub.stores != nil {
		return sub.stores
	}
	var calls []porcupine.Operation
	add := func(input any, from, to int64) {
		calls = append(calls, porcupine.Operation{Input: input, Call: from, Return: max(from, to)})
	}
	end := 4 * int64(len(h.Events)+1)
	final := finalCall{rows: new(big.Int)}
	versions, isTotalOrder := sub.listVersions()
	nextSlot := 0
	for _, op := range sub.operations {
		ordered := h.Contract.Order == models.PerKey && len(op.messages) > 0
		commit, until := commitCall{op: op.op}, end
		if op.outcome == models.Succeeded {
			until = op.answered
		}
		batches := [][]message{op.messages}
		if ordered {
			commit.version = op.version()
			commit.minPredecessors, _ = slices.BinarySearch(versions, commit.version)
			// Without a total order, operations may interleave their messages, so each message gets its own slot.
			if !isTotalOrder {
				batches = slices.Collect(slices.Chunk(op.messages, 1))
			}
		} else if op.observed != 0 {
			until = min(until, op.observed) // with no ordering constraint, a narrower interval only shortens the search
		}

		firstSlot, slots := -1, map[int]int{}
		for _, batch := range batches {
			slot := -1
			if op.isCommitted() {
				slot = nextSlot
				nextSlot++
				commit.slot, commit.messages = slot, batch
				add(commit, op.invoked, until)
				final.rows.SetBit(final.rows, slot, uint(min(len(op.versions), 1)))
			}
			for _, expected := range batch {
				slots[expected.n] = slot
			}
			if firstSlot < 0 {
				firstSlot = slot
			}
		}
		if !op.isCommitted() && len(op.versions) > 0 {
			final.uncommittedWithRow = append(final.uncommittedWithRow, op.op)
		}

		var firstDeliveredAt int64
		for _, d := range op.deliveries {
			slot, isIncluded := slots[d.n]
			if len(op.messages) == 0 && d.n >= h.Operations[op.op-1].Messages {
				slot, isIncluded = firstSlot, true // an unexpected record still requires its operation's commit
			}
			if !isIncluded {
				continue
			}
			add(deliverCall{message{op.op, d.n}, slot}, d.at, d.at)
			if firstDeliveredAt == 0 {
				firstDeliveredAt, firstSlot = d.at, slot
			}
		}
		// The read was made at some time between the first delivery and its report.
		if op.absent != 0 && firstDeliveredAt != 0 {
			add(absentCall{op.op, firstSlot}, firstDeliveredAt+1, op.absent)
		}
	}
	add(final, end+1, end+1)
	return calls
}
