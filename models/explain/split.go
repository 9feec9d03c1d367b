package explain

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
)

// findSplit returns the split that the anomaly reports, if any.
func (b *findingBuilder) findSplit() (checker.Split, bool) {
	split, ok := b.Splits[b.Operation]
	return split, ok && b.Kind == models.Reordered
}

// partitionTerm returns the broker's term for a partition.
func (b *findingBuilder) partitionTerm() string {
	if b.History.Broker.HasCheckBacks() {
		return "queue"
	}
	return "partition"
}

// formatPartitions returns text such as "partitions 0, 1 and 2 of topic orders".
func (b *findingBuilder) formatPartitions(split checker.Split) string {
	var numbers []string
	for _, partition := range split.Partitions {
		numbers = append(numbers, strconv.Itoa(partition))
	}
	last := len(numbers) - 1
	text := fmt.Sprintf("%ss %s and %s", b.partitionTerm(), strings.Join(numbers[:last], ", "), numbers[last])
	if split.Topic != "" {
		text += " of topic " + truncate(split.Topic)
	}
	return text
}

func (b *findingBuilder) explainSplit(split checker.Split) (string, explanationStep) {
	term, first, second := b.partitionTerm(), split.First, split.Second
	firstAt, secondAt := checker.EventIndex(first.Event+1), checker.EventIndex(second.Event+1)
	recordKeys := "Their record keys differ"
	switch {
	case first.RecordKey == 0 && second.RecordKey == 0:
		recordKeys = "Neither has a record key"
	case first.RecordKey == second.RecordKey:
		recordKeys = "They have the same record key, which did not decide the " + term
	}
	b.addStep(firstAt, "At %s the consumer received its message from %s %d.", b.formatTime(firstAt), term, first.Partition)
	key := b.OperationAt(b.Operation).Key
	sentence := fmt.Sprintf("The records of key %d are on %s, so a consumer can get them in any order.", key, b.formatPartitions(split))
	return sentence, b.newStep(secondAt, "A record of operation %d, on the same key, came from %s %d. %s. Order holds only within one %[2]s. %[5]s.",
		second.Op, term, second.Partition, recordKeys, b.describeOrderContract())
}

func (b *findingBuilder) suggestSplitFix(split checker.Split) string {
	fix := "Set each record's key to the id of the entity whose order matters, and use a partitioner that hashes the key in the same way in every process."
	if b.History.Broker.HasCheckBacks() {
		fix = "Send with a queue selector that hashes the id of the entity whose order matters; a message's keys do not select its queue."
	}
	return fmt.Sprintf("Keep each key on one %s, not on %s. %s If the topic has one %[1]s in production, set its `partitions` to 1 under `topics`.",
		b.partitionTerm(), b.formatPartitions(split), fix)
}
