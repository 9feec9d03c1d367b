package kafka

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

func (d *decoder) ForwardResponses(s *proxy.Stream) error { return s.ForEachMessage(d.forwardResponse) }

func (d *decoder) forwardResponse(s *proxy.Stream) error {
	size, err := peekFrameSize(s)
	if err != nil {
		return err
	}
	request := d.pending.Peek()
	if request == nil {
		return errMalformedFrame
	}
	d.pending.Pop()
	request.inFlight.Complete()
	// Only fetched records exceed MaxRewriteSize, and a broker adds addresses to a fetch only with an error.
	if request.body == nil || size > proxy.MaxRewriteSize {
		return s.Forward(nil, size)
	}
	frame, err := s.Next(size)
	if err != nil {
		return err
	}
	in, response := &kbin.Reader{Src: frame[lengthPrefixSize:]}, request.body.ResponseKind()
	if in.Int32() != request.correlationID {
		return errMalformedFrame
	}
	if response.IsFlexible() {
		skipTags(in)
	}
	if response.ReadFrom(in.Src) != nil {
		// It may contain an address that bypasses the proxy.
		return proxy.Warning(fmt.Sprintf("a connection was closed because the proxy cannot decode version %d of Kafka's %s response",
			response.GetVersion(), kmsg.NameForKey(response.Key())))
	}
	if rewriteAddresses(response, d.conn.AdvertisedAddress()) || d.resolveFetchedOffsets(request.body, response) {
		frame = response.AppendTo(slices.Clone(frame[:len(frame)-len(in.Src)]))
		binary.BigEndian.PutUint32(frame, uint32(len(frame)-lengthPrefixSize))
	}
	d.recordResponse(request.body, response)
	if request.step.Step != 0 && isStepAccepted(response) {
		d.conn.InterceptResponse(s, faults.After, request.step)
	}
	return s.Forward(frame, 0)
}

// rewriteAddresses replaces every broker's address in response, and reports whether there was any.
func rewriteAddresses(response kmsg.Response, address netip.AddrPort) (changed bool) {
	replace := func(host *string, port *int32) {
		if *host != "" {
			*host, *port = address.Addr().String(), int32(address.Port())
			changed = true
		}
	}
	switch r := response.(type) {
	case *kmsg.MetadataResponse:
		for i := range r.Brokers {
			replace(&r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.FindCoordinatorResponse:
		replace(&r.Host, &r.Port)
		for i := range r.Coordinators {
			replace(&r.Coordinators[i].Host, &r.Coordinators[i].Port)
		}
	case *kmsg.DescribeClusterResponse:
		for i := range r.Brokers {
			replace(&r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.ProduceResponse:
		for i := range r.Brokers {
			replace(&r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.FetchResponse:
		for i := range r.Brokers {
			replace(&r.Brokers[i].Host, &r.Brokers[i].Port)
		}
	case *kmsg.ShareFetchResponse:
		for i := range r.NodeEndpoints {
			replace(&r.NodeEndpoints[i].Host, &r.NodeEndpoints[i].Port)
		}
	case *kmsg.ShareAcknowledgeResponse:
		for i := range r.NodeEndpoints {
			replace(&r.NodeEndpoints[i].Host, &r.NodeEndpoints[i].Port)
		}
	}
	return changed
}

// isStepAccepted reports whether the broker accepted a step, or a part of it.
func isStepAccepted(response kmsg.Response) (accepted bool) {
	switch r := response.(type) {
	case *kmsg.EndTxnResponse:
		return r.ErrorCode == 0
	case *kmsg.ProduceResponse:
		for _, topic := range r.Topics {
			for _, p := range topic.Partitions {
				accepted = accepted || p.ErrorCode == 0
			}
		}
	case *kmsg.OffsetCommitResponse:
		for _, topic := range r.Topics {
			for _, p := range topic.Partitions {
				accepted = accepted || p.ErrorCode == 0
			}
		}
	case *kmsg.TxnOffsetCommitResponse:
		for _, topic := range r.Topics {
			for _, p := range topic.Partitions {
				accepted = accepted || p.ErrorCode == 0
			}
		}
	}
	return accepted
}

// recordResponse records topic names, group members and committed offsets.
func (p *protocol) recordResponse(request kmsg.Request, response kmsg.Response) {
	switch r := response.(type) {
	case *kmsg.MetadataResponse:
		for _, topic := range r.Topics {
			if topic.Topic != nil {
				p.topicNames.Store(topic.TopicID, *topic.Topic)
			}
		}
	case *kmsg.JoinGroupResponse:
		p.recordMember(kmsg.Heartbeat, request.(*kmsg.JoinGroupRequest).Group, r.MemberID)
	case *kmsg.ConsumerGroupHeartbeatResponse:
		if r.MemberID != nil {
			p.recordMember(kmsg.ConsumerGroupHeartbeat, request.(*kmsg.ConsumerGroupHeartbeatRequest).Group, *r.MemberID)
		}
	case *kmsg.OffsetCommitResponse:
		commit := request.(*kmsg.OffsetCommitRequest)
		offsets := p.collectOffsets(commit)
		for _, topic := range r.Topics {
			for _, result := range topic.Partitions {
				if result.ErrorCode == 0 {
					partition := p.resolvePartition(commit.Group, topic.Topic, topic.TopicID, result.Partition)
					p.offsets.Set(partition, offsets[partition])
					p.groups.RecordCommit(commit.Group)
				}
			}
		}
	case *kmsg.TxnOffsetCommitResponse:
		if isStepAccepted(r) {
			p.groups.RecordCommit(request.(*kmsg.TxnOffsetCommitRequest).Group)
		}
	}
}

// resolveFetchedOffsets records the offsets in an OffsetFetch response. It replaces "no offset" with 0 for the groups
// that qualify, and reports whether it replaced any.
func (p *protocol) resolveFetchedOffsets(request kmsg.Request, response kmsg.Response) (changed bool) {
	r, isOffsetFetch := response.(*kmsg.OffsetFetchResponse)
	if !isOffsetFetch {
		return false
	}
	resolve := func(partition proxy.GroupPartition, offset *int64, errorCode int16) {
		if r.ErrorCode == 0 && errorCode == 0 && *offset < 0 && p.groups.DefaultsToZero(partition) {
			*offset = 0
			changed = true
		}
		p.offsets.Set(partition, *offset)
	}
	for _, topic := range r.Topics { // up to version 7
		for i, result := range topic.Partitions {
			group := request.(*kmsg.OffsetFetchRequest).Group
			resolve(p.resolvePartition(group, topic.Topic, [16]byte{}, result.Partition), &topic.Partitions[i].Offset, result.ErrorCode)
		}
	}
	for _, group := range r.Groups {
		for _, topic := range group.Topics {
			for i, result := range topic.Partitions {
				resolve(p.resolvePartition(group.Group, topic.Topic, topic.TopicID, result.Partition), &topic.Partitions[i].Offset, result.ErrorCode)
			}
		}
	}
	return changed
}
