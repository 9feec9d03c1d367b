package compare

import (
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/commitgap/commitgap/models"
)

const ms = time.Millisecond

// buildHistory returns a history in which operation i, from 0, is invoked at invoked(i) and delivered at delivered(i).
// Each commits and replies a millisecond after its invocation.
func buildHistory(operations int, invoked, delivered func(i time.Duration) time.Duration) *models.History {
	h := &models.History{Operations: make([]models.Operation, operations)}
	for i := range time.Duration(operations) {
		op, at := int32(i+1), time.Second+invoked(i)
		h.Events = append(h.Events, models.Event{Type: models.Invoked, Op: op, At: at},
			models.Event{Type: models.Answered, Op: op, At: at + ms, Outcome: models.Succeeded})
		if at := delivered(i); at > 0 {
			h.Events = append(h.Events, models.Event{Type: models.Delivered, Op: op, At: time.Second + at})
		}
	}
	return h
}

func isNear(got, expected float64) bool { return math.Abs(got-expected) <= expected/50 }

func TestLatencyAvoidsCoordinatedOmission(t *testing.T) {
	// Of 100 requests scheduled 10 ms apart, the last 50 are delayed until 2 s.
	invoked := func(i time.Duration) time.Duration { return max(i*10*ms, i/50*2*time.Second) }
	timings := extractTimings(buildHistory(100, invoked, func(i time.Duration) time.Duration { return invoked(i) + 5*ms }), 100)
	latency, lag := computeDistribution([][]operationTiming{timings}, operationTiming.latency), computeDistribution([][]operationTiming{timings}, operationTiming.lag)
	if !isNear(latency.P99.Median, 1.49) || !isNear(latency.Median.Median, 0.001) || !isNear(lag.P99.Median, 0.004) {
		t.Errorf("latency %+v, lag %+v", latency, lag)
	}
}

func TestOnlyGrowingBacklogLowersSustainedRate(t *testing.T) {
	everyMillisecond := func(i time.Duration) time.Duration { return i * ms }
	late := computeThroughput(buildHistory(1000, everyMillisecond, func(i time.Duration) time.Duration { return i*ms + time.Second }))
	slow := computeThroughput(buildHistory(1000, everyMillisecond, func(i time.Duration) time.Duration { return (i + 1) * 4 * ms }))
	if !isNear(late.sustained, 1000) || !isNear(slow.written, 1000) || !isNear(slow.sustained, 250) || slow.drain != 3*time.Second {
		t.Errorf("a steady lag gave %+v, and a slow relay %+v", late, slow)
	}
}

func TestRecoveryEndsWhenBacklogIsDrained(t *testing.T) {
	// The fault lasts from 0.5 s to 2.5 s. The third operation is lost, and the last is scheduled after the fault.
	deliveries := []time.Duration{10 * ms, 2800 * ms, 0, 9 * time.Second}
	h := buildHistory(4, func(i time.Duration) time.Duration { return i * time.Second }, func(i time.Duration) time.Duration { return deliveries[i] })
	h.Events = append(h.Events, models.Event{Type: models.FaultFired, At: 1500 * ms}, models.Event{Type: models.FaultEnded, At: 3500 * ms},
		models.Event{Type: models.Delivered, Op: 1, At: 5 * time.Second})
	expected := recovery{recoveryTime: 300 * ms, duplicates: 1, Timeline: models.Timeline{
		FaultFrom: 0.5, FaultTo: 2.5, Delivered: [][2]float64{{0, 0.01}, {1, 1.8}, {3, 6}}, Missing: []float64{2},
	}}
	if got := computeRecovery(h, 1); !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v", got)
	}
}
