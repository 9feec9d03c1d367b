package rocketmq

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/commitgap/commitgap/live/internal/proxy"
)

// A protocol is the state of one client process's connections to a broker and its name server.
type protocol struct {
	groups          *proxy.Groups
	offsets         proxy.Offsets
	persistentState atomic.Bool

	sentTopics, consumerGroups, lockRequests proxy.BoundedSet[string]
}

// newProtocol returns a protocol that reports to groups, which may be nil.
func newProtocol(groups *proxy.Groups) *protocol { return &protocol{groups: groups} }

func (p *protocol) NewDecoder(conn *proxy.Conn) proxy.Decoder {
	return &decoder{protocol: p, conn: conn}
}

// takeLockRequests returns the bodies of the LOCK_BATCH_MQ requests since the last call.
func (p *protocol) takeLockRequests() []string {
	bodies := slices.Sorted(p.lockRequests.Keys())
	for _, body := range bodies {
		p.lockRequests.Delete(body)
	}
	return bodies
}

// listConsumerGroups returns the consumer groups in which the process has rebalanced.
func (p *protocol) listConsumerGroups() []string { return slices.Sorted(p.consumerGroups.Keys()) }

// listSentTopics returns the topics of the sends that have reached the proxy.
func (p *protocol) listSentTopics() []string { return slices.Sorted(p.sentTopics.Keys()) }

// hasPersistentState reports whether a request may have created something that outlives the deletion of topics, such as
// a setting, a consumer group or a delayed message.
func (p *protocol) hasPersistentState() bool { return p.persistentState.Load() }

// recordRequest records the state that a request creates in the broker.
func (p *protocol) recordRequest(frame *Frame) {
	switch frame.Code {
	case CodeSend, CodeSendV2, CodeSendBatch:
		p.sentTopics.Add(getSendTopic(frame))
		for name := range getSendProperties(frame) {
			if name == "DELAY" || strings.HasPrefix(name, "TIMER_") || name == "__STARTDELIVERTIME" {
				p.persistentState.Store(true)
			}
		}
	case CodeHeartbeat, CodeUnregister, CodeEndTransaction, CodeClusterInfo:
	case CodeRoute:
		if group, isRetryTopic := strings.CutPrefix(frame.Fields["topic"], retryTopicPrefix); isRetryTopic {
			p.persistentState.Store(true)
			p.groups.Prepare(group)
		}
	case CodeConsumerList:
		p.consumerGroups.Add(frame.Fields["consumerGroup"])
		p.persistentState.Store(true)
	default: // a consumer's offsets, locks and retries, or an administrator's changes
		p.persistentState.Store(true)
	}
}

func getSendTopic(frame *Frame) string { return cmp.Or(frame.Fields["topic"], frame.Fields["b"]) }

func getSendProperties(frame *Frame) map[string]string {
	return DecodeProperties(cmp.Or(frame.Fields["properties"], frame.Fields["i"]))
}

// getIntOrZero returns a numeric field, or 0 if it is malformed, in which case the broker rejects the request.
func getIntOrZero(frame *Frame, field string) int64 {
	n, _ := frame.Number(field)
	return n
}

func getGroupPartition(frame *Frame) proxy.GroupPartition {
	return proxy.GroupPartition{Group: frame.Fields["consumerGroup"], Topic: frame.Fields["topic"], Index: int32(getIntOrZero(frame, "queueId"))}
}
