//go:build bench && unix

package bench

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// The baseline tests the outbox job with the standard library alone: a goroutine for each node, a fake clock, and a
// sleep for each network hop. Its servers are shared in-memory fakes, which biases the comparison in its favor.
type baseline struct {
	mu                    sync.Mutex
	random                *rand.Rand
	orders, outbox, topic []int
	roundTrips            int
}

const (
	baselineOperations = 10
	baselineClients    = 2
	downtime           = 500 * time.Millisecond
)

func (b *baseline) drawDuration(limit time.Duration) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return time.Duration(b.random.Int64N(int64(limit)))
}

// roundTrip simulates one request, and reports whether the calling process is still alive.
func (b *baseline) roundTrip(processCtx context.Context, serve func()) bool {
	if processCtx.Err() != nil {
		return false
	}
	time.Sleep(time.Millisecond + b.drawDuration(4*time.Millisecond))
	b.mu.Lock()
	b.roundTrips++
	serve()
	b.mu.Unlock()
	time.Sleep(time.Millisecond + b.drawDuration(4*time.Millisecond))
	return processCtx.Err() == nil
}

func (b *baseline) placeOrder(processCtx context.Context, order int) bool {
	// The request, BEGIN and two inserts have no effect until the commit.
	for range 4 {
		if !b.roundTrip(processCtx, func() {}) {
			return false
		}
	}
	return b.roundTrip(processCtx, func() { b.orders, b.outbox = append(b.orders, order), append(b.outbox, order) })
}

// runRelay returns when processCtx is canceled, or when the outbox is empty after clientsCtx is canceled.
func (b *baseline) runRelay(processCtx, clientsCtx context.Context, deleteFirst bool) {
	for {
		var rows []int
		last := clientsCtx.Err() != nil
		if !b.roundTrip(processCtx, func() { rows = slices.Clone(b.outbox) }) || len(rows) == 0 && last {
			return
		}
		if len(rows) == 0 {
			time.Sleep(100 * time.Millisecond)
		}
		for _, row := range rows {
			first := func() { b.topic = append(b.topic, row) }
			second := func() { b.outbox = slices.DeleteFunc(b.outbox, func(r int) bool { return r == row }) }
			if deleteFirst {
				first, second = second, first
			}
			if !b.roundTrip(processCtx, first) || !b.roundTrip(processCtx, second) {
				return
			}
		}
	}
}

// run kills the app or the relay in the first 250 ms, restarts it, and reports whether a message was lost.
func (b *baseline) run(deleteFirst bool) (lost bool) {
	background, killAt := context.Background(), b.drawDuration(250*time.Millisecond)
	restartTime := time.Now().Add(killAt + downtime)
	killedCtx, cancel := context.WithTimeout(background, killAt)
	defer cancel()
	app, relay := background, killedCtx
	if b.drawDuration(2) == 0 {
		app, relay = killedCtx, background
	}

	clientsCtx, cancelClients := context.WithCancel(background)
	var clients, relays sync.WaitGroup
	relays.Go(func() {
		b.runRelay(relay, clientsCtx, deleteFirst)
		if relay.Err() != nil {
			time.Sleep(time.Until(restartTime))
			b.runRelay(background, clientsCtx, deleteFirst)
		}
	})
	for client := range baselineClients {
		clients.Go(func() {
			processCtx := app
			for order := client; order < baselineOperations; order += baselineClients {
				if !b.placeOrder(processCtx, order) {
					time.Sleep(time.Until(restartTime))
					processCtx = background
				}
			}
		})
	}
	clients.Wait()
	time.Sleep(time.Until(restartTime))
	cancelClients()
	relays.Wait()
	return slices.ContainsFunc(b.orders, func(order int) bool { return !slices.Contains(b.topic, order) })
}

func runBaseline(t *testing.T, runs int, deleteFirst bool) (runCount, roundTrips int) {
	losses := 0
	for seed := range runs {
		synctest.Test(t, func(*testing.T) {
			b := baseline{random: rand.New(rand.NewPCG(uint64(seed), 0))}
			if b.run(deleteFirst) {
				losses++
			}
			roundTrips += b.roundTrips
		})
	}
	if (losses > 0) != deleteFirst {
		t.Fatalf("the baseline lost a message in %d runs; deleting first: %t", losses, deleteFirst)
	}
	return runs, roundTrips
}

func TestBaselineFindsLoss(t *testing.T) { runBaseline(t, 200, true) }
