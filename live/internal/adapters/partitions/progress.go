package partitions

import (
	"context"
	"maps"
	"sync"
)

// Progress holds the offset up to which a reader has delivered each partition. It is safe for concurrent use.
type Progress[Partition comparable] struct {
	mu      sync.Mutex
	offsets map[Partition]int64
	changed chan struct{} // closed and replaced by each Update
}

// NewProgress returns a Progress in which every offset is 0.
func NewProgress[Partition comparable]() *Progress[Partition] {
	return &Progress[Partition]{offsets: map[Partition]int64{}, changed: make(chan struct{})}
}

// GetOffset returns the offset of partition, and a channel that the next Update closes.
func (p *Progress[Partition]) GetOffset(partition Partition) (int64, <-chan struct{}) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.offsets[partition], p.changed
}

// Update sets the offsets of some partitions.
func (p *Progress[Partition]) Update(offsets map[Partition]int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.Copy(p.offsets, offsets)
	close(p.changed)
	p.changed = make(chan struct{})
}

// WaitFor returns once each partition in endOffsets has reached its end offset.
func (p *Progress[Partition]) WaitFor(ctx context.Context, endOffsets map[Partition]int64) error {
	for partition, end := range endOffsets {
		for offset, changed := p.GetOffset(partition); offset < end; offset, changed = p.GetOffset(partition) {
			select {
			case <-changed:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}
