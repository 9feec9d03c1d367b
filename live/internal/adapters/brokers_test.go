//go:build servers

package adapters_test

import (
	"context"
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitgap/commitgap/live/internal/adapters"
	"github.com/commitgap/commitgap/live/internal/adapters/rocketmq"
	"github.com/commitgap/commitgap/live/internal/adaptertest"
	"github.com/commitgap/commitgap/live/internal/launcher"
)

func TestBrokerConformance(t *testing.T) {
	addPartitions := map[string]adaptertest.AddPartitionsFunc{"kafka": addKafkaPartitions, "rocketmq": addRocketMQQueues}
	for _, broker := range adapters.Brokers() {
		t.Run(broker.Name(), func(t *testing.T) { adaptertest.RunBrokerSuite(t, broker, addPartitions[broker.Name()]) })
	}
}

func addKafkaPartitions(ctx context.Context, endpoint launcher.Endpoint, topic string, count int) error {
	admin, err := kadm.NewOptClient(kgo.SeedBrokers(endpoint.Address))
	if err != nil {
		return err
	}
	defer admin.Close()
	responses, err := admin.UpdatePartitions(ctx, count, topic)
	return errors.Join(err, responses.Error())
}

func addRocketMQQueues(ctx context.Context, endpoint launcher.Endpoint, topic string, count int) error {
	conn, err := rocketmq.Dial(ctx, endpoint.Address, nil)
	if err != nil {
		return err
	}
	defer conn.Close()
	return conn.CreateTopic(ctx, topic, count)
}
