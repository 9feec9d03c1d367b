package kafka

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/commitgap/commitgap/live/internal/poll"
)

// EstablishGroups excludes a group that reads records and commits no offset: it has none in production either.
func (s *session) EstablishGroups(ctx context.Context, timeout time.Duration) error {
	var uncommitted []string
	if _, err := poll.UntilTimeout(ctx, 50*time.Millisecond, timeout, func() (_ bool, err error) {
		uncommitted, err = s.listUncommittedGroups(ctx)
		return len(uncommitted) == 0, err
	}); err != nil {
		return err
	}
	return s.groups.Seal(uncommitted)
}

// listUncommittedGroups returns the groups that have had a record to read and have committed no offset.
func (s *session) listUncommittedGroups(ctx context.Context) (groups []string, err error) {
	uncommitted := s.groups.ListUncommitted()
	if len(uncommitted) == 0 {
		return nil, nil
	}
	endOffsets, err := listOffsets(ctx, s.client.admin.ListCommittedOffsets)
	for _, p := range uncommitted {
		if endOffsets[Partition{p.Topic, p.Index}] > 0 {
			groups = append(groups, p.Group)
		}
	}
	return groups, err
}

// evictMembers removes the consumers of a dead client process from their groups, and returns those groups.
func (s *session) evictMembers(ctx context.Context, client *protocol) (groups []string, err error) {
	for _, member := range client.ListMembers() {
		if _, isEvicted := s.evictedMembers.Load(member); isEvicted {
			continue
		}
		wasMember, err := s.client.evictMember(ctx, member.Heartbeat, member.Group, member.ID)
		if err != nil {
			return groups, err
		}
		s.evictedMembers.Store(member, nil)
		if wasMember {
			groups = append(groups, member.Group)
		}
	}
	return groups, nil
}

// evictMember removes a member from its group, and reports whether it was still in it. The heartbeat is the type of request
// that keeps the member alive; it is ignored for the classic and consumer protocols, which both accept LeaveGroup.
func (c *Client) evictMember(ctx context.Context, heartbeat kmsg.Key, group, member string) (_ bool, err error) {
	const leaveEpoch = -1
	switch heartbeat {
	case kmsg.ShareGroupHeartbeat:
		request := kmsg.NewPtrShareGroupHeartbeatRequest()
		request.GroupID, request.MemberID, request.MemberEpoch = group, member, leaveEpoch
		_, err = call(ctx, c, request, func(r *kmsg.ShareGroupHeartbeatResponse) int16 { return r.ErrorCode })
	case kmsg.StreamsGroupHeartbeat:
		request := kmsg.NewPtrStreamsGroupHeartbeatRequest()
		request.Group, request.MemberID, request.MemberEpoch = group, member, leaveEpoch
		_, err = call(ctx, c, request, func(r *kmsg.StreamsGroupHeartbeatResponse) int16 { return r.ErrorCode })
	default:
		request := kmsg.NewPtrLeaveGroupRequest()
		request.Group, request.Members = group, []kmsg.LeaveGroupRequestMember{{MemberID: member}}
		_, err = call(ctx, c, request, func(r *kmsg.LeaveGroupResponse) int16 {
			if r.ErrorCode != 0 {
				return r.ErrorCode
			}
			return findErrorCode(r.Members, func(m kmsg.LeaveGroupResponseMember) int16 { return m.ErrorCode })
		})
	}
	if errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.GroupIDNotFound) {
		return false, nil
	}
	return err == nil, err
}

// prepareShareGroup makes a share group start at the first record of each partition, instead of the last.
func (s *session) prepareShareGroup(group string) error {
	ctx, cancel := context.WithTimeout(context.Background(), setupTimeout)
	defer cancel()
	s.shareGroups.Store(group, nil)
	return s.client.alterShareOffsetReset(ctx, group, kmsg.IncrementalAlterConfigOpSet, new("earliest"))
}

func (c *Client) alterShareOffsetReset(ctx context.Context, group string, op kmsg.IncrementalAlterConfigOp, value *string) error {
	config := kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: "share.auto.offset.reset", Op: op, Value: value}
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: group, Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{config},
	}}
	_, err := call(ctx, c, request, func(r *kmsg.IncrementalAlterConfigsResponse) int16 { return r.Resources[0].ErrorCode })
	return err
}
