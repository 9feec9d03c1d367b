package compare

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// Sampling sets how much is measured on real servers.
type Sampling struct {
	Repeats  int           // repetitions of each measurement
	Duration time.Duration // duration of a timed run
}

var defaultSampling = Sampling{Repeats: 3, Duration: 1500 * time.Millisecond}

const (
	clientCount = 32  // concurrent clients at saturation
	keyCount    = 128 // enough that clients rarely wait for a lock
	fixedRate   = 100 // operations per second for latency and lag; well below the slowest strategy's throughput

	// A recovery run has one second of load, then the fault, then at least one more second of load.
	recoveryRate, recoverySeconds   = 40, 4
	killDuration, partitionDuration = time.Second, 2 * time.Second // the partition exceeds a client's send timeout
)

// A benchmark holds the runs of one strategy on real servers.
type benchmark struct {
	*evaluation
	costs          models.LiveCosts
	operationCount int // operations in a saturated run
	saturatedRuns  []throughput
	fixedRateRuns  [][]operationTiming
	recoveries     [][]recovery // indexed by fault
	database       models.Database
}

// measureLiveCosts measures the costs on real servers. It interleaves the strategies round-robin, so that drift in the
// speed of the machine or a JVM affects them equally.
func measureLiveCosts(ctx context.Context, evaluations []*evaluation, o *Options) (*models.Load, error) {
	sampling := cmp.Or(o.Sampling, defaultSampling)
	var benchmarks []*benchmark
	for _, ev := range evaluations {
		if ev.Subject.Live != nil {
			b := &benchmark{evaluation: ev, costs: models.LiveCosts{Seen: models.AnomalyCases{}}}
			for _, f := range b.buildFaults() {
				b.costs.Recoveries = append(b.costs.Recoveries, models.Recovery{Fault: f.Spec(), Seen: models.AnomalyCases{}})
			}
			b.recoveries = make([][]recovery, len(b.costs.Recoveries))
			benchmarks = append(benchmarks, b)
		}
	}

	rounds := []func(*benchmark, context.Context, time.Duration) error{(*benchmark).warmUp}
	for range sampling.Repeats {
		rounds = append(rounds, (*benchmark).measureThroughput, (*benchmark).measureLatency)
	}
	reportDone := o.newProgressCounter("timed runs on real servers", len(rounds)*len(benchmarks))
	for _, round := range rounds {
		for _, b := range benchmarks {
			if err := round(b, ctx, sampling.Duration); err != nil {
				return nil, err
			}
			reportDone()
		}
	}
	if err := measureRecoveries(ctx, benchmarks, sampling.Repeats, o); err != nil {
		return nil, err
	}
	for _, b := range benchmarks {
		b.StrategyResult.Live = b.summarize()
	}
	return &models.Load{
		Database: benchmarks[0].database, Cores: runtime.NumCPU(), Repeats: sampling.Repeats,
		Clients: clientCount, Rate: fixedRate, RecoveryRate: recoveryRate,
	}, nil
}

