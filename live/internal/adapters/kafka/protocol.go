package kafka

import (
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitgap/commitgap/live/internal/proxy"
)

// lengthPrefixSize is the size of a frame's length field.
const lengthPrefixSize = 4

var errMalformedFrame = proxy.NewMalformedWarning("Kafka")

// A protocol is the state of one client process's connections to a cluster of one broker.
type protocol struct {
	groups           *proxy.Groups
	offsets          proxy.Offsets
	transactionalIDs proxy.BoundedSet[string]
	members          proxy.BoundedSet[GroupMember]
	topicNames       proxy.BoundedMap[[16]byte, string] // by topic id
	persistentState  atomic.Bool
}

// A GroupMember is a consumer as its group's coordinator knows it.
type GroupMember struct {
	Group, ID string
	Heartbeat kmsg.Key // the request that keeps it in the group
}

// newProtocol returns a protocol that reports to groups, which may be nil.
func newProtocol(groups *proxy.Groups) *protocol { return &protocol{groups: groups} }

func (p *protocol) NewDecoder(conn *proxy.Conn) proxy.Decoder {
	return &decoder{protocol: p, conn: conn}
}

// ListTransactionalIDs returns the transactional ids that the process has used, sorted.
func (p *protocol) ListTransactionalIDs() []string { return slices.Sorted(p.transactionalIDs.Keys()) }

// ListMembers returns the process's consumers that have joined a group. Some may have left since.
func (p *protocol) ListMembers() []GroupMember {
	return slices.SortedFunc(p.members.Keys(), func(a, b GroupMember) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.ID, b.ID))
	})
}

// hasPersistentState reports whether a request may have changed something that outlives the deletion of topics and
// groups, such as a setting or a quota.
func (p *protocol) hasPersistentState() bool { return p.persistentState.Load() }

func (p *protocol) recordTransactionalID(id *string) {
	if id != nil && *id != "" {
		p.transactionalIDs.Add(*id)
	}
}

func (p *protocol) recordMember(heartbeat kmsg.Key, group, id string) {
	if id != "" {
		p.members.Add(GroupMember{Group: group, ID: id, Heartbeat: heartbeat})
	}
}

func (p *protocol) recordConfigChange(resourceType kmsg.ConfigResourceType, name string) {
	if resourceType != kmsg.ConfigResourceTypeTopic || strings.HasPrefix(name, "__") {
		p.persistentState.Store(true)
	}
}

// resolvePartition returns the same value whether a message gives the topic's name or its id.
func (p *protocol) resolvePartition(group, topic string, topicID [16]byte, index int32) proxy.GroupPartition {
	return proxy.GroupPartition{Group: group, Topic: p.resolveTopic(topic, topicID), Index: index}
}

// resolveTopic returns name, or else the name that a Metadata response gave for id, or else id as Kafka's tools print it.
func (p *protocol) resolveTopic(name string, id [16]byte) string {
	if name != "" || id == [16]byte{} {
		return name
	}
	if name, found := p.topicNames.Load(id); found {
		return name
	}
	return base64.RawURLEncoding.EncodeToString(id[:])
}

// A decoder decodes one connection.
type decoder struct {
	*protocol
	conn    *proxy.Conn
	pending proxy.Queue[proxiedRequest] // a response has no API key, but responses arrive in order
}

// peekFrameSize returns the size of the next frame, including its length field.
func peekFrameSize(s *proxy.Stream) (int, error) {
	const minSize = 4 // a correlation id
	prefix, err := s.Peek(lengthPrefixSize)
	if err != nil {
		return 0, err
	}
	size := int(int32(binary.BigEndian.Uint32(prefix)))
	if size < minSize {
		return 0, errMalformedFrame
	}
	return lengthPrefixSize + size, nil
}

func skipTags(in *kbin.Reader) {
	for count := in.Uvarint(); count > 0 && in.Ok(); count-- {
		in.Uvarint()
		in.Span(int(in.Uvarint()))
	}
}
