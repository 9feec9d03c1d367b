package deployment

import (
	"context"
	"sync"
)

// A Queue is unbounded, because the driver must never block, not even on a paused process.
type Queue[T any] struct {
	mu       sync.Mutex
	items    []T
	nonEmpty chan struct{}
}

// NewQueue returns an empty queue.
func NewQueue[T any]() *Queue[T] { return &Queue[T]{nonEmpty: make(chan struct{}, 1)} }

// Put appends an item.
func (q *Queue[T]) Put(item T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = append(q.items, item)
	if len(q.items) == 1 {
		q.nonEmpty <- struct{}{}
	}
}

// TakeAll waits for items and removes them all. It returns none if ctx ends. Only one goroutine may call it.
func (q *Queue[T]) TakeAll(ctx context.Context) []T {
	select {
	case <-q.nonEmpty:
	case <-ctx.Done():
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items = nil
	return items
}
