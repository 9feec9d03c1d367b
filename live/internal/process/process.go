// Package process runs children that cannot outlive commitgap, however it ends.
package process

import (
	"context"
	"fmt"
)

// Process is a native child or a container that can be killed or paused.
// Its methods are safe for concurrent use, and have no effect once it has exited.
type Process interface {
	// Kill sends SIGKILL to the process and its descendants. Done reports the exit.
	Kill()
	// Pause freezes the process and its descendants.
	Pause() error
	// Resume undoes Pause.
	Resume() error
	// Done is closed once the process has exited and its log is complete.
	Done() <-chan struct{}
	// Err returns the cause of the exit. It is nil after exit status 0, and until Done is closed.
	Err() error
	// Log holds the latest output.
	Log() *Log
}

// tailLineCount is the number of log lines in an error.
const tailLineCount = 25

// Wait waits for p to exit, and kills it if ctx ends first. An error includes the log's tail.
func Wait(ctx context.Context, p Process) error {
	defer context.AfterFunc(ctx, p.Kill)()
	<-p.Done()
	switch {
	case p.Err() == nil:
		return nil
	case ctx.Err() != nil:
		return WithTail(context.Cause(ctx), p)
	}
	return WithTail(p.Err(), p)
}

// WithTail adds the end of p's log to err.
func WithTail(err error, p Process) error {
	tail := p.Log().Tail(tailLineCount)
	if tail == "" {
		return err
	}
	return fmt.Errorf("%w; its log ends:\n%s", err, tail)
}
