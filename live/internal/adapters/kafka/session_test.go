//go:build servers

package kafka

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adaptertest"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/models"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// connectService returns a service's session, and the proxy of its one process.
func connectService(t *testing.T, server *launcher.Server) (*session, *proxy.Proxy) {
	config := adapter.Config{IsService: true, Timers: models.Timers{}.Resolved(models.Kafka)}
	s := must(Adapter{}.Connect(t.Context(), server, config)).(*session)
	t.Cleanup(func() { s.Close() })
	brokerProxy := must(proxy.Start(proxy.Config{Upstream: server.Address, Protocol: s.NewProtocol()}))
	t.Cleanup(func() { brokerProxy.Close() })
	return s, brokerProxy
}

func TestSession(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	server := adaptertest.StartBroker(t, Adapter{})
	s, brokerProxy := connectService(t, server)
	client := must(NewClient(brokerProxy.Addr()))
	defer client.Close()
	admin := kadm.NewClient(must(kgo.NewClient(kgo.SeedBrokers(brokerProxy.Addr()))))
	defer admin.Close()
	topics := map[string]int{"requests": 5, "empty": 1}
	must(0, s.CreateTopics(ctx, topics))

	t.Run("a key selects the partition that a producer would", func(t *testing.T) {
		producer := must(kgo.NewClient(kgo.SeedBrokers(server.Address)))
		defer producer.Close()
		expected := map[string]int32{"": 0}
		for i := range 8 {
			key := "key" + strconv.Itoa(i)
			expected[key] = must(producer.ProduceSync(ctx, &kgo.Record{Topic: "requests", Key: []byte(key)}).First()).Partition
		}
		start := must(listOffsets(ctx, admin.ListEndOffsets, "requests"))
		for key := range expected {
			must(0, s.Publish(ctx, adapter.Record{Topic: "requests", Key: []byte(key), Partition: adapter.PartitionByKey}))
		}
		records, _, err := client.Fetch(ctx, start)
		if err != nil || len(records) != len(expected) {
			t.Fatalf("fetched %d of %d records: %v", len(records), len(expected), err)
		}
		for _, r := range records {
			if r.Partition != expected[string(r.Key)] {
				t.Errorf("key %q is in partition %d, expected %d", r.Key, r.Partition, expected[string(r.Key)])
			}
		}
	})

	t.Run("a dead process leaves its share and streams groups", func(t *testing.T) {
		member := must(kgo.NewClient(kgo.SeedBrokers(brokerProxy.Addr())))
		defer member.Close()
		share := kmsg.NewPtrShareGroupHeartbeatRequest()
		share.GroupID, share.MemberID, share.SubscribedTopicNames = "share", "member", []string{"requests"}
		must(0, kerr.ErrorForCode(must(share.RequestWith(ctx, member.SeedBrokers()[0])).ErrorCode))
		streams := kmsg.NewPtrStreamsGroupHeartbeatRequest()
		streams.Group, streams.MemberID, streams.RebalanceTimeoutMillis, streams.ProcessID = "streams", "member", 60_000, new("process")
		streams.ActiveTasks, streams.StandbyTasks, streams.WarmupTasks = []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
		streams.Topology = new(kmsg.StreamsGroupHeartbeatRequestTopology)
		streams.Topology.Subtopologies = []kmsg.StreamsGroupHeartbeatRequestTopologySubtopology{{SubtopologyID: "0", SourceTopics: []string{"requests"}}}
		must(0, kerr.ErrorForCode(must(streams.RequestWith(ctx, member.SeedBrokers()[0])).ErrorCode))
		must(s.ExpireClient(ctx, brokerProxy, nil))
		groups := must(admin.ListGroups(ctx))
		for _, name := range []string{"share", "streams"} {
			if state := groups[name].State; state != "Empty" {
				t.Errorf("group %s has state %q, expected Empty", name, state)
			}
		}
	})

	t.Run("only an established group starts at offset 0", func(t *testing.T) {
		fetchOffset := func(group, topic string) int64 { return fetchOffsetThroughProxy(ctx, brokerProxy.Addr(), group, topic) }
		initial := map[string]string{"committing": "requests", "never-committing": "requests", "idle": "empty"}
		for group, topic := range initial {
			if offset := fetchOffset(group, topic); offset != 0 {
				t.Errorf("before the warm-up, group %s has offset %d", group, offset)
			}
		}
		must(0, client.CommitOffset(ctx, "committing", Partition{Topic: "requests", Index: 1}, 1))
		must(0, s.EstablishGroups(ctx, 0))
		for group, expected := range map[string]int64{"committing": 0, "idle": 0, "never-committing": -1, "new": -1} {
			if offset := fetchOffset(group, "requests"); offset != expected {
				t.Errorf("group %s has offset %d, expected %d", group, offset, expected)
			}
		}
	})

	t.Run("an open transaction has its own timeout", func(t *testing.T) {
		producer := must(client.NewProducer(ctx, "open", 10*time.Minute))
		must(0, producer.Produce(ctx, Partition{Topic: "empty"}, []*kgo.Record{{}}))
		open := must(s.ReadTimers(ctx)).Transactions
		if len(open) != 1 || open[0].Timeout != 10*time.Minute || open[0].Age < 0 || open[0].Age > 2*time.Minute {
			t.Errorf("open transactions = %+v, expected a recent one with a timeout of 10m", open)
		}
		if hasPending := must(must(s.NewReader(ctx, []string{"empty"})).Sync(ctx)); !hasPending {
			t.Error("Sync does not report the open transaction")
		}
	})

	t.Run("a dead process's transaction is aborted unless a running one shares its id", func(t *testing.T) {
		if actions := must(s.ExpireClient(ctx, brokerProxy, []*proxy.Proxy{brokerProxy})); len(actions) > 0 {
			t.Errorf("actions with a shared id = %q, expected none", actions)
		}
		actions := must(s.ExpireClient(ctx, brokerProxy, nil))
		if open := must(s.ReadTimers(ctx)).Transactions; len(actions) != 1 || len(open) > 0 {
			t.Errorf("actions = %q and open transactions = %+v, expected one abort", actions, open)
		}
	})

	t.Run("a strategy's reset removes only its own topics and groups", func(t *testing.T) {
		strategy := must(Adapter{}.Connect(ctx, server, adapter.Config{Namespace: "run1"}))
		defer strategy.Close()
		must(0, strategy.CreateTopics(ctx, map[string]int{"run1-events": 1}))
		must(0, client.CommitOffset(ctx, "run1-group", Partition{Topic: "requests"}, 1))
		must(0, strategy.Reset(ctx))
		must(0, poll.Until(ctx, retryInterval, func() (bool, error) { return !must(s.client.listTopics(ctx)).Has("run1-events"), nil }))
		topics, groups := must(s.client.listTopics(ctx)).Names(), must(admin.ListGroups(ctx)).Groups()
		if len(topics) != 2 || slices.Contains(groups, "run1-group") || !slices.Contains(groups, "committing") {
			t.Errorf("topics %q and groups %q remain, expected just the service's", topics, groups)
		}
	})

	t.Run("a service's reset removes topics, groups and transactions", func(t *testing.T) {
		producer := must(client.NewProducer(ctx, "open", 10*time.Minute))
		must(0, producer.Produce(ctx, Partition{Topic: "empty"}, []*kgo.Record{{}}))
		must(admin.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms", Value: new("1")}}, "requests"))
		must(0, s.Reset(ctx))
		topics, groups := must(s.client.listTopics(ctx)), must(admin.ListGroups(ctx))
		if open := must(s.client.listTransactions(ctx, stateOngoing)); len(topics)+len(groups)+len(open) > 0 {
			t.Errorf("topics %v, groups %v and transactions %v remain", topics, groups, open)
		}
	})

	t.Run("a reconfigured broker is not reused", func(t *testing.T) {
		must(admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "message.max.bytes", Value: new("100")}}))
		if err := s.Reset(ctx); !errors.Is(err, errReconfigured) {
			t.Errorf("Reset returned %v, expected errReconfigured", err)
		}
	})
}

// fetchOffsetThroughProxy returns the offset of group in partition 0 of topic, which is -1 if it has none.
func fetchOffsetThroughProxy(ctx context.Context, address, group, topic string) int64 {
	client := must(kgo.NewClient(kgo.SeedBrokers(address)))
	defer client.Close()
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = group
	request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: []int32{0}}}
	return must(request.RequestWith(ctx, client)).Topics[0].Partitions[0].Offset
}
