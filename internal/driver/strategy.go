package driver

import (
	"strconv"
	"strings"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// Topic is where a strategy's messages belong. It has one partition or queue.
const Topic = "events"

// SubjectOf describes a strategy to the driver.
func SubjectOf(s strategies.Strategy) Subject {
	subject := Subject{Name: s.Name, Broker: s.Broker, Requests: []Request{{Role: strategies.App, IsConsumed: s.Consumes}}}
	for _, p := range s.Processes {
		subject.Roles = append(subject.Roles, Role{Name: p.Name, Instances: max(p.Instances, 1)})
	}
	return subject
}

// OperationID is the ID that a strategy sees for an operation.
func OperationID(op int) string { return "op-" + strconv.Itoa(op) }

// MessagesOf returns the messages that an operation must publish.
func MessagesOf(op int, o models.Operation) []strategies.Message {
	id, key := OperationID(op), "key-"+strconv.Itoa(o.Key)
	messages := make([]strategies.Message, o.Messages)
	for i := range messages {
		n := strconv.Itoa(i + 1)
		messages[i] = strategies.Message{Topic: Topic, Key: key, ID: id + "." + n, Body: "event " + n + " of " + id, Op: id}
	}
	return messages
}

// RecognizeMessage returns the event for a delivered record. expectedMessages returns nil for an unknown operation.
func RecognizeMessage(m *strategies.Message, expectedMessages func(op int) []strategies.Message) models.Event {
	first, second, _ := strings.Cut(strings.TrimPrefix(m.ID, "op-"), ".")
	op, _ := strconv.Atoi(first)
	n, _ := strconv.Atoi(second)
	if messages := expectedMessages(op); n >= 1 && n <= len(messages) && messages[n-1].ID == m.ID {
		if *m == messages[n-1] {
			return models.Event{Type: models.Delivered, Op: int32(op), N: int64(n - 1)}
		}
		return models.Event{Type: models.Corrupted, Op: int32(op), N: int64(n - 1), Note: describeMessage(m)}
	}
	return models.Event{Type: models.Delivered, Note: describeMessage(m)}
}

func describeMessage(m *strategies.Message) string {
	return "id " + strconv.Quote(m.ID) + ", key " + strconv.Quote(m.Key) + ", body " + strconv.Quote(m.Body[:min(len(m.Body), 200)])
}
