package kafka

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/proxy/proxytest"
)

type exchange = proxytest.Exchange

func encodeRequest(version int16, request kmsg.Request) []byte {
	request.SetVersion(version)
	return kmsg.NewRequestFormatter(kmsg.FormatterClientID("test")).AppendRequest(nil, request, 7)
}

func encodeResponse(version int16, response kmsg.Response) []byte {
	response.SetVersion(version)
	frame := []byte{0, 0, 0, 0, 0, 0, 0, 7}
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		frame = append(frame, 0)
	}
	frame = response.AppendTo(frame)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	return frame
}

func newExchange(version int16, request kmsg.Request, response kmsg.Response) exchange {
	return exchange{Request: encodeRequest(version, request), Response: encodeResponse(version, response)}
}

func newProduce(version, code int16, records []byte) exchange {
	return newExchange(version,
		&kmsg.ProduceRequest{Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Partitions: []kmsg.ProduceRequestTopicPartition{{Records: records}}}}},
		&kmsg.ProduceResponse{Topics: []kmsg.ProduceResponseTopic{{Partitions: []kmsg.ProduceResponseTopicPartition{{ErrorCode: code}}}}})
}

var sampleTopicID = [16]byte{1}

func newOffsetCommit(version int16, offset int64, code int16) exchange {
	return newExchange(version,
		&kmsg.OffsetCommitRequest{Group: "g", Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: "t", TopicID: sampleTopicID, Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}}}},
		&kmsg.OffsetCommitResponse{Topics: []kmsg.OffsetCommitResponseTopic{
			{Topic: "t", TopicID: sampleTopicID, Partitions: []kmsg.OffsetCommitResponseTopicPartition{{ErrorCode: code}}}}})
}

var sendSteps, offsetCommitSteps = proxytest.ExpandPhases("broker.send Produce"), proxytest.ExpandPhases("broker.offsets OffsetCommit")

var decoderCases = []proxytest.Case{
	{"sends", []exchange{newExchange(3, new(kmsg.ApiVersionsRequest), new(kmsg.ApiVersionsResponse)), newProduce(2, 0, nil), newProduce(7, 0, nil), newProduce(13, 0, nil)},
		slices.Repeat(sendSteps, 3)},
	{"a rejected send", []exchange{newProduce(13, 6, nil)}, sendSteps[:1]},
	{"a pipeline with a send that has no response", []exchange{proxytest.Pipeline(exchange{Request: encodeRequest(9, new(kmsg.ProduceRequest))}, newProduce(9, 0, nil), newProduce(9, 0, nil))},
		[]string{sendSteps[0], sendSteps[1], sendSteps[0], sendSteps[0], sendSteps[1], sendSteps[1]}},
	{"transactions", []exchange{
		newExchange(5, &kmsg.EndTxnRequest{Commit: true}, &kmsg.EndTxnResponse{ErrorCode: 51}),
		newExchange(5, &kmsg.EndTxnRequest{Commit: true}, new(kmsg.EndTxnResponse)),
		newExchange(1, new(kmsg.EndTxnRequest), new(kmsg.EndTxnResponse)),
		newExchange(3, new(kmsg.TxnOffsetCommitRequest), &kmsg.TxnOffsetCommitResponse{Topics: []kmsg.TxnOffsetCommitResponseTopic{
			{Partitions: make([]kmsg.TxnOffsetCommitResponseTopicPartition, 1)}}}),
	}, slices.Concat([]string{"before broker.commit EndTxn commit"}, proxytest.ExpandPhases("broker.commit EndTxn commit"), proxytest.ExpandPhases("broker.commit EndTxn abort"),
		proxytest.ExpandPhases("broker.offsets TxnOffsetCommit"))},
	{"offsets", []exchange{newOffsetCommit(8, 0, 0), newOffsetCommit(8, 1, 27), newOffsetCommit(8, 1, 0), newOffsetCommit(8, 1, 0)},
		slices.Concat(offsetCommitSteps[:1], offsetCommitSteps)},
	{"offsets fetched by name and committed by id", []exchange{
		newExchange(12, new(kmsg.MetadataRequest), &kmsg.MetadataResponse{Topics: []kmsg.MetadataResponseTopic{{Topic: new("t"), TopicID: sampleTopicID}}}),
		newExchange(7, &kmsg.OffsetFetchRequest{Group: "g"}, &kmsg.OffsetFetchResponse{Topics: []kmsg.OffsetFetchResponseTopic{
			{Topic: "t", Partitions: []kmsg.OffsetFetchResponseTopicPartition{{Offset: 5}}}}}),
		newOffsetCommit(10, 5, 0), newOffsetCommit(10, 6, 0),
	}, offsetCommitSteps},
	{"large values", []exchange{newProduce(13, 0, proxytest.LargeValue), newExchange(17, new(kmsg.FetchRequest), &kmsg.FetchResponse{Topics: []kmsg.FetchResponseTopic{
		{Partitions: []kmsg.FetchResponseTopicPartition{{RecordBatches: proxytest.LargeValue}}}}})}, sendSteps},
}

