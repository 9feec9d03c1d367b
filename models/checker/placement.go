package checker

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/commitgap/commitgap/models"
)

// MultiplePartitions is the partition of a message whose records are on more than one.
const MultiplePartitions = -1

// A PlacedRecord is a record of one of a committed operation's messages.
type PlacedRecord struct {
	models.Placement
	Op, message int
}

// A Split is two records of one key and topic, on different partitions. The second shows that the key is on more
// partitions than changes of the topic's partition count can explain.
type Split struct {
	Topic         string
	First, Second PlacedRecord
	Partitions    []int // ascending
}

// HasSplitKey reports whether the last history checked has a key whose records were not kept on one partition.
func (c *Checker) HasSplitKey() bool { return len(c.Splits) > 0 }

// findSplits sets MessagePartitions and Splits. The result does not depend on delivery order, since the observer reads
// different partitions in no particular order.
func (c *Checker) findSplits() {
	c.MessagePartitions, c.Splits = nil, nil
	if len(c.History.Placements) == 0 {
		return
	}
	c.MessagePartitions, c.Splits = map[MessageID]int{}, map[int]Split{}
	type streamID struct {
		key                    int
		topic, partitionCounts string
	}
	var streamIDs []streamID
	streamRecords := map[streamID][]PlacedRecord{}
	for _, r := range c.listPlacedRecords() {
		message := MessageID{int32(r.Op), int32(r.message)}
		if partition, seen := c.MessagePartitions[message]; seen && partition != r.Partition {
			c.MessagePartitions[message] = MultiplePartitions
		} else {
			c.MessagePartitions[message] = r.Partition
		}
		o := c.OperationAt(r.Op)
		id := streamID{o.Key, o.Topic(r.message), fmt.Sprint(r.PartitionCounts)}
		if streamRecords[id] == nil {
			streamIDs = append(streamIDs, id)
		}
		streamRecords[id] = append(streamRecords[id], r)
	}
	for _, id := range streamIDs {
		if s, found := findSplit(streamRecords[id]); found {
			s.Topic = id.topic
			c.Splits[s.First.Op] = s
		}
	}
}

// findSplit checks records with equal PartitionCounts. A producer that hashes their key uses one partition per count.
func findSplit(records []PlacedRecord) (s Split, found bool) {
	partitionLimit := max(len(records[0].PartitionCounts), 1)
	partitions := map[int]bool{}
	for i, r := range records {
		partitions[r.Partition] = true
		if !found && len(partitions) > partitionLimit {
			s.First, s.Second, found = records[i-1], r, true
		}
	}
	s.Partitions = slices.Sorted(maps.Keys(partitions))
	return s, found
}

// listPlacedRecords returns the records by operation, message and partition.
func (c *Checker) listPlacedRecords() (records []PlacedRecord) {
	placements := map[int]models.Placement{}
	for _, p := range c.History.Placements {
		placements[p.Event] = p
	}
	for i := range c.History.Events {
		e := &c.History.Events[i]
		if e.Type != models.Delivered && e.Type != models.Corrupted || e.Op == 0 {
			continue
		}
		if c.States[e.Op].RowCount > 0 && e.N < int64(c.OperationAt(int(e.Op)).Messages) {
			r := PlacedRecord{placements[i], int(e.Op), int(e.N)}
			r.Event = i
			records = append(records, r)
		}
	}
	slices.SortStableFunc(records, func(a, b PlacedRecord) int {
		return cmp.Or(cmp.Compare(a.Op, b.Op), cmp.Compare(a.message, b.message), cmp.Compare(a.Partition, b.Partition))
	})
	return records
}
