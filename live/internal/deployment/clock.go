package deployment

import (
	"context"
	"sync"
	"time"
)

const (
	clockTickInterval = 25 * time.Millisecond
	// maxClockStep is the most that a clock advances between two readings. Any longer gap is time in which commitgap
	// itself did not run.
	maxClockStep = 150 * time.Millisecond
)

// A Clock measures real time, less the time in which commitgap was suspended or starved of CPU. The proxies do not run
// in that time either, so it must not count against the subject. It is safe for concurrent use.
type Clock struct {
	mu                 sync.Mutex
	lastReading        time.Time
	elapsed, suspended time.Duration
}

// startClock returns a clock that runs until ctx ends.
func startClock(ctx context.Context) *Clock {
	c := &Clock{lastReading: time.Now()}
	go func() {
		for ticks := time.Tick(clockTickInterval); ; c.Now() {
			select {
			case <-ticks:
			case <-ctx.Done():
				return
			}
		}
	}()
	return c
}

// Now returns the time since the clock started.
func (c *Clock) Now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	step := now.Sub(c.lastReading)
	c.lastReading = now
	c.elapsed += min(step, maxClockStep)
	c.suspended += max(step-maxClockStep, 0)
	return c.elapsed
}

// takeSuspended returns the time that the clock has left out since the last call.
func (c *Clock) takeSuspended() time.Duration {
	c.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	suspended := c.suspended
	c.suspended = 0
	return suspended
}

// afterFunc calls f once the clock has advanced by delay, unless ctx ends first.
func (c *Clock) afterFunc(ctx context.Context, delay time.Duration, f func()) {
	due := c.Now() + delay
	time.AfterFunc(delay, func() {
		switch remaining := due - c.Now(); {
		case ctx.Err() != nil:
		case remaining > 0:
			c.afterFunc(ctx, remaining, f)
		default:
			f()
		}
	})
}

// WithTimeout is [context.WithTimeout] on this clock. The context's cause is [context.DeadlineExceeded].
func (c *Clock) WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	c.afterFunc(ctx, timeout, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() { cancel(nil) }
}
