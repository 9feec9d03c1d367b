package runner

import (
	"context"
	"errors"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
)

// Options are common to running, exploring and fuzzing.
type Options struct {
	Jobs  int          // the maximum number of concurrent runs; at least 1
	Shard models.Shard // the part of the work to do; the zero Shard is all of it
	// FailFast stops the work at the first finding that IsKnown does not accept.
	FailFast bool
	IsKnown  func(*models.Case) bool // may be nil
	// Progress and OnFinding may be called from any goroutine.
	Progress  func(Progress)
	OnFinding func(models.Case) // a search's finding on real servers, once it is confirmed
}

// Progress is the state of one piece of work.
type Progress struct {
	What        string
	Done, Total int    // Total is 0 if it is not known
	Unit        string // of Done and Total, unless What names it
	Findings    int
	Remaining   time.Duration // if not 0, a better estimate than the rate so far gives
}

// ReportProgress calls Progress, if it is set.
func (o *Options) ReportProgress(p Progress) {
	if o.Progress != nil {
		o.Progress(p)
	}
}

// Owns reports whether the item with this index is this shard's.
func (o *Options) Owns(index int) bool {
	return o.Shard.Of == 0 || index%o.Shard.Of == o.Shard.Index-1
}

// CountWorkers returns how many workers to use for taskCount tasks on a factory's environments.
func (o *Options) CountWorkers(factory driver.EnvironmentFactory, taskCount int) int {
	count := min(o.Jobs, taskCount)
	if limiter, ok := factory.(driver.ConcurrencyLimiter); ok {
		count = min(count, limiter.MaxConcurrency())
	}
	return max(count, 1)
}

// ErrFailFast is the cause of a context that [Options.FailFast] has canceled.
var ErrFailFast = errors.New("stopped at the first finding")

// DescribeStop says why work ended early.
func DescribeStop(ctx context.Context) string {
	switch {
	case errors.Is(context.Cause(ctx), ErrFailFast):
		return ErrFailFast.Error()
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return "out of time"
	case ctx.Err() != nil:
		return "interrupted"
	}
	return "stopped by an error"
}

// IgnoreContextError drops an error that only says that ctx has ended, which the result reports as incomplete.
func IgnoreContextError(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return nil
	}
	return err
}
