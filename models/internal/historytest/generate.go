package historytest

import (
	"fmt"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

// GenerateValid returns an anomaly-free history with eleven events for each operation, like a simulated run.
func GenerateValid(operations, keys int) *models.History {
	h := &models.History{Contract: models.Contract{Order: models.PerKey}, Processes: []faults.Process{{Name: "app", Role: "app"}}}
	add := func(e models.Event) {
		e.At = time.Duration(len(h.Events)) * time.Millisecond
		h.Events = append(h.Events, e)
	}
	for i := range operations {
		op := int32(i + 1)
		h.Operations = append(h.Operations, models.Operation{Key: i%keys + 1, Messages: 1})
		add(models.Event{Type: models.Invoked, Op: op})
		for _, step := range []faults.Step{faults.DBCommit, faults.BrokerSend} {
			add(models.Event{Type: models.StepBefore, Step: step})
			add(models.Event{Type: models.StepAfter, Step: step})
		}
		add(models.Event{Type: models.StepAfter, Step: faults.DBRead})
		add(models.Event{Type: models.Committed, Op: op, N: int64(i/keys + 1)})
		add(models.Event{Type: models.Answered, Op: op, Outcome: models.Succeeded})
		add(models.Event{Type: models.Delivered, Op: op})
	}
	add(models.Event{Type: models.StageBegan, N: models.StageRead})
	for _, read := range []models.EventType{models.FirstRead, models.SecondRead} {
		for i := range operations {
			add(models.Event{Type: read, Op: int32(i + 1), N: int64(i/keys + 1)})
		}
	}
	return h
}

// BenchmarkSizes runs check on a history of each size. Long histories have 100 operations per key, near porcupine's
// optimum.
func BenchmarkSizes(b *testing.B, sizes []int, check func(*testing.B, *models.History)) {
	for _, n := range sizes {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.ReportAllocs()
			check(b, GenerateValid(n, max(n/100, 2)))
		})
	}
}
