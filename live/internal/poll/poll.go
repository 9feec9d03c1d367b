// Package poll waits for state that a server does not announce.
package poll

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
)

var errConditionFalse = errors.New("the condition is false")

// Until calls condition every interval, until it returns true or an error, or ctx ends.
func Until(ctx context.Context, interval time.Duration, condition func() (bool, error)) error {
	return backoff.Retry(func() error {
		if isTrue, err := condition(); isTrue || err != nil {
			return backoff.Permanent(err)
		}
		return errConditionFalse
	}, backoff.WithContext(backoff.NewConstantBackOff(interval), ctx))
}

// UntilTimeout is [Until] that also ends after timeout, with no error. It returns the condition's last result.
func UntilTimeout(ctx context.Context, interval, timeout time.Duration, condition func() (bool, error)) (isTrue bool, err error) {
	deadline := time.Now().Add(timeout)
	err = Until(ctx, interval, func() (_ bool, err error) {
		isTrue, err = condition()
		return isTrue || time.Now().After(deadline), err
	})
	return isTrue, err
}

// Sleep returns after duration, or with an error once ctx ends.
func Sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// Notify signals a channel of capacity 1 without blocking.
func Notify(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}

const minInterval, maxInterval = 4 * time.Millisecond, 20 * time.Millisecond

// A Timer spaces the polls of one goroutine, between minInterval and maxInterval apart.
type Timer struct {
	wakeups  chan struct{}
	lastPoll time.Time
}

// NewTimer returns a timer with no wake-up pending.
func NewTimer() *Timer { return &Timer{wakeups: make(chan struct{}, 1)} }

// Wake shortens the current or the next Wait. Any goroutine may call it.
func (t *Timer) Wake() { Notify(t.wakeups) }

// Wait returns when the next poll is due.
func (t *Timer) Wait(ctx context.Context) error {
	defer func() { t.lastPoll = time.Now() }()
	select {
	case <-t.wakeups:
		return Sleep(ctx, minInterval-time.Since(t.lastPoll))
	case <-time.After(maxInterval):
	case <-ctx.Done():
	}
	return ctx.Err()
}
