package adapter

import (
	"context"
	"time"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

// A Broker is the adapter of a message broker.
type Broker interface {
	Server
	// IsShareable reports whether sessions with this config can use one server at the same time.
	IsShareable(config Config) bool
	Connect(ctx context.Context, server *launcher.Server, config Config) (BrokerSession, error)
}

// A BrokerSession reaches the broker directly, bypassing every proxy and fault.
type BrokerSession interface {
	Session
	// CreateTopics returns once the topics accept records. The map has each one's partition count.
	CreateTopics(ctx context.Context, partitionCounts map[string]int) error
	// Publish stores records at most once each, and in order within a partition. It retries through an outage if the
	// broker discards duplicates. After an error, any of the records may have been stored.
	Publish(ctx context.Context, records ...Record) error
	// NewReader returns a reader of one or more created topics, from their start. It is closed with the session.
	NewReader(ctx context.Context, topics []string) (Reader, error)
}

// PartitionByKey is the Partition of a record to publish that goes where a real producer would put its key, or to
// partition 0 if it has none.
const PartitionByKey = -1

// A Record is what a committed-only consumer gets, or a message that the broker has parked.
type Record struct {
	Topic      string
	Key, Value []byte
	Headers    map[string]string
	Parked     bool
	Partition  int // the index of its partition or queue
	// PartitionCounts lists each partition count that the topic has had. It must not be modified.
	PartitionCounts []int
}

// A Reader follows topics, including partitions that are added later.
type Reader interface {
	// Read waits briefly for new records and passes them to deliver, in order within each partition. Calls do not overlap.
	Read(ctx context.Context, deliver func([]Record)) error
	// Sync returns once Read has delivered every record that was visible at the call. It reports whether the broker has
	// an open transaction, or a message that awaits a check-back.
	Sync(ctx context.Context) (hasPending bool, err error)
	// Wake says that a record is about to arrive, so that a reader that polls does so at once.
	Wake()
}

// A ClientExpirer is a [BrokerSession] whose broker keeps a dead client's state until a timeout.
type ClientExpirer interface {
	// ExpireClient does at once what those timeouts would do, except for state that a running client shares. It describes
	// each action in the past tense, such as "aborted the open Kafka transaction".
	ExpireClient(ctx context.Context, dead *proxy.Proxy, running []*proxy.Proxy) (actions []string, err error)
}

// WaitForResponses waits up to a second for the requests that a dead client has in flight.
func WaitForResponses(ctx context.Context, dead *proxy.Proxy) {
	_, _ = poll.UntilTimeout(ctx, 10*time.Millisecond, time.Second, func() (bool, error) { return !dead.IsBusy(), nil }) // only ctx can fail it
}

// A GroupEstablisher is a [BrokerSession] whose new consumer groups behave differently from long-running ones.
type GroupEstablisher interface {
	// EstablishGroups follows the warm-up. It waits up to timeout for each group's first offset commit.
	EstablishGroups(ctx context.Context, timeout time.Duration) error
}

// A TimerReader is a [BrokerSession] whose broker has timers that a service's recovery may wait for.
type TimerReader interface {
	ReadTimers(ctx context.Context) (PendingTimers, error)
}

// PendingTimers are the running timers of a broker.
type PendingTimers struct {
	Transactions []OpenTransaction
	// RedeliveryDelays has the time until each scheduled redelivery of an input, which is negative if it has happened.
	RedeliveryDelays []time.Duration
}

// An OpenTransaction is aborted by the broker once Age reaches Timeout.
type OpenTransaction struct{ Age, Timeout time.Duration }

// A PendingResolver is a [BrokerSession] that never gives up on a service's pending message by itself, since a restart
// would otherwise use up its check-backs.
type PendingResolver interface {
	// ResolvePending parks every message that awaits a check-back, as its last check-back would have. The next Sync
	// reports any that remains. An error leaves the session unusable.
	ResolvePending(ctx context.Context) error
}
