package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

const (
	reconnectInterval = 50 * time.Millisecond // after a connection error
	retryInterval     = 10 * time.Millisecond // after a retriable error code
)

// maxVersions are the last that identify a topic by name instead of by id, so that a request needs no metadata.
var maxVersions = func() *kversion.Versions {
	versions := kversion.Stable()
	for key, version := range map[kmsg.Key]int16{
		kmsg.Produce: 12, kmsg.Fetch: 12, kmsg.OffsetCommit: 9, kmsg.OffsetFetch: 7, kmsg.TxnOffsetCommit: 5,
		kmsg.DeleteTopics: 5, kmsg.InitProducerID: 5,
	} {
		versions.SetMaxKeyVersion(key.Int16(), version)
	}
	return versions
}()

// A Client connects to one broker, which leads every partition and coordinates every group and transaction. Its calls
// retry connection errors and retriable error codes until their context ends. It is safe for concurrent use.
//
// It does not use kgo's producer or consumer, which batch records by their own timing and cannot add the offset of a
// manually assigned partition to a transaction. A scenario counts steps, so each exported method is one request.
type Client struct {
	broker *kgo.Broker
	admin  *kadm.Client
}

// A Partition is one partition of a topic.
type Partition struct {
	Topic string
	Index int32
}

// NewClient returns a client that connects at its first request.
func NewClient(address string) (*Client, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(address), kgo.MaxVersions(maxVersions), kgo.DisableClientMetrics(),
		kgo.RequestTimeoutOverhead(15*time.Minute), kgo.ConnIdleTimeout(15*time.Minute),
		kgo.MetadataMinAge(retryInterval), kgo.RetryBackoffFn(func(int) time.Duration { return retryInterval }))
	if err != nil {
		return nil, fmt.Errorf("creating a Kafka client for %s: %w", address, err)
	}
	return &Client{broker: client.SeedBrokers()[0], admin: kadm.NewClient(client)}, nil
}

// Close closes the client's connections, and fails its calls.
func (c *Client) Close() { c.admin.Close() }

// call sends request with [retry]. getErrorCode returns the first error code in a response.
func call[R kmsg.Response](ctx context.Context, c *Client, request kmsg.Request, getErrorCode func(R) int16) (response R, err error) {
	err = retry(ctx, kmsg.Key(request.Key()), func() error {
		untyped, err := c.broker.Request(ctx, request)
		if err != nil {
			return err
		}
		response = untyped.(R)
		return kerr.ErrorForCode(getErrorCode(response))
	})
	return response, err
}

// retry repeats send, which sends a request of type key, until it succeeds, fails permanently, or ctx ends.
func retry(ctx context.Context, key kmsg.Key, send func() error) error {
	policy := &backoff.ConstantBackOff{}
	var lastErr error
	err := backoff.Retry(func() error {
		lastErr = send()
		policy.Interval = reconnectInterval
		isPermanent := errors.Is(lastErr, kgo.ErrClientClosed)
		if code, ok := errors.AsType[*kerr.Error](lastErr); ok {
			policy.Interval = retryInterval
			isPermanent = !code.Retriable && !errors.Is(code, kerr.ConcurrentTransactions)
		}
		if isPermanent {
			return backoff.Permanent(lastErr)
		}
		return lastErr
	}, backoff.WithContext(policy, ctx))
	switch {
	case err == nil:
		return nil
	case errors.Is(lastErr, err):
		return fmt.Errorf("kafka %s: %w", key.Name(), lastErr)
	default: // err is ctx's
		return fmt.Errorf("%w: kafka %s: %w", err, key.Name(), lastErr)
	}
}

// findErrorCode returns the first error code among the parts of a response, or 0.
func findErrorCode[T any](parts []T, getErrorCode func(T) int16) int16 {
	for _, part := range parts {
		if code := getErrorCode(part); code != 0 {
			return code
		}
	}
	return 0
}
