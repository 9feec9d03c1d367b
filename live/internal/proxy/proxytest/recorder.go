// Package proxytest has the harness and the contract tests that every [proxy.Protocol] is tested with.
package proxytest

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live/internal/proxy"
)

// Timeout bounds every wait for something that must happen.
const Timeout = 60 * time.Second

// LargeValue is just over 16 MiB.
var LargeValue = bytes.Repeat([]byte("0123456789abcdef"), 1<<20+1)

// A Recorder is an interceptor that records each step as "PHASE STEP WIRE". The zero value forwards every step.
type Recorder struct {
	mu            sync.Mutex
	steps         []string
	shouldForward func(step string, occurrence int) bool
}

// Intercept is a [proxy.Interceptor].
func (r *Recorder) Intercept(step proxy.Step) bool {
	line := fmt.Sprintf("%s %s %s", step.Phase, step.Step, step.Wire)
	r.mu.Lock()
	r.steps = append(r.steps, line)
	r.mu.Unlock()
	return r.shouldForward == nil || r.shouldForward(line, r.Count(line))
}

// Steps returns the recorded steps.
func (r *Recorder) Steps() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.steps)
}

// Count returns how often step was recorded.
func (r *Recorder) Count(step string) int {
	return len(slices.DeleteFunc(r.Steps(), func(s string) bool { return s != step }))
}

// ExpectSteps checks the recorded steps.
func (r *Recorder) ExpectSteps(t testing.TB, expected ...string) {
	t.Helper()
	if actual := r.Steps(); !slices.Equal(actual, expected) {
		t.Errorf("steps:\n  actual %q\nexpected %q", actual, expected)
	}
}

// CloseAt returns a recorder that closes the connection at an occurrence of step, counted from 1.
func CloseAt(step string, occurrence int) *Recorder {
	return &Recorder{shouldForward: func(s string, n int) bool { return s != step || n != occurrence }}
}

// HoldAt returns a recorder that closes reached at the first occurrence of step, and holds it until forward receives.
func HoldAt(step string) (_ *Recorder, reached <-chan struct{}, forward chan<- bool) {
	arrived, decision := make(chan struct{}), make(chan bool, 1)
	return &Recorder{shouldForward: func(s string, occurrence int) bool {
		if s != step || occurrence != 1 {
			return true
		}
		close(arrived)
		return <-decision
	}}, arrived, decision
}

// ExpandPhases returns the Before and the After of step.
func ExpandPhases(step string) []string { return []string{"before " + step, "after " + step} }

// The steps of the table t that the SQL tests share.
var (
	WriteSteps      = ExpandPhases("db.write INSERT t")
	CommitSteps     = ExpandPhases("db.commit COMMIT")
	AutocommitSteps = ExpandPhases("db.commit INSERT t")
)

// Must returns value, or panics with err.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// WaitUntil polls condition, and fails after Timeout.
func WaitUntil(t testing.TB, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v waiting until %s", Timeout, description)
		}
	}
}
