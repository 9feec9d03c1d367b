// Package sim is the deterministic simulator: it models PostgreSQL, Kafka and RocketMQ behind the strategies' client
// interfaces, in virtual time. The same scenario and seed always produce the same history.
//
// Each task of a process is a coroutine, and exactly one runs at a time. A request is served on its caller's stack, so
// the servers are plain data structures and each client method reads like the round trip that it models.
package sim

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

const (
	// determinismCheckInterval is the number of runs between determinism checks. The first runs are checked more often.
	determinismCheckInterval = 2048
	// maxCheckedOperations is the largest workload that gets a determinism check, which doubles time and memory.
	maxCheckedOperations = 10_000
)

type factory struct {
	strategy strategies.Strategy
	runCount atomic.Uint64
}

// NewFactory returns a factory of simulated environments for strategy.
func NewFactory(strategy strategies.Strategy) (driver.EnvironmentFactory, error) {
	if err := strategy.Validate(); err != nil {
		return nil, err
	}
	return &factory{strategy: strategy}, nil
}

func (f *factory) Subject() driver.Subject { return driver.SubjectOf(f.strategy) }
func (f *factory) World() models.World     { return models.Sim }

func (f *factory) Acquire() driver.Environment {
	c := &checkedWorld{world: newWorld(&f.strategy), factory: f}
	c.progress = &c.progressCount
	return c
}

// A checkedWorld executes a sample of its runs twice and compares the histories, because replay and shrinking depend on
// determinism.
type checkedWorld struct {
	*world
	factory       *factory
	runCount      uint64
	progressCount atomic.Uint64
}

// ProgressCount returns a progress counter, which increases as long as the strategy keeps calling its Env.
func (c *checkedWorld) ProgressCount() uint64 { return c.progressCount.Load() }

func (c *checkedWorld) Run(ctx context.Context, d *driver.Driver) error {
	c.runCount++
	checkDue := c.runCount%determinismCheckInterval == 0
	if c.factory.runCount.Load() < determinismCheckInterval {
		n := c.factory.runCount.Add(1)
		checkDue = checkDue || n&(n-1) == 0
	}
	if !checkDue || len(d.History().Operations) > maxCheckedOperations {
		return c.world.Run(ctx, d)
	}

	// The first execution uses a disposable world, so that a non-task goroutine cannot corrupt the reused one.
	scratch := newWorld(&c.factory.strategy)
	scratch.progress, scratch.guard = c.progress, &goroutineGuard{}
	first, err := d.Replay(ctx, scratch)
	scratch.Close()
	if guardErr := scratch.guard.finish(); guardErr != nil {
		return guardErr
	}
	if err != nil {
		return err
	}
	if err := c.world.Run(ctx, d); err != nil {
		return err
	}
	return compareHistories(first, d.History())
}

func compareHistories(first, second *models.History) error {
	a, b := first.Events, second.Events
	for i := range max(len(a), len(b)) {
		if i >= min(len(a), len(b)) || a[i] != b[i] {
			return fmt.Errorf("%s is not deterministic: two runs of one scenario and seed differ from event %d on (%s, then %s). "+
				"Look for state that outlives Start, iteration over a map, time.Now or global randomness",
				second.Subject, i+1, describeEvent(a, i), describeEvent(b, i))
		}
	}
	return nil
}

func describeEvent(events []models.Event, i int) string {
	if i >= len(events) {
		return "the end"
	}
	return fmt.Sprintf("%q at %s", fmt.Sprint(events[i].Type, " ", events[i].Note), events[i].At)
}
