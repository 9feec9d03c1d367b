package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/poll"
)

// A collector reads and credits records between runs, when there is no observer.
type collector struct {
	*serviceDeployment
	stop func()

	mu      sync.Mutex
	records []adapter.Record

	unmatched     []*decodedRecord
	filteredCount int // records that every message's `only` filter excluded
}

func (d *serviceDeployment) startCollector(ctx context.Context) *collector {
	var readLoop sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	c := &collector{serviceDeployment: d, records: d.unreadRecords}
	c.stop = func() {
		cancel()
		readLoop.Wait()
		d.unreadRecords = c.records
	}
	readLoop.Go(func() {
		for ctx.Err() == nil {
			_ = retryUntilSuccess(ctx, func() error { return d.reader.Read(ctx, c.addRecords) }) // it fails only when ctx ends
		}
	})
	return c
}

func (c *collector) addRecords(records []adapter.Record) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.records = append(c.records, records...)
}

// creditRecords reads the rows of some operations, and then credits the new records and those that matched nothing
// before. It returns the records that now match.
func (c *collector) creditRecords(ctx context.Context, operations ...*operation) (matched []*decodedRecord, err error) {
	c.mu.Lock()
	records := c.records
	c.records = nil
	c.mu.Unlock()
	if err := c.refreshRows(ctx, operations); err != nil {
		return nil, err
	}
	for _, raw := range records {
		record, err := c.decodeRecord(ctx, raw)
		switch {
		case err != nil:
			return nil, err
		case len(record.views) == 0:
			c.filteredCount++
		case !raw.Parked:
			c.unmatched = append(c.unmatched, record)
		}
	}
	for _, record := range c.unmatched {
		if _, err := c.creditRecord(record); err != nil {
			return nil, err
		}
		if len(record.credited) > 0 {
			matched = append(matched, record)
		}
	}
	c.unmatched = slices.DeleteFunc(c.unmatched, func(r *decodedRecord) bool { return len(r.credited) > 0 })
	return matched, nil
}

// drain is creditRecords once the service is idle and the reader has caught up.
func (c *collector) drain(ctx context.Context, operations ...*operation) ([]*decodedRecord, error) {
	if err := c.awaitIdle(ctx); err != nil {
		return nil, err
	}
	if _, err := c.reader.Sync(ctx); err != nil {
		return nil, err
	}
	return c.creditRecords(ctx, operations...)
}

// takeUnmatched returns the records that match no operation, and forgets them.
func (c *collector) takeUnmatched() []*decodedRecord {
	records := c.unmatched
	c.unmatched = nil
	return records
}

// waitUntil polls a condition until it holds or the timeout has passed on the deployment's clock.
func (d *serviceDeployment) waitUntil(ctx context.Context, timeout time.Duration, condition func() (bool, error)) error {
	clock := d.Clock()
	deadline := clock.Now() + timeout
	return poll.Until(ctx, retryInterval/2, func() (bool, error) {
		isTrue, err := condition()
		return isTrue || clock.Now() >= deadline, err
	})
}

func retryUntilSuccess(ctx context.Context, attempt func() error) error {
	return backoff.Retry(attempt, backoff.WithContext(backoff.NewConstantBackOff(retryInterval), ctx))
}