func listAddressResponses(host string, port int32) []kmsg.Response {
	return []kmsg.Response{
		&kmsg.MetadataResponse{Brokers: []kmsg.MetadataResponseBroker{{NodeID: 1, Host: host, Port: port}}, ClusterID: new("c")},
		&kmsg.FindCoordinatorResponse{Host: host, Port: port, Coordinators: []kmsg.FindCoordinatorResponseCoordinator{{Host: host, Port: port}, {ErrorCode: 15, Port: -1}}},
		&kmsg.DescribeClusterResponse{Brokers: []kmsg.DescribeClusterResponseBroker{{Host: host, Port: port}}},
		&kmsg.ProduceResponse{Brokers: []kmsg.ProduceResponseBroker{{Host: host, Port: port}}},
		&kmsg.FetchResponse{Brokers: []kmsg.FetchResponseBroker{{Host: host, Port: port}}},
		&kmsg.ShareFetchResponse{NodeEndpoints: []kmsg.ShareFetchResponseNodeEndpoint{{Host: host, Port: port}}},
		&kmsg.ShareAcknowledgeResponse{NodeEndpoints: []kmsg.ShareAcknowledgeResponseNodeEndpoint{{Host: host, Port: port}}},
	}
}

func TestKafkaAdvertisesOnlyTheProxy(t *testing.T) {
	h := proxytest.NewHarness(t, newProtocol(nil), new(proxytest.Recorder))
	expected := listAddressResponses("127.0.0.1", int32(netip.MustParseAddrPort(h.Addr()).Port()))
	for i, response := range listAddressResponses("broker.invalid", 9092) {
		for version := range response.MaxVersion() + 1 {
			request := response.RequestKind()
			if send, ok := request.(*kmsg.ProduceRequest); ok {
				send.Acks = 1
			}
			e := newExchange(version, request, response)
			e.Rewritten = encodeResponse(version, expected[i])
			h.RunExchanges(e)
		}
	}
}

func TestKafkaRecordsTransactionalIDsAndMembers(t *testing.T) {
	h := proxytest.NewHarness(t, newProtocol(nil), new(proxytest.Recorder))
	h.RunExchanges(
		newExchange(4, &kmsg.InitProducerIDRequest{TransactionalID: new("a")}, new(kmsg.InitProducerIDResponse)),
		newExchange(4, new(kmsg.InitProducerIDRequest), new(kmsg.InitProducerIDResponse)),
		newExchange(9, &kmsg.JoinGroupRequest{Group: "g"}, &kmsg.JoinGroupResponse{MemberID: "classic"}),
		newExchange(1, &kmsg.ConsumerGroupHeartbeatRequest{Group: "h", MemberID: "new"}, new(kmsg.ConsumerGroupHeartbeatResponse)),
		exchange{Request: encodeRequest(12, &kmsg.ProduceRequest{TransactionID: new("b")})})
	if actual := h.Protocol().(*protocol).ListTransactionalIDs(); !slices.Equal(actual, []string{"a", "b"}) {
		t.Errorf("transactional ids %q", actual)
	}
	if actual := h.Protocol().(*protocol).ListMembers(); !slices.Equal(actual, []GroupMember{{"g", "classic", kmsg.Heartbeat}, {"h", "new", kmsg.ConsumerGroupHeartbeat}}) {
		t.Errorf("members %v", actual)
	}
	if actual, expected := h.Stats(), (proxy.Stats{RoundTrips: 5, Connections: 1, Sends: 1}); actual != expected {
		t.Errorf("stats %+v, expected %+v", actual, expected)
	}
}

func TestProduceNamesItsTopics(t *testing.T) {
	ids := map[string][16]byte{"orders": {1}, "audit": {2}}
	metadata := new(kmsg.MetadataResponse)
	for name, id := range ids {
		metadata.Topics = append(metadata.Topics, kmsg.MetadataResponseTopic{Topic: &name, TopicID: id})
	}
	for version := range new(kmsg.ProduceRequest).MaxVersion() + 1 {
		for _, recordsSize := range []int{0, proxy.WindowSize / 4} {
			t.Run(fmt.Sprintf("version %d with %d bytes", version, recordsSize), func(t *testing.T) {
				request := &kmsg.ProduceRequest{Acks: -1}
				for _, name := range []string{"orders", "orders", "audit"} {
					partitions := []kmsg.ProduceRequestTopicPartition{{Records: proxytest.LargeValue[:recordsSize]}, {Partition: 1}}
					request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{Topic: name, TopicID: ids[name], Partitions: partitions})
				}
				steps := new(proxytest.Recorder)
				h := proxytest.NewHarness(t, newProtocol(nil), steps)
				h.RunExchanges(newExchange(12, new(kmsg.MetadataRequest), metadata))
				h.Reconnect() // a client may produce on another connection than the one that fetched the ids
				h.RunExchanges(exchange{Request: encodeRequest(version, request)})
				steps.ExpectSteps(t, "before broker.send Produce audit orders")
			})
		}
	}
}

var decoderFixture = proxytest.Fixture{
	NewProtocol: func() proxy.Protocol { return newProtocol(nil) },
	Write:       newProduce(13, 0, nil), WriteSteps: sendSteps,
	OversizedHeader: []byte("\x7f\xff\xff\xff\x00\x12"), Malformed: []byte("\xff\xff\xff\xff"),
}

func TestDecoderSteps(t *testing.T) { decoderFixture.RunCases(t, decoderCases) }

func TestProxyContract(t *testing.T) { decoderFixture.RunContract(t) }

func BenchmarkLatency(b *testing.B) { decoderFixture.BenchmarkLatency(b) }
