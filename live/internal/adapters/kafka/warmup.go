package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sync/errgroup"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/poll"
)

// warmUpName names the topic, the group and the transactional id of a warm-up.
const warmUpName = "commitgap-warm-up"

// WarmUp implements [adapter.Warmer]. It sends each type of request that a run does.
func (Adapter) WarmUp(ctx context.Context, server *launcher.Server) error {
	c, err := NewClient(server.Address)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.requireTransactionsV2(ctx); err != nil {
		return err
	}
	var setup errgroup.Group
	setup.Go(func() error { return c.createTopics(ctx, map[string]int{warmUpName: 1}) })
	setup.Go(func() error { return c.waitForCoordinators(ctx) })
	if err := setup.Wait(); err != nil {
		return err
	}
	producer, err := c.NewProducer(ctx, warmUpName, time.Minute)
	if err != nil {
		return err
	}
	partition := Partition{Topic: warmUpName}
	if err := errors.Join(producer.Produce(ctx, partition, []*kgo.Record{{}}),
		producer.AddOffsets(ctx, warmUpName, warmUpName, map[int32]int64{0: 0}), producer.EndTransaction(ctx, true)); err != nil {
		return err
	}
	if err := poll.Until(ctx, 0, func() (bool, error) {
		records, _, err := c.Fetch(ctx, Offsets{partition: 0})
		return len(records) > 0, err
	}); err != nil {
		return err
	}
	return errors.Join(c.deleteGroups(ctx, warmUpName), c.deleteTopics(ctx, warmUpName))
}

// waitForCoordinators returns once the broker serves transactions and groups. It loads each coordinator on first use.
func (c *Client) waitForCoordinators(ctx context.Context) error {
	if err := retry(ctx, kmsg.FindCoordinator, func() error {
		var lookups errgroup.Group
		lookups.Go(func() error { return c.admin.FindGroupCoordinators(ctx, warmUpName).Error() })
		lookups.Go(func() error { return c.admin.FindTxnCoordinators(ctx, warmUpName).Error() })
		return lookups.Wait()
	}); err != nil {
		return err
	}
	if _, err := c.FetchGroupOffset(ctx, warmUpName, Partition{Topic: warmUpName}); err != nil {
		return err
	}
	_, err := c.NewProducer(ctx, warmUpName, time.Minute)
	return err
}

func (c *Client) requireTransactionsV2(ctx context.Context) error {
	request := kmsg.NewPtrApiVersionsRequest()
	request.ClientSoftwareName, request.ClientSoftwareVersion = "commitgap", "1"
	response, err := call(ctx, c, request, func(r *kmsg.ApiVersionsResponse) int16 { return r.ErrorCode })
	if err != nil {
		return err
	}
	for _, feature := range response.FinalizedFeatures {
		if feature.Name == "transaction.version" && feature.MaxVersionLevel >= 2 {
			return nil
		}
	}
	return errors.New("this Kafka lacks transaction.version 2: use Kafka 4.0 or later")
}
