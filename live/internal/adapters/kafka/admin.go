package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// bypassMetadataCache makes kadm send a metadata request for each call: its cache lacks the authorized operations.
var bypassMetadataCache = kadm.WithAuthorizedOps

// createTopics returns once the broker leads every partition. kadm would need one request for each partition count.
func (c *Client) createTopics(ctx context.Context, partitionCounts map[string]int) error {
	request := kmsg.NewPtrCreateTopicsRequest()
	for topic, count := range partitionCounts {
		request.Topics = append(request.Topics, kmsg.CreateTopicsRequestTopic{Topic: topic, NumPartitions: int32(count), ReplicationFactor: 1})
	}
	if _, err := call(ctx, c, request, func(r *kmsg.CreateTopicsResponse) int16 {
		return findErrorCode(r.Topics, func(t kmsg.CreateTopicsResponseTopic) int16 { return t.ErrorCode })
	}); err != nil {
		return err
	}
	_, err := listOffsets(ctx, c.admin.ListCommittedOffsets, slices.Collect(maps.Keys(partitionCounts))...)
	return err
}

// listTopics describes those of names that exist, or every topic but Kafka's own if names is empty.
func (c *Client) listTopics(ctx context.Context, names ...string) (topics kadm.TopicDetails, err error) {
	err = retry(ctx, kmsg.Metadata, func() (err error) {
		topics, err = c.admin.ListTopics(bypassMetadataCache(ctx), names...)
		maps.DeleteFunc(topics, func(_ string, t kadm.TopicDetail) bool { return errors.Is(t.Err, kerr.UnknownTopicOrPartition) })
		return errors.Join(err, topics.Error())
	})
	return topics, err
}

// listOffsets returns what list, a method of kadm, reports for topics, or for every topic if there is none.
func listOffsets(ctx context.Context, list func(context.Context, ...string) (kadm.ListedOffsets, error), topics ...string) (Offsets, error) {
	var listed kadm.ListedOffsets
	err := retry(ctx, kmsg.ListOffsets, func() (err error) {
		listed, err = list(bypassMetadataCache(ctx), topics...)
		return errors.Join(err, listed.Error())
	})
	offsets := Offsets{}
	listed.Each(func(o kadm.ListedOffset) { offsets[Partition{o.Topic, o.Partition}] = o.Offset })
	return offsets, err
}

// deleteTopics ignores a topic that does not exist.
func (c *Client) deleteTopics(ctx context.Context, topics ...string) error {
	return retry(ctx, kmsg.DeleteTopics, func() error {
		responses, err := c.admin.DeleteTopics(ctx, topics...)
		maps.DeleteFunc(responses, func(_ string, r kadm.DeleteTopicResponse) bool { return errors.Is(r.Err, kerr.UnknownTopicOrPartition) })
		return errors.Join(err, responses.Error())
	})
}

// deleteGroups deletes the groups whose names start with prefix. They must have no members.
func (c *Client) deleteGroups(ctx context.Context, prefix string) error {
	return retry(ctx, kmsg.DeleteGroups, func() error {
		groups, err := c.admin.ListGroups(ctx)
		if err != nil {
			return err
		}
		maps.DeleteFunc(groups, func(name string, _ kadm.ListedGroup) bool { return !strings.HasPrefix(name, prefix) })
		responses, err := c.admin.DeleteGroups(ctx, groups.Groups()...)
		maps.DeleteFunc(responses, func(_ string, r kadm.DeleteGroupResponse) bool { return errors.Is(r.Err, kerr.GroupIDNotFound) })
		return errors.Join(err, responses.Error())
	})
}
