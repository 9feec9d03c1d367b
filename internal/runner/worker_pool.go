package runner

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync/atomic"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
)

// maxStalledChecks is how many consecutive checks, one a second, may find a simulated run without progress.
const maxStalledChecks = 3

// A progressReporter is an environment in virtual time, whose count stops only if the strategy stops calling its Env.
type progressReporter interface{ ProgressCount() uint64 }

// A Worker is one goroutine of the pool, with its current runner.
type Worker struct{ current atomic.Pointer[Runner] }

// UseFactory returns the worker's runner for a factory.
func (w *Worker) UseFactory(factory driver.EnvironmentFactory) *Runner {
	r := w.current.Load()
	if r == nil || r.factory != factory {
		w.close()
		r = New(factory)
		w.current.Store(r)
	}
	return r
}

// Adopt is UseFactory with a runner that another worker detached, unless that is nil.
func (w *Worker) Adopt(r *Runner, factory driver.EnvironmentFactory) *Runner {
	w.current.Store(r)
	return w.UseFactory(factory)
}

// Detach returns the worker's runner, which the caller must then close.
func (w *Worker) Detach() *Runner { return w.current.Swap(nil) }

func (w *Worker) close() {
	if r := w.current.Swap(nil); r != nil {
		r.Close()
	}
}

// RunEach calls runTask for each index below taskCount, in order, on workerCount goroutines, and returns the first error.
// If a simulated strategy blocks or spins, it returns an error and leaks that goroutine, since Go cannot end one.
func RunEach(ctx context.Context, workerCount, taskCount int, runTask func(context.Context, *Worker, int) error) error {
	var nextIndex atomic.Int64
	work := func(ctx context.Context, w *Worker) (err error) {
		for i := int(nextIndex.Add(1)) - 1; i < taskCount && err == nil; i = int(nextIndex.Add(1)) - 1 {
			if err = ctx.Err(); err == nil {
				err = runTask(ctx, w, i)
			}
		}
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	workers, results := make([]*Worker, workerCount), make(chan error, workerCount)
	for i := range workers {
		workers[i] = &Worker{}
		go func() {
			err := errors.New("the strategy ended its goroutine, as t.Fatal and runtime.Goexit do: return an error instead")
			defer func() { results <- err }()
			workErr := work(ctx, workers[i])
			workers[i].close()
			err = workErr
		}()
	}

	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var failure error
	detectors := make([]stallDetector, workerCount)
	for runningCount := workerCount; runningCount > 0; {
		select {
		case err := <-results:
			runningCount--
			if err != nil && failure == nil {
				failure = err
				cancel()
			}
		case <-ticker.C:
			for i, w := range workers {
				if r := w.current.Load(); detectors[i].isStalled(r) {
					return fmt.Errorf("%s blocks or spins: it has not called its Env for %d s. "+
						"Wait only with Env.Sleep, a Signal or a client of Env, never with a channel, sync or time.Sleep\n\n%s",
						r.factory.Subject().Name, maxStalledChecks, findRunningTaskStack())
				}
			}
		}
	}
	return failure
}

type stallDetector struct {
	progressCount uint64
	stalledChecks int
}

func (d *stallDetector) isStalled(r *Runner) bool {
	if r == nil || r.progressReporter == nil || !r.isRunning.Load() {
		*d = stallDetector{}
		return false
	}
	if progressCount := r.progressReporter.ProgressCount(); progressCount != d.progressCount {
		*d = stallDetector{progressCount: progressCount}
	} else {
		d.stalledChecks++
	}
	return d.stalledChecks >= maxStalledChecks
}

// findRunningTaskStack returns the stack of a simulated task that is not suspended.
func findRunningTaskStack() string {
	all := make([]byte, 4<<20)
	for stack := range strings.SplitSeq(string(all[:runtime.Stack(all, true)]), "\n\n") {
		if own, _, isTask := strings.Cut(stack, "github.com/commitgap/commitgap/sim.(*task).work"); isTask && !strings.Contains(own, "[coroutine") {
			return own
		}
	}
	return ""
}
