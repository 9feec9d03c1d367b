package search

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/runner"
)

// runServiceFaults makes a service's runs with one fault, and the partitioning run. A failing run takes several recovery
// timeouts, so a kind of fault that has found something new at a site is not tried there again. The runs of one site and
// kind are therefore one sequential task, and what is skipped does not depend on the number of workers.
func (e *explorer) runServiceFaults(ctx context.Context, runs []plannedRun, runAt func(context.Context, *searchWorker, int) (*branch, error)) error {
	tasks := groupBySiteAndKind(runs)
	estimator := newDurationEstimator(runs, e.CountWorkers(e.factory, len(tasks)))
	e.updateProgress(func(p *runner.Progress) { p.Remaining = estimator.estimateRemaining() })
	defer e.updateProgress(func(p *runner.Progress) { p.Remaining = 0 })
	return e.runTasks(ctx, len(tasks)+1, func(ctx context.Context, w *searchWorker, task int) error {
		if task == 0 {
			return w.checkPartitioning(ctx)
		}
		hasFinding := false
		for _, i := range tasks[task-1] {
			r := &runs[i]
			if hasFinding {
				r.root.remainingCount.Add(-1)
				e.updateProgress(func(p *runner.Progress) {
					estimator.remove(r.Fault)
					p.Total--
				})
				continue
			}
			startedAt := time.Now()
			b, err := runAt(ctx, w, i)
			if err != nil {
				return err
			}
			hasFinding = slices.ContainsFunc(b.causes, func(c cause) bool { return !c.isKnown && !slices.Contains(r.parent.causes, c) })
			e.updateProgress(func(p *runner.Progress) {
				estimator.addRun(r.Fault, time.Since(startedAt))
				p.Remaining = estimator.estimateRemaining()
			})
			w.flushCounters()
		}
		return nil
	})
}

// groupBySiteAndKind returns the indexes of this shard's runs, in groups that are ordered by their first run.
func groupBySiteAndKind(runs []plannedRun) (groups [][]int) {
	type siteAndKind struct {
		site *rootSite
		kind faults.Kind
	}
	groupIndexes := map[siteAndKind]int{}
	for i, r := range runs {
		if !r.root.isOwned {
			continue
		}
		key := siteAndKind{r.root, r.Fault.Do}
		if _, exists := groupIndexes[key]; !exists {
			groupIndexes[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[groupIndexes[key]] = append(groups[groupIndexes[key]], i)
	}
	return groups
}

// A durationEstimator estimates the time that a service's remaining runs take. Run durations vary by 100x and the slowest
// come first, so a running mean would overestimate. It adds to each fault's own duration the mean overhead of its kind,
// which includes confirming findings and waiting for a deployment.
type durationEstimator struct {
	workerCount int
	kinds       map[faults.Kind]*kindDurations
}

type kindDurations struct {
	remainingCount, doneCount int
	remaining, overhead       time.Duration // totals: of the remaining faults, and of the runs that are done
}

func newDurationEstimator(runs []plannedRun, workerCount int) *durationEstimator {
	e := &durationEstimator{workerCount, map[faults.Kind]*kindDurations{}}
	for _, r := range runs {
		if r.root.isOwned {
			k := cmp.Or(e.kinds[r.Fault.Do], &kindDurations{})
			k.remainingCount++
			k.remaining += r.Fault.Length()
			e.kinds[r.Fault.Do] = k
		}
	}
	return e
}

func (e *durationEstimator) remove(fault faults.Fault) {
	e.kinds[fault.Do].remainingCount--
	e.kinds[fault.Do].remaining -= fault.Length()
}

func (e *durationEstimator) addRun(fault faults.Fault, duration time.Duration) {
	e.remove(fault)
	e.kinds[fault.Do].doneCount++
	e.kinds[fault.Do].overhead += max(duration-fault.Length(), 0)
}

func (e *durationEstimator) estimateRemaining() (total time.Duration) {
	const initialOverhead = 2 * time.Second // counts as one run, so that the first few do not dominate the mean
	for _, k := range e.kinds {
		meanOverhead := (k.overhead + initialOverhead) / time.Duration(k.doneCount+1)
		total += k.remaining + meanOverhead*time.Duration(k.remainingCount)
	}
	return total / time.Duration(e.workerCount)
}
