package files

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
)

// WriteHistory writes a history as JSON, with an operation or event on each line. Equal histories give equal bytes.
func WriteHistory(w io.Writer, h *models.History) error {
	out := bufio.NewWriter(w)
	header := *h
	header.Format = models.Format
	head, err := json.Marshal(struct {
		*models.History
		// These shadow the list fields, which are written below.
		Processes  any `json:"processes,omitempty"`
		Faults     any `json:"faults,omitempty"`
		Operations any `json:"operations,omitempty"`
		Events     any `json:"events,omitempty"`
		Placements any `json:"placements,omitempty"`
	}{History: &header})
	_, _ = out.Write(bytes.TrimSuffix(head, []byte("}"))) // Flush returns any write error
	err = errors.Join(err, writeList(out, "processes", h.Processes), writeList(out, "faults", h.Faults),
		writeList(out, "operations", h.Operations), writeList(out, "events", h.Events))
	if len(h.Placements) > 0 {
		err = errors.Join(err, writeList(out, "placements", h.Placements))
	}
	fmt.Fprintln(out, "}")
	return errors.Join(err, out.Flush())
}

// writeList ignores write errors, which out.Flush returns.
func writeList[T any](out *bufio.Writer, name string, list []T) error {
	fmt.Fprintf(out, ",\n%q:[", name)
	for i := range list {
		item, err := json.Marshal(&list[i])
		if err != nil {
			return err
		}
		if i > 0 {
			fmt.Fprint(out, ",")
		}
		fmt.Fprintf(out, "\n%s", item)
	}
	fmt.Fprint(out, "\n]")
	return nil
}

// ReadHistory reads a history file, and checks every index in it. An error names the file and the line.
func ReadHistory(path string) (*models.History, error) {
	data, err := readFile(path, limits.HistoryBytes)
	if err != nil {
		return nil, err
	}
	return ParseHistory(path, data)
}

// ParseHistory decodes and validates data. It uses path only in errors.
func ParseHistory(path string, data []byte) (*models.History, error) {
	h, d := new(models.History), newDocument(path, "history", data)
	err := d.decode(h, &h.Format, map[string]func(string) error{
		"processes":  newListDecoder(d, &h.Processes, limits.Processes),
		"faults":     newListDecoder(d, &h.Faults, limits.Faults),
		"operations": newListDecoder(d, &h.Operations, limits.HistoryOperations),
		"events":     newListDecoder(d, &h.Events, limits.HistoryEvents),
		"placements": newListDecoder(d, &h.Placements, limits.HistoryEvents),
	}, "events", "operations")
	if err != nil {
		return nil, err
	}
	if fieldErr := validateHistory(h); fieldErr != nil {
		return nil, d.locateError(fieldErr)
	}
	return h, nil
}

func validateHistory(h *models.History) *fieldError {
	if len(h.Processes) > limits.Processes {
		return newFieldError("processes", -1, "more than the limit of %d processes", limits.Processes)
	}
	for i, f := range h.Faults {
		if f.Do == 0 {
			return newFieldError("faults", i, "the fault has no \"do\"")
		}
	}
	topics := map[string]bool{}
	for i, o := range h.Operations {
		for _, topic := range o.Topics {
			topics[topic] = true
		}
		switch {
		case o.Key < 0 || o.Key > limits.HistoryOperations:
			return newFieldError("operations", i, "key %d is out of range", o.Key)
		case o.Messages < 0 || o.Messages > limits.Messages:
			return newFieldError("operations", i, "\"messages\" must be from 0 to %d, got %d", limits.Messages, o.Messages)
		case len(topics) > limits.Topics:
			return newFieldError("operations", i, "more than the limit of %d topics", limits.Topics)
		}
	}
	eventCounts := make([]uint8, len(h.Operations)+1) // 1 once invoked, 2 once answered
	for i := range h.Events {
		e := &h.Events[i]
		if err := validateEvent(h, e); err != nil {
			return &fieldError{"events", i, err}
		}
		if e.Type <= models.Answered {
			if e.Op == 0 || eventCounts[e.Op] != uint8(e.Type) {
				return newFieldError("events", i, "operation %d cannot be %s here: each is invoked once, and then answered at most once", e.Op, e.Type)
			}
			eventCounts[e.Op]++
		}
	}
	for i, p := range h.Placements {
		if p.Event < 0 || p.Event >= len(h.Events) || p.Partition < 0 {
			return newFieldError("placements", i, "event %d or partition %d is out of range", p.Event, p.Partition)
		}
	}
	return nil
}

func validateEvent(h *models.History, e *models.Event) error {
	checkRange := func(category string, n, minValue, maxValue int64) error {
		if n < minValue || n > maxValue {
			return fmt.Errorf("the %q event refers to %s %d, which is out of range", e.Type, category, n)
		}
		return nil
	}
	if e.At < 0 {
		return fmt.Errorf("\"at\" must be >= 0, got %d", e.At)
	}
	if err := checkRange("operation", int64(e.Op), 0, int64(len(h.Operations))); err != nil {
		return err
	}
	if err := checkRange("process", int64(e.Process), 0, int64(max(len(h.Processes)-1, 0))); err != nil {
		return err
	}
	switch e.Type {
	case models.FaultFired, models.FaultEnded, models.Dropped:
		return checkRange("fault", e.N, 0, int64(len(h.Faults)-1))
	case models.ServerDown, models.ServerUp:
		return checkRange("server", e.N, int64(faults.DB), int64(faults.Broker))
	case models.Delivered, models.Corrupted:
		return checkRange("message", e.N, 0, limits.Messages)
	case models.StageBegan, models.TimedOut:
		return checkRange("stage", e.N, models.StageWait, models.StageRead)
	}
	return nil
}
