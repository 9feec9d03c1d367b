package service

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// A topicClass says why no message covers some records of a topic.
type topicClass uint8

const (
	unclassifiedTopic topicClass = iota
	uncheckedTopic               // its sends are an operation's, or follow only a fault
	backgroundTopic              // the service sends to it while no operation is in flight
)

// evidence is what is known of a service across its deployments: whether its file can fail, and what the runs covered.
// It is safe for concurrent use.
type evidence struct {
	// verified is closed once the first deployment has verified the file. Only that deployment writes traces and notes.
	verified chan struct{}
	traces   []OperationTrace
	notes    []string

	partlyAuditedCount atomic.Int64 // passed runs whose deployment ended before their audit

	mu                              sync.Mutex
	undelivered                     map[string]string // by operation: why its message did not arrive with no fault
	reproducedLosses                map[string]bool   // by operation: a run that did not pass lacked its message
	gaps                            []string
	faultedOperations, faultedRoles map[string]bool
	isOrderChecked                  bool
	topics                          map[string]topicClass // that were sent to, and that no message names
	filteredTopics                  map[string]bool
}

func newEvidence() *evidence {
	return &evidence{
		verified: make(chan struct{}), undelivered: map[string]string{}, faultedOperations: map[string]bool{}, faultedRoles: map[string]bool{},
		topics: map[string]topicClass{}, filteredTopics: map[string]bool{}, reproducedLosses: map[string]bool{},
	}
}

func (e *evidence) isFileVerified() bool {
	select {
	case <-e.verified:
		return true
	default:
		return false
	}
}

// addGap records a part of the service that the runs cannot test, which makes the result incomplete.
func (e *evidence) addGap(format string, args ...any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.gaps = append(e.gaps, fmt.Sprintf(format, args...))
}

func (e *evidence) listGaps() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(e.gaps)))
}

func (e *evidence) addNote(format string, args ...any) {
	e.notes = append(e.notes, fmt.Sprintf(format, args...))
}

func (e *evidence) addUndelivered(operation, reason string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.undelivered[operation] = reason
}

func (e *evidence) isUndelivered(operation string) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.undelivered[operation] != ""
}

func (e *evidence) listUndelivered() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Sorted(maps.Values(e.undelivered))
}

func (e *evidence) addReproducedLosses(operations []*operation) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, op := range operations {
		if op.isUndelivered() {
			e.reproducedLosses[op.Name] = true
		}
	}
}

// listUnreproducedLosses describes the messages that were missing in a warm-up, and that no run reports.
func (e *evidence) listUnreproducedLosses() (reasons []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, operation := range slices.Sorted(maps.Keys(e.undelivered)) {
		if !e.reproducedLosses[operation] {
			reasons = append(reasons, e.undelivered[operation])
		}
	}
	return reasons
}

// takeUnclassifiedTopics returns the topics that no deployment has classified, or is classifying.
func (e *evidence) takeUnclassifiedTopics() (topics []string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, topic := range slices.Sorted(maps.Keys(e.topics)) {
		if e.topics[topic] == unclassifiedTopic {
			e.topics[topic] = uncheckedTopic
			topics = append(topics, topic)
		}
	}
	return topics
}

func (e *evidence) addFilteredTopic(topic string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.filteredTopics[topic] = true
}

// addSentTopic notes a send to a topic that no message names, and reports whether that is a background topic.
func (e *evidence) addSentTopic(topic string) (isBackground bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	class := e.topics[topic]
	e.topics[topic] = class
	return class == backgroundTopic
}

func (e *evidence) classifyTopic(topic string, class topicClass) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, isUndescribed := e.topics[topic]; isUndescribed {
		e.topics[topic] = class
	}
}

func (e *evidence) addRun(h *models.History) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.isOrderChecked = e.isOrderChecked || h.Contract.Forbids().Has(models.Reordered)
	for _, event := range h.Events {
		if event.Type == models.FaultFired {
			e.faultedRoles[h.Processes[event.Process].Role] = true
			e.faultedOperations[h.Operations[h.Faults[event.N].Operation-1].Name] = true
		}
	}
}

// listUnchecked returns one sentence for each thing that the runs so far did not check.
func (e *evidence) listUnchecked(file *servicefile.Service) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	sentences := []string{"Operations that the service file does not list were not checked."}
	add := func(format string, args ...any) { sentences = append(sentences, fmt.Sprintf(format, args...)) }
	for _, op := range file.Operations {
		if !e.faultedOperations[op.Name] {
			add("The operation %s got no fault.", op.Name)
		}
		if op.Commits && len(op.Messages) == 0 {
			add("The operation %s has no messages, so only its rows were checked.", op.Name)
		}
	}
	if !slices.ContainsFunc(file.Operations, func(op servicefile.Operation) bool { return !op.Commits }) {
		add("No operation has commits: false, so no rollback by the service itself was checked.")
	}
	for _, p := range file.Processes {
		if p.Helper {
			add("The process %s is a helper, so it got no fault.", p.Name)
		} else if !e.faultedRoles[p.Name] {
			add("The process %s got no fault.", p.Name)
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(e.topics)) {
		add("The records on the topic %s were not checked: no message describes them.", topic)
	}
	for _, topic := range slices.Sorted(maps.Keys(e.filteredTopics)) {
		add("Some records on the topic %s were not checked: only leaves them out.", topic)
	}
	add("Message content was not checked, beyond what match looks for.")
	if !e.isOrderChecked {
		add("Order and partitioning were not checked: the contract has no order.")
	}
	for _, topic := range file.Topics() {
		if e.isOrderChecked && isDescribedTopic(file, topic) && file.TopicSettings[topic].Partitions == 1 {
			add("Partitioning of the topic %s was not checked: it has one partition.", topic)
		}
	}
	return append(sentences, e.notes...)
}