// measureRecoveries makes the runs with faults. They are mostly idle, so several run concurrently. A RocketMQ broker
// serves one run at a time, and starting another would distort the timings, so its strategies share one queue.
func measureRecoveries(ctx context.Context, benchmarks []*benchmark, repeats int, o *Options) error {
	queues := [][]*benchmark{nil}
	for _, b := range benchmarks {
		if b.Broker.HasCheckBacks() {
			queues[0] = append(queues[0], b)
		} else {
			queues = append(queues, []*benchmark{b})
		}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(max(o.Jobs, 1), runtime.NumCPU()+1)) // more would measure CPU contention
	reportDone := o.newProgressCounter("faults on real servers", len(benchmarks)*repeats*len(benchmarks[0].recoveries))
	for _, queue := range queues {
		group.Go(func() error {
			for _, b := range slices.Repeat(queue, repeats) {
				for faultIndex := range b.recoveries {
					if err := b.measureRecovery(ctx, faultIndex); err != nil {
						return err
					}
					reportDone()
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// buildFaults returns the faults of the recovery runs. They target the process that sends to the broker.
func (b *benchmark) buildFaults() []faults.Fault {
	siteAt := func(phase faults.Phase) faults.Site {
		return faults.Site{Process: b.publisherRole, Operation: recoveryRate + 1, Phase: phase, Step: faults.BrokerSend, Nth: 1}
	}
	return []faults.Fault{
		{Do: faults.Kill, Site: siteAt(faults.After), For: killDuration},
		{Do: faults.Partition, Site: siteAt(faults.Before), To: faults.Broker, For: partitionDuration},
	}
}

// runAndRecord runs and checks s, and adds its anomalies to seen. cause describes the run in a witness.
func (b *benchmark) runAndRecord(ctx context.Context, s scenarios.Scenario, cause string, seen models.AnomalyCases) (*models.History, error) {
	s.Contract, s.Workload.Keys = b.contract, keyCount
	cases, err := b.runScenarios(ctx, b.Subject.Live, s)
	if err != nil {
		return nil, err
	}
	c := cases[0]
	b.database = c.Database
	if len(s.Faults) == 0 {
		b.costs.Runs++
	}
	for _, kind := range c.Found().List() {
		if _, known := seen[kind]; known || c.Verdict == models.Inconclusive {
			continue
		}
		seen[kind] = ""
		if c.Broken().Has(kind) {
			seen[kind] = b.addWitness(c, s.Name, models.Group{Kind: kind, Cause: cause, Runs: 1})
		}
	}
	return c.History, nil
}

func (b *benchmark) runSaturated(ctx context.Context, operations int) (throughput, error) {
	workload := scenarios.Workload{Operations: operations, Clients: clientCount, Eager: true}
	h, err := b.runAndRecord(ctx, scenarios.Scenario{Name: "saturation", Workload: workload}, "saturation, with no fault", b.costs.Seen)
	if err != nil {
		return throughput{}, err
	}
	return computeThroughput(h), nil
}

// warmUp warms up the servers, and estimates how many operations fill a run of the given duration.
func (b *benchmark) warmUp(ctx context.Context, duration time.Duration) error {
	rates, err := b.runSaturated(ctx, int(1000*duration.Seconds()))
	b.updateOperationCount(rates, duration)
	return err
}

func (b *benchmark) updateOperationCount(rates throughput, duration time.Duration) {
	b.operationCount = max(int(rates.written*duration.Seconds()), 10*clientCount)
}

func (b *benchmark) measureThroughput(ctx context.Context, duration time.Duration) error {
	rates, err := b.runSaturated(ctx, b.operationCount)
	b.updateOperationCount(rates, duration)
	b.saturatedRuns = append(b.saturatedRuns, rates)
	return err
}

func (b *benchmark) measureLatency(ctx context.Context, duration time.Duration) error {
	// The first operations open connections, and are excluded.
	const warmUpCount = fixedRate / 4
	workload := scenarios.Workload{Operations: warmUpCount + int(fixedRate*duration.Seconds()), Clients: clientCount, Rate: fixedRate}
	cause := fmt.Sprintf("%d operations a second, with no fault", fixedRate)
	h, err := b.runAndRecord(ctx, scenarios.Scenario{Name: "fixed-rate", Workload: workload}, cause, b.costs.Seen)
	if err == nil {
		b.fixedRateRuns = append(b.fixedRateRuns, extractTimings(h, fixedRate)[warmUpCount:])
	}
	return err
}

func (b *benchmark) measureRecovery(ctx context.Context, faultIndex int) error {
	f := b.buildFaults()[faultIndex]
	workload := scenarios.Workload{Operations: recoveryRate * recoverySeconds, Clients: clientCount / 4, Rate: recoveryRate}
	s := scenarios.Scenario{Name: f.Do.String() + "-under-load", Workload: workload, Faults: []faults.Fault{f}}
	h, err := b.runAndRecord(ctx, s, fmt.Sprintf("a %s of %s under load", f.Do, b.publisherRole), b.costs.Recoveries[faultIndex].Seen)
	if err == nil {
		b.recoveries[faultIndex] = append(b.recoveries[faultIndex], computeRecovery(h, recoveryRate))
	}
	return err
}

func (b *benchmark) summarize() *models.LiveCosts {
	c := &b.costs
	c.Sustained = summarizeRuns(b.saturatedRuns, func(rates throughput) float64 { return rates.sustained })
	c.Written = summarizeRuns(b.saturatedRuns, func(rates throughput) float64 { return rates.written })
	c.Drain = summarizeRuns(b.saturatedRuns, func(rates throughput) float64 { return rates.drain.Seconds() })
	c.LogBytes = summarizeRuns(b.saturatedRuns, func(rates throughput) float64 { return rates.logBytes })
	c.Latency = computeDistribution(b.fixedRateRuns, operationTiming.latency)
	c.Lag = computeDistribution(b.fixedRateRuns, operationTiming.lag)
	c.EndToEnd = computeDistribution(b.fixedRateRuns, operationTiming.endToEnd)
	for faultIndex, runs := range b.recoveries {
		r := &c.Recoveries[faultIndex]
		slices.SortFunc(runs, func(a, b recovery) int { return cmp.Compare(a.recoveryTime, b.recoveryTime) })
		r.Timeline = runs[len(runs)/2].Timeline
		r.Seconds = summarizeRuns(runs, func(r recovery) float64 { return r.recoveryTime.Seconds() })
		r.Duplicates = summarizeRuns(runs, func(r recovery) float64 { return float64(r.duplicates) })
		r.Missing = summarizeRuns(runs, func(r recovery) float64 { return float64(len(r.Missing)) })
		r.Refused = summarizeRuns(runs, func(r recovery) float64 { return float64(len(r.Refused)) })
	}
	return c
}
