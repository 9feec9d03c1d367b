package compare

import (
	"slices"
	"time"

	hdrhistogram "github.com/HdrHistogram/hdrhistogram-go"

	"github.com/commitgap/commitgap/models"
)

// An operationTiming holds the timestamps of a single-message operation, relative to the start of the run. Zero means
// that the event did not occur.
type operationTiming struct {
	scheduled, answered, committed, delivered time.Duration
	deliveryCount                             int
}

// extractTimings returns the timings of h's workload, without probes. If rate is nonzero, latency counts from an
// operation's scheduled time, not from when it was sent, to avoid coordinated omission.
func extractTimings(h *models.History, rate int) []operationTiming {
	workloadSize := slices.IndexFunc(h.Operations, func(o models.Operation) bool { return o.Probe })
	if workloadSize < 0 {
		workloadSize = len(h.Operations)
	}
	timings := make([]operationTiming, workloadSize)
	for _, e := range h.Events {
		if e.Op < 1 || int(e.Op) > workloadSize {
			continue
		}
		switch timing := &timings[e.Op-1]; e.Type {
		case models.Invoked:
			timing.scheduled = e.At
			if rate > 0 {
				timing.scheduled = min(e.At, timings[0].scheduled+time.Duration(e.Op-1)*time.Second/time.Duration(rate))
			}
		case models.Answered:
			// The observer polls, so the reply may be the first evidence of the commit.
			timing.answered = e.At
			if e.Outcome == models.Succeeded && timing.committed == 0 {
				timing.committed = e.At
			}
		case models.Committed, models.FirstRead:
			if timing.committed == 0 {
				timing.committed = e.At
			}
		case models.Delivered:
			timing.deliveryCount++
			if timing.delivered == 0 {
				timing.delivered = e.At
			}
		}
	}
	return timings
}

func (timing operationTiming) isComplete() bool {
	return timing.committed != 0 && timing.delivered != 0
}

func (timing operationTiming) latency() (time.Duration, bool) {
	return timing.answered - timing.scheduled, timing.answered != 0
}
func (timing operationTiming) lag() (time.Duration, bool) {
	return max(timing.delivered-timing.committed, 0), timing.isComplete()
}
func (timing operationTiming) endToEnd() (time.Duration, bool) {
	return timing.delivered - timing.scheduled, timing.isComplete()
}

// A throughput is the result of one closed-loop run.
type throughput struct {
	written, sustained float64 // operations per second
	drain              time.Duration
	logBytes           float64
}

// computeThroughput takes the lower of the write rate and the delivery rate as the sustained rate. Deliveries are timed
// from the first one, so a constant lag does not lower the rate but a growing backlog does.
func computeThroughput(h *models.History) (rates throughput) {
	timings := extractTimings(h, 0)
	var lastWrite time.Duration
	var deliveries []time.Duration
	committed := 0
	for _, timing := range timings {
		if timing.committed != 0 {
			committed++
			lastWrite = max(lastWrite, timing.committed, timing.answered)
		}
		if timing.isComplete() {
			deliveries = append(deliveries, timing.delivered)
		}
	}
	if len(deliveries) == 0 {
		return rates
	}
	writeDuration, first, last := lastWrite-timings[0].scheduled, slices.Min(deliveries), slices.Max(deliveries)
	probeCount := len(h.Operations) - len(timings)
	return throughput{
		written: float64(committed) / writeDuration.Seconds(), sustained: float64(len(deliveries)) / max(writeDuration, last-first).Seconds(),
		drain: max(last-lastWrite, 0), logBytes: float64(h.Costs.LogBytes) / float64(committed+probeCount),
	}
}

// A recovery is the result of one run with one fault.
type recovery struct {
	models.Timeline
	recoveryTime time.Duration
	duplicates   int
}

func computeRecovery(h *models.History, rate int) (r recovery) {
	timings := extractTimings(h, rate)
	toSeconds := func(d time.Duration) float64 { return d.Round(100 * time.Microsecond).Seconds() }
	startTime := timings[0].scheduled
	var faultEnd time.Duration
	for _, e := range h.Events {
		switch e.Type {
		case models.FaultFired:
			r.FaultFrom = toSeconds(e.At - startTime)
		case models.FaultEnded:
			faultEnd, r.FaultTo = e.At, toSeconds(e.At-startTime)
		}
	}
	r.Delivered = [][2]float64{}
	for _, timing := range timings {
		r.duplicates += max(timing.deliveryCount-1, 0)
		switch scheduled := toSeconds(timing.scheduled - startTime); {
		case timing.committed == 0:
			r.Refused = append(r.Refused, scheduled)
		case timing.delivered == 0:
			r.Missing = append(r.Missing, scheduled)
		default:
			r.Delivered = append(r.Delivered, [2]float64{scheduled, toSeconds(timing.delivered - timing.scheduled)})
			if timing.scheduled <= faultEnd {
				r.recoveryTime = max(r.recoveryTime, timing.delivered-faultEnd)
			}
		}
	}
	return r
}

func summarizeRuns[T any](runs []T, metric func(T) float64) models.SummaryStats {
	values := make([]float64, len(runs))
	for i, run := range runs {
		values[i] = metric(run)
	}
	slices.Sort(values)
	return models.SummaryStats{Median: (values[(len(values)-1)/2] + values[len(values)/2]) / 2, Min: values[0], Max: values[len(values)-1]}
}

// percentiles are the points of a distribution's curve.
var percentiles = []float64{1, 10, 20, 30, 40, 50, 60, 70, 75, 80, 85, 90, 93, 95, 97, 98, 99, 99.5, 99.8, 99.9, 100}

func computeDistribution(runs [][]operationTiming, sample func(operationTiming) (time.Duration, bool)) models.Distribution {
	const maxSample = time.Hour
	newHistogram := func() *hdrhistogram.Histogram { return hdrhistogram.New(1, maxSample.Microseconds(), 3) }
	valueAt := func(percent float64) func(*hdrhistogram.Histogram) float64 {
		return func(h *hdrhistogram.Histogram) float64 { return float64(h.ValueAtPercentile(percent)) / 1e6 }
	}
	merged, perRun := newHistogram(), make([]*hdrhistogram.Histogram, len(runs))
	for i, timings := range runs {
		perRun[i] = newHistogram()
		for _, timing := range timings {
			if d, known := sample(timing); known {
				_ = perRun[i].RecordValue(min(max(d, 0), maxSample).Microseconds()) // the value is clamped to the histogram's range
			}
		}
		merged.Merge(perRun[i])
	}
	d := models.Distribution{Samples: int(merged.TotalCount()), Median: summarizeRuns(perRun, valueAt(50)), P99: summarizeRuns(perRun, valueAt(99))}
	for _, percent := range percentiles {
		d.Curve = append(d.Curve, models.Quantile{Percent: percent, Seconds: valueAt(percent)(merged)})
	}
	return d
}
