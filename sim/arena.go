package sim

// An arena allocates values that live until the run ends, so that a small run makes no heap allocation. A long run
// allocates new chunks and leaves the old ones to the garbage collector. Values are not zeroed, so callers can reuse
// the capacity of their slices.
type arena[T any] struct {
	chunk []T
	used  int
}

const maxChunkSize = 512

func (a *arena[T]) allocate() *T { return &a.allocateSlice(1)[0] }

func (a *arena[T]) allocateSlice(n int) []T {
	if a.used+n > len(a.chunk) {
		a.chunk, a.used = make([]T, max(n, min(2*len(a.chunk)+8, maxChunkSize))), 0
	}
	a.used += n
	return a.chunk[a.used-n : a.used : a.used]
}

func (a *arena[T]) clone(values []T) []T {
	if len(values) == 0 {
		return nil
	}
	copied := a.allocateSlice(len(values))
	copy(copied, values)
	return copied
}

func (a *arena[T]) reset() { a.used = 0 }
