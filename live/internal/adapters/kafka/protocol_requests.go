package kafka

import (
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

// A proxiedRequest is what the decoder keeps of a request until its response.
type proxiedRequest struct {
	correlationID int32
	body          kmsg.Request // nil if the response needs no decoding; decoded only if more than its version is needed
	step          proxy.Step
	isOneWay      bool
	inFlight      *proxy.InFlightRequest
}

func (d *decoder) ForwardRequests(s *proxy.Stream) error {
	if err := s.RejectTLSAndGRPC(); err != nil {
		return err
	}
	return s.ForEachMessage(d.forwardRequest)
}

func (d *decoder) forwardRequest(s *proxy.Stream) error {
	size, err := peekFrameSize(s)
	if err != nil {
		return err
	}
	head, restSize, err := s.ReadHead(size, proxy.WindowSize)
	if err != nil {
		return err
	}
	request := d.decodeRequest(head[lengthPrefixSize:])
	if request.step.Step != 0 {
		if err := d.conn.Intercept(s, faults.Before, request.step); err != nil {
			return err
		}
	}
	d.conn.CountRoundTrip()
	if !request.isOneWay {
		if request.step.Step != 0 {
			request.inFlight = d.conn.TrackBrokerRequest()
		}
		d.pending.Push(request)
	}
	if err := s.Forward(head, restSize); err != nil || !request.isOneWay {
		return err
	}
	return d.conn.Intercept(s, faults.After, request.step)
}

// decodeRequest never fails: the broker rejects a malformed request.
func (p *protocol) decodeRequest(data []byte) *proxiedRequest {
	in := &kbin.Reader{Src: data}
	key := kmsg.Key(in.Int16())
	version := in.Int16()
	request := &proxiedRequest{correlationID: in.Int32(), body: key.Request()}
	if request.body == nil {
		return request
	}
	request.body.SetVersion(version)
	in.NullableString() // client_id
	if request.body.IsFlexible() {
		skipTags(in)
	}
	switch key {
	case kmsg.Produce:
		p.decodeProduce(request, in)
	case kmsg.InitProducerID, kmsg.EndTxn, kmsg.OffsetCommit, kmsg.TxnOffsetCommit, kmsg.OffsetFetch,
		kmsg.JoinGroup, kmsg.Heartbeat, kmsg.ConsumerGroupHeartbeat:
		request.step = p.decodeBody(request.body, in.Src)
	case kmsg.Metadata, kmsg.FindCoordinator, kmsg.DescribeCluster, kmsg.Fetch, kmsg.ShareFetch, kmsg.ShareAcknowledge:
	case kmsg.ShareGroupHeartbeat, kmsg.StreamsGroupHeartbeat, kmsg.AlterConfigs, kmsg.IncrementalAlterConfigs:
		p.decodeBody(request.body, in.Src)
		request.body = nil
	case kmsg.AlterClientQuotas, kmsg.AlterUserSCRAMCredentials, kmsg.CreateACLs, kmsg.UpdateFeatures:
		p.persistentState.Store(true)
		request.body = nil
	default:
		request.body = nil
	}
	return request
}

// decodeProduce skips the records.
func (p *protocol) decodeProduce(request *proxiedRequest, in *kbin.Reader) {
	const minTransactionalVersion = 3
	if request.body.IsFlexible() {
		p.recordTransactionalID(in.CompactNullableString())
	} else if request.body.GetVersion() >= minTransactionalVersion {
		p.recordTransactionalID(in.NullableString())
	}
	acks := in.Int16()
	request.isOneWay = acks == 0 && in.Ok()
	in.Int32() // timeout_ms
	request.step = proxy.NewSendStep("Produce", p.readProduceTopics(request.body, in)...)
}

// readProduceTopics returns the topics of a Produce, up to the point at which in is truncated.
func (p *protocol) readProduceTopics(body kmsg.Request, in *kbin.Reader) (topics []string) {
	const minTopicIDVersion = 13
	readLength, readName, readRecords, endStruct := in.Int32, in.String, in.NullableBytes, func() {}
	if body.IsFlexible() {
		readLength = func() int32 { return int32(in.Uvarint()) - 1 }
		readName, readRecords, endStruct = in.CompactString, in.CompactNullableBytes, func() { skipTags(in) }
	}
	if body.GetVersion() >= minTopicIDVersion {
		readName = func() string { return p.resolveTopic("", in.Uuid()) }
	}
	for topicCount := readLength(); topicCount > 0; topicCount-- {
		topic := readName()
		if !in.Ok() {
			break
		}
		topics = append(topics, topic)
		for partitionCount := readLength(); partitionCount > 0 && in.Ok(); partitionCount-- {
			in.Int32() // the partition's index
			readRecords()
			endStruct()
		}
		endStruct()
	}
	return topics
}

// decodeBody decodes data into body, records the state that it creates in the broker, and returns its step, if any.
func (p *protocol) decodeBody(body kmsg.Request, data []byte) proxy.Step {
	if body.ReadFrom(data) != nil {
		return proxy.Step{}
	}
	switch body := body.(type) {
	case *kmsg.InitProducerIDRequest:
		p.recordTransactionalID(body.TransactionalID)
	case *kmsg.EndTxnRequest:
		if body.Commit {
			return proxy.Step{Step: faults.BrokerCommit, Wire: "EndTxn commit"}
		}
		return proxy.Step{Step: faults.BrokerCommit, Wire: "EndTxn abort"}
	case *kmsg.TxnOffsetCommitRequest:
		return proxy.Step{Step: faults.BrokerOffsets, Wire: "TxnOffsetCommit"}
	case *kmsg.OffsetCommitRequest:
		for partition, offset := range p.collectOffsets(body) {
			if p.offsets.IsAdvancedBy(partition, offset) {
				return proxy.Step{Step: faults.BrokerOffsets, Wire: "OffsetCommit"}
			}
		}
	case *kmsg.JoinGroupRequest:
		p.recordMember(kmsg.Heartbeat, body.Group, body.MemberID)
	case *kmsg.HeartbeatRequest:
		p.recordMember(kmsg.Heartbeat, body.Group, body.MemberID)
	case *kmsg.ConsumerGroupHeartbeatRequest:
		p.recordMember(kmsg.ConsumerGroupHeartbeat, body.Group, body.MemberID)
	case *kmsg.StreamsGroupHeartbeatRequest:
		p.recordMember(kmsg.StreamsGroupHeartbeat, body.Group, body.MemberID)
	case *kmsg.ShareGroupHeartbeatRequest:
		p.recordMember(kmsg.ShareGroupHeartbeat, body.GroupID, body.MemberID)
		if body.MemberEpoch == 0 {
			p.groups.Prepare(body.GroupID)
		}
	case *kmsg.AlterConfigsRequest:
		for _, resource := range body.Resources {
			p.recordConfigChange(resource.ResourceType, resource.ResourceName)
		}
	case *kmsg.IncrementalAlterConfigsRequest:
		for _, resource := range body.Resources {
			p.recordConfigChange(resource.ResourceType, resource.ResourceName)
		}
	}
	return proxy.Step{}
}

func (p *protocol) collectOffsets(request *kmsg.OffsetCommitRequest) map[proxy.GroupPartition]int64 {
	offsets := map[proxy.GroupPartition]int64{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			offsets[p.resolvePartition(request.Group, topic.Topic, topic.TopicID, partition.Partition)] = partition.Offset
		}
	}
	return offsets
}
