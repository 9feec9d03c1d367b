package proxy

import (
	"iter"
	"maps"
	"slices"
	"sync"
)

// A Queue passes requests, oldest first, to the goroutine that reads their responses. It is unbounded, since a client
// may pipeline any number of requests before it reads.
type Queue[T any] struct {
	mu    sync.Mutex
	items []*T
}

// Push appends item.
func (q *Queue[T]) Push(item *T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items = append(q.items, item)
}

// Peek returns the oldest item, or nil.
func (q *Queue[T]) Peek() *T {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.items) == 0 {
		return nil
	}
	return q.items[0]
}

// Pop removes the oldest item, which must exist.
func (q *Queue[T]) Pop() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.items[0] = nil
	q.items = q.items[1:]
}

const maxEntryCount = 1 << 16

// A BoundedMap is a concurrent map for keys that a client chooses. When it is full, a new key evicts an arbitrary one.
// The zero value is empty.
type BoundedMap[K comparable, V any] struct {
	mu      sync.Mutex
	entries map[K]V
}

// Load returns the value of key.
func (m *BoundedMap[K, V]) Load(key K) (value V, found bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	value, found = m.entries[key]
	return value, found
}

// Get returns the value of key, or the zero value.
func (m *BoundedMap[K, V]) Get(key K) V {
	value, _ := m.Load(key)
	return value
}

// Store sets the value of key.
func (m *BoundedMap[K, V]) Store(key K, value V) { m.Update(key, func(V) V { return value }) }

// Update atomically replaces the value of key, which is the zero value if key is absent.
func (m *BoundedMap[K, V]) Update(key K, update func(V) V) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	value, found := m.entries[key]
	if !found && len(m.entries) >= maxEntryCount {
		for evicted := range m.entries {
			delete(m.entries, evicted)
			break
		}
	}
	m.entries[key] = update(value)
}

// Delete removes key and returns its value, or the zero value.
func (m *BoundedMap[K, V]) Delete(key K) V {
	m.mu.Lock()
	defer m.mu.Unlock()
	value := m.entries[key]
	delete(m.entries, key)
	return value
}

// Keys returns a snapshot of the keys.
func (m *BoundedMap[K, V]) Keys() iter.Seq[K] {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Values(slices.Collect(maps.Keys(m.entries)))
}

// A BoundedSet is a [BoundedMap] in which every value is true.
type BoundedSet[K comparable] struct{ BoundedMap[K, bool] }

// Add inserts key.
func (s *BoundedSet[K]) Add(key K) { s.Store(key, true) }
