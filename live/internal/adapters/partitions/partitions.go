// Package partitions has the state that a reader needs to follow topics whose partitions may change.
package partitions

import (
	"context"
	"slices"
	"time"

	"github.com/commitgap/commitgap/live/internal/poll"
)

const (
	// MetadataMaxAge is the interval at which a reader looks for new partitions and recreated topics.
	MetadataMaxAge = 200 * time.Millisecond
	// syncAttemptTimeout bounds a wait for end offsets, which never ends if the subject deletes the partitions meanwhile.
	syncAttemptTimeout = 3 * time.Second
)

// RetrySync repeats sync, which must list the partitions anew, each time that it exceeds syncAttemptTimeout.
func RetrySync(ctx context.Context, sync func(context.Context) (bool, error)) (hasPending bool, err error) {
	err = poll.Until(ctx, 0, func() (_ bool, err error) {
		attemptCtx, cancel := context.WithTimeout(ctx, syncAttemptTimeout)
		defer cancel()
		hasPending, err = sync(attemptCtx)
		if err != nil && attemptCtx.Err() != nil && ctx.Err() == nil {
			return false, nil
		}
		return true, err
	})
	return hasPending, err
}

// A CountHistory holds, by topic, each partition count that the topic has had, the current one last.
type CountHistory map[string][]int

// NewCountHistory returns the history of topics, which were created with initialCounts.
func NewCountHistory(topics []string, initialCounts map[string]int) CountHistory {
	history := CountHistory{}
	for _, topic := range topics {
		history.Add(topic, initialCounts[topic])
	}
	return history
}

// Add ignores the count 0 of a deleted topic. It does not modify the slices that earlier records hold.
func (h CountHistory) Add(topic string, count int) {
	if count > 0 {
		others := slices.DeleteFunc(slices.Clone(h[topic]), func(old int) bool { return old == count })
		h[topic] = append(others, count)
	}
}

// HasSeveralPartitions reports whether a key could move between partitions. A reader then refreshes its metadata
// between reading records and delivering them, so that their PartitionCounts include each count that a producer saw.
func (h CountHistory) HasSeveralPartitions() bool {
	for _, counts := range h {
		if slices.Max(counts) > 1 {
			return true
		}
	}
	return false
}
