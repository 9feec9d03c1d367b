package pool_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/poll"
)

var serviceConfig = adapter.Config{IsService: true, WillCrash: true}

func TestServiceBrokersStartConcurrentlyWithoutALimit(t *testing.T) {
	f := newFixture(t)
	f.MaxExclusiveBrokers = 1
	f.requireLease(serviceConfig)
	f.broker.onWarmUp = func(ctx context.Context) error {
		return poll.Until(ctx, time.Millisecond, func() (bool, error) { return f.broker.startCount.Load() == 3, nil })
	}
	var group sync.WaitGroup
	for range 2 {
		group.Go(func() {
			if _, err := f.tryLease(t.Context(), serviceConfig); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
}

func TestWaitingLeasesAreServedInOrder(t *testing.T) {
	const count = 5
	f := newFixture(t)
	f.MaxExclusiveBrokers = 1
	first := f.requireLease(exclusive)
	order := make(chan int, count)
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() {
			if lease, err := f.tryLease(t.Context(), exclusive); err == nil {
				order <- i
				lease.Release(t.Context())
			}
		})
		waitUntil(t, "the call is waiting", func() bool { return f.CountWaiters() == i+1 })
	}
	first.Release(t.Context())
	group.Wait()
	close(order)
	for expected := range count {
		if i, ok := <-order; !ok || i != expected {
			t.Fatalf("call %d was served at index %d, or none was", i, expected)
		}
	}
}
