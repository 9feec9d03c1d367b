package sim

import (
	"math/bits"
	"time"
)

// An event is an action scheduled at a virtual time. It holds no pointers, so the garbage collector skips the queue.
type event struct {
	at       time.Duration
	sequence uint32 // tie-breaker: events with equal times run in FIFO order
	kind     eventKind
	arg      uint64
}

type eventKind uint8

const (
	wakeTask eventKind = iota // arg: a waiter
	fireDriverTimer
	deliverRecord
	acceptInput // arg: operation<<8 | partition
	syncObserver
	finishRestart // arg: the server
	expireTransaction
	commitHalf  // arg: rocketMQ.commitGeneration<<32 | index of the half message
	sweepHalves // arg: the broker's generation
)

// isBefore returns 1 if e precedes other, and 0 otherwise. It is branch-free because the branch would be mispredicted
// half of the time.
func (e *event) isBefore(other *event) int {
	_, borrow := bits.Sub64(uint64(e.sequence), uint64(other.sequence), 0)
	_, borrow = bits.Sub64(uint64(e.at), uint64(other.at), borrow)
	return int(borrow)
}

// maxShortDelay separates the two heaps of an eventQueue. It affects only speed.
const maxShortDelay = 200 * time.Millisecond

// An eventQueue is a priority queue of events. Those with a long delay are mostly timeouts that never fire. They have a
// heap of their own, which keeps the heap of all other events a few elements small.
type eventQueue struct {
	short, long eventHeap
	sequence    uint32
}

func (q *eventQueue) reset() { q.short, q.long, q.sequence = q.short[:0], q.long[:0], 0 }

func (q *eventQueue) push(now, delay time.Duration, kind eventKind, arg uint64) {
	heap := &q.short
	if delay > maxShortDelay {
		heap = &q.long
	}
	q.sequence++
	heap.push(event{now + delay, q.sequence, kind, arg})
}

// selectHeap returns the heap that has the earliest event. It is empty only if the queue is.
func (q *eventQueue) selectHeap() *eventHeap {
	if len(q.short) == 0 || len(q.long) > 0 && q.long[0].isBefore(&q.short[0]) == 1 {
		return &q.long
	}
	return &q.short
}

// isIdleUntil reports whether no event is scheduled at or before at.
func (q *eventQueue) isIdleUntil(at time.Duration) bool {
	return (len(q.short) == 0 || q.short[0].at > at) && (len(q.long) == 0 || q.long[0].at > at)
}

// An eventHeap is a binary min-heap. It avoids container/heap because it is on the simulator's hot path.
type eventHeap []event

// push adds e, which must have the highest sequence.
func (heap *eventHeap) push(e event) {
	*heap = append(*heap, e)
	h := *heap
	i := len(h) - 1
	for ; i > 0 && e.at < h[(i-1)/2].at; i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
	}
	h[i] = e
}

func (heap *eventHeap) pop() {
	n := len(*heap) - 1
	last := (*heap)[n]
	*heap = (*heap)[:n]
	if n == 0 {
		return
	}
	h, i := *heap, 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n {
			child += h[child+1].isBefore(&h[child])
		}
		if h[child].isBefore(&last) == 0 {
			break
		}
		h[i], i = h[child], child
	}
	h[i] = last
}
