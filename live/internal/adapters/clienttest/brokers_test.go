//go:build servers

package clienttest

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters/kafka"
	"github.com/commitgap/commitgap/live/internal/adapters/rocketmq"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/proxy/proxytest"
	"github.com/commitgap/commitgap/models"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestKafkaClients(t *testing.T) {
	const send, commit, abort, offsets = "broker.send Produce TOPIC", "broker.commit EndTxn commit", "broker.commit EndTxn abort", "broker.offsets OffsetCommit"
	transactions := []string{send, send, commit, send, abort, offsets}
	withOffsets := append(slices.Clone(transactions), "broker.offsets TxnOffsetCommit", commit)

	server := startServer(t, kafka.Adapter{})
	session := proxytest.Must(kafka.Adapter{}.Connect(t.Context(), server, adapter.Config{}))
	defer session.Close()
	admin := kadm.NewClient(proxytest.Must(kgo.NewClient(kgo.SeedBrokers(server.Address))))
	defer admin.Close()
	for label, c := range map[string]struct {
		client
		steps []string
	}{
		"franz-go":     {client{"go", "franz"}, transactions},
		"sarama":       {client{"go", "sarama"}, transactions},
		"kafka-go":     {client{"go", "kafka-go"}, []string{send, offsets}},
		"java-classic": {client{"java", "Kafka", "classic"}, withOffsets},
		"java":         {client{"java", "Kafka", "consumer"}, withOffsets},
		"librdkafka":   {client{"python", "kafka.py"}, transactions},
	} {
		t.Run(label, func(t *testing.T) {
			topic := getUniqueName(t)
			proxytest.Must(admin.CreateTopic(t.Context(), 1, 1, nil, topic))
			topicSend := "broker.send Produce " + topic
			r := proxytest.CloseAt("after "+topicSend, 1)
			p := startProxy(t, proxy.Config{Upstream: server.Address, Protocol: session.NewProtocol()}, r)
			state := p.Protocol().(interface {
				ListTransactionalIDs() []string
				ListMembers() []kafka.GroupMember
			})
			if output, err := c.newCommand(t, p.Addr(), topic).CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}

			// A request that the broker rejects with a retriable error has only a Before.
			var completed []string
			for i, site := range r.Steps() {
				if step, after := strings.CutPrefix(site, "after "); after && r.Steps()[i-1] == "before "+step {
					completed = append(completed, strings.Replace(step, topicSend, send, 1))
				}
			}
			if expected := append([]string{send}, c.steps...); !slices.Equal(completed, expected) { // the close makes it retry
				t.Errorf("steps:\n  actual %q\nexpected %q", r.Steps(), expected)
			}
			if slices.Contains(c.steps, commit) != slices.Equal(state.ListTransactionalIDs(), []string{topic}) {
				t.Errorf("transactional ids %q", state.ListTransactionalIDs())
			}
			if members := state.ListMembers(); len(members) == 0 || members[0].Group != topic {
				t.Errorf("members %v", members)
			}
		})
	}
}

func TestRocketMQClients(t *testing.T) {
	const end = "broker.commit END_TRANSACTION "
	server := startServer(t, rocketmq.Adapter{})
	session := proxytest.Must(rocketmq.Adapter{}.Connect(t.Context(), server, adapter.Config{Timers: models.StockTimers()}))
	defer session.Close()
	admin, discovery := proxytest.Must(rocketmq.Dial(t.Context(), server.Address, nil)), proxytest.Must(rocketmq.Dial(t.Context(), server.DiscoveryAddress, nil))
	defer admin.Close()
	defer discovery.Close()
	// The transaction check must leave the clients time to decide and to register, and never park their messages.
	proxytest.Must(0, admin.UpdateConfig(t.Context(), map[string]string{"transactionTimeOut": "2000", "transactionCheckInterval": "300", "transactionCheckMax": "1000"}))

	// startClient starts a client, which runs until the test ends, and returns a function that reads its topic's tags.
	startClient := func(t *testing.T, c client, r *proxytest.Recorder) (readTags func() []string) {
		topic := getUniqueName(t)
		proxytest.Must(0, admin.CreateTopic(t.Context(), topic, 1))
		proxytest.WaitUntil(t, "the topic has a route", func() bool { _, err := discovery.GetRoute(t.Context(), topic); return err == nil })
		broker := startProxy(t, proxy.Config{Upstream: server.Address, Protocol: session.NewProtocol()}, r)
		nameServer := startProxy(t, proxy.Config{Upstream: server.DiscoveryAddress, Protocol: broker.Protocol(), AdvertisedAddress: broker.Addr()}, r)
		command := c.newCommand(t, nameServer.Addr(), topic)
		var output bytes.Buffer
		command.Stdout, command.Stderr = &output, &output
		proxytest.Must(command.StdinPipe())
		proxytest.Must(0, command.Start())
		t.Cleanup(func() {
			if err := command.Wait(); t.Failed() {
				t.Logf("steps %q\nthe client ended with %v\n%s", r.Steps(), err, &output)
			}
		})
		return func() (tags []string) {
			messages, _, err := admin.Pull(t.Context(), "observer", topic, 0, 0)
			for _, m := range proxytest.Must(messages, err) {
				if !bytes.Equal(m.Body, bytes.Repeat([]byte("compressible "), 1000)) {
					t.Errorf("body %.40q", m.Body)
				}
				tags = append(tags, m.Tag())
			}
			slices.Sort(tags)
			return slices.Compact(tags)
		}
	}

	for label, c := range map[string]client{"go": {"go", "rocketmq"}, "java": {"java", "RocketMq"}} {
		t.Run(label, func(t *testing.T) {
			half := proxytest.ExpandPhases("broker.send half message " + getUniqueName(t))
			expected := slices.Concat(half, proxytest.ExpandPhases(end+"commit"), proxytest.ExpandPhases(end+"rollback"), proxytest.ExpandPhases(end+"unknown"), proxytest.ExpandPhases("broker.check check-back"))
			if label == "java" {
				expected = append(expected, proxytest.ExpandPhases("broker.offsets offset update")...)
			}
			slices.Sort(expected)
			r := new(proxytest.Recorder)
			readTags := startClient(t, c, r)
			proxytest.WaitUntil(t, "every step is recorded", func() bool {
				return slices.Equal(slices.Compact(slices.Sorted(slices.Values(r.Steps()))), expected)
			})
			proxytest.WaitUntil(t, "both commits are delivered", func() bool { return slices.Equal(readTags(), []string{"commit", "unknown"}) })
			if sendCount := r.Count(half[0]); sendCount != 3 {
				t.Errorf("%d half messages", sendCount)
			}
		})
		t.Run(label+" after a close", func(t *testing.T) {
			half := proxytest.ExpandPhases("broker.send half message " + getUniqueName(t))
			r := proxytest.CloseAt(half[1], 1)
			readTags := startClient(t, c, r)
			proxytest.WaitUntil(t, "the message is resent and delivered", func() bool {
				return r.Count(half[1]) == 4 && slices.Contains(readTags(), "commit")
			})
		})
	}
}
