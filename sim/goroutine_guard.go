package sim

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
)

// maxGuardedCalls bounds the calls that a goroutineGuard checks, since walking a stack takes microseconds.
const maxGuardedCalls = 100

// A goroutineGuard detects a strategy that calls its Env from a goroutine that is not a task, before that corrupts the
// simulator's state.
type goroutineGuard struct {
	callCount atomic.Int64
	violated  atomic.Bool
}

// checkCaller exits the calling goroutine unless it is a task.
func (g *goroutineGuard) checkCaller() {
	if g.callCount.Add(1) > maxGuardedCalls && !g.violated.Load() {
		return
	}
	var stack [256]uintptr
	depth := runtime.Callers(0, stack[:])
	isTask := slices.ContainsFunc(stack[max(depth-6, 0):depth], func(pc uintptr) bool {
		return strings.HasSuffix(runtime.FuncForPC(pc).Name(), "sim.(*task).loop")
	})
	if !isTask && depth < len(stack) {
		g.violated.Store(true)
		runtime.Goexit()
	}
	runtime.Gosched() // lets a non-task goroutine run and be detected
}

// finish returns an error if the run violated the rule. After finish, every call is checked.
func (g *goroutineGuard) finish() error {
	if g.violated.Swap(true) {
		return errors.New("the strategy calls its Env from a goroutine of its own: start concurrent work with Env.Go")
	}
	return nil
}
