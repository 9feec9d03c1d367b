package rocketmq

import (
	"context"
	"fmt"
)

// GetMaxOffset returns the offset that a queue's next message will get.
func (c *Conn) GetMaxOffset(ctx context.Context, topic string, queue int) (int64, error) {
	reply, err := c.callChecked(ctx, Frame{Code: CodeMaxOffset, Fields: map[string]string{"topic": topic, "queueId": formatInt(queue)}})
	if err != nil {
		return 0, err
	}
	return reply.Number("offset")
}

// GetConsumerOffset returns the offset of group in a queue, or 0 if it has none.
func (c *Conn) GetConsumerOffset(ctx context.Context, group, topic string, queue int) (int64, error) {
	fields := map[string]string{"consumerGroup": group, "topic": topic, "queueId": formatInt(queue)}
	reply, err := c.callChecked(ctx, Frame{Code: CodeQueryOffset, Fields: fields}, statusNoOffset)
	if err != nil || reply.Code == statusNoOffset {
		return 0, err
	}
	return reply.Number("offset")
}

// Pull returns the next messages of a queue, and the next offset. At the end of the queue it returns none, at
// once. It commits no offset.
func (c *Conn) Pull(ctx context.Context, group, topic string, queue int, offset int64) (_ []Message, next int64, _ error) {
	const inlineSubscription = "4"
	reply, err := c.callChecked(ctx, Frame{Code: CodePull, Fields: map[string]string{
		"consumerGroup": group, "topic": topic, "queueId": formatInt(queue), "queueOffset": formatInt(offset), "maxMsgNums": "256",
		"sysFlag": inlineSubscription, "subscription": "*", "expressionType": "TAG", "subVersion": "0",
		"commitOffset": "0", "suspendTimeoutMillis": "0",
	}}, statusNoTopic, statusNothingNew, statusPullAgain, statusOffsetMoved)
	if err != nil {
		return nil, offset, err
	}
	if reply.Code == statusNoTopic {
		return nil, offset, fmt.Errorf("%w: %s", ErrNoTopic, topic)
	}
	if next, err = reply.Number("nextBeginOffset"); err != nil {
		return nil, offset, err
	}
	messages, err := DecodeMessages(reply.Body)
	if err != nil {
		return nil, offset, err
	}
	return messages, next, nil
}
