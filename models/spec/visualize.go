package spec

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
)

const (
	visualizationTimeout      = 500 * time.Millisecond
	maxVisualizedCalls        = 300     // the maximum number of calls on porcupine's page
	maxVisualizedHistoryBytes = 8 << 20 // of a saved history; a longer one would take seconds to parse
)

// Visualize returns porcupine's HTML page for a cross-checked case: all keys if they fit in maxVisualizedCalls, and
// otherwise the key of the first finding. It returns nil if the history is unavailable or that key does not fit.
func Visualize(c *models.Case) []byte {
	if !c.CrossChecked {
		return nil
	}
	h := c.History
	if h == nil && len(c.HistoryText) <= maxVisualizedHistoryBytes {
		h, _ = files.ParseHistory(c.HistoryFile, c.HistoryText) // an invalid history is treated as absent
	}
	if h == nil {
		return nil
	}
	includesKey := func(int) bool { return true }
	if len(h.Operations) > maxVisualizedCalls/4 {
		if len(c.Findings) == 0 || c.Findings[0].Operation < 1 || c.Findings[0].Operation > len(h.Operations) {
			return nil
		}
		includesKey = func(key int) bool { return key == h.Operations[c.Findings[0].Operation-1].Key }
	}
	var parts [][]porcupine.Operation
	size, rows := 0, 0
	for _, sub := range buildSubhistories(h) {
		if includesKey(sub.key) {
			calls := sub.buildCalls(h)
			size += len(calls)
			if size > maxVisualizedCalls {
				return nil
			}
			rows += assignRows(calls, rows)
			parts = append(parts, calls)
		}
	}
	model := newModel(h.Contract.Order)
	model.Partition = func([]porcupine.Operation) [][]porcupine.Operation { return parts }
	outcome, info := porcupine.CheckOperationsVerbose(model, nil, visualizationTimeout)
	var page bytes.Buffer
	if size == 0 || outcome == porcupine.Unknown || porcupine.Visualize(model, info, &page) != nil {
		return nil
	}
	return page.Bytes()
}

// assignRows assigns calls to rows from firstRow on, so that none overlap. It returns the row count.
func assignRows(calls []porcupine.Operation, firstRow int) int {
	slices.SortStableFunc(calls, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	var busyUntil []int64
	for i := range calls {
		call := &calls[i]
		row := slices.IndexFunc(busyUntil, func(until int64) bool { return until < call.Call })
		if row < 0 {
			row = len(busyUntil)
			busyUntil = append(busyUntil, 0)
		}
		call.ClientId = firstRow + row
		busyUntil[row] = call.Return
	}
	return len(busyUntil)
}
