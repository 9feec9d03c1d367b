package rocketmq

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// ErrNoTopic reports that a topic does not exist on a server.
var ErrNoTopic = errors.New("RocketMQ has no such topic")

// A Route is the location of a topic.
type Route struct {
	Broker string // host and port
	Queues int
}

// unquotedKeyPattern matches the unquoted numbers that name servers write as keys, and JSON forbids.
var unquotedKeyPattern = regexp.MustCompile(`([{,])(\d+):`)

// GetRoute returns the route that a name server has for topic.
func (c *Conn) GetRoute(ctx context.Context, topic string) (Route, error) {
	reply, err := c.callChecked(ctx, Frame{Code: CodeRoute, Fields: map[string]string{"topic": topic}}, statusNoTopic)
	if err != nil {
		return Route{}, err
	}
	var route struct {
		BrokerDatas []struct{ BrokerAddrs map[string]string }
		QueueDatas  []struct{ WriteQueueNums int }
	}
	if reply.Code == StatusOK {
		if err := json.Unmarshal(unquotedKeyPattern.ReplaceAll(reply.Body, []byte(`$1"$2":`)), &route); err != nil {
			return Route{}, fmt.Errorf("%w: route: %w", ErrMalformed, err)
		}
	}
	if len(route.BrokerDatas) == 0 || len(route.QueueDatas) == 0 {
		return Route{}, fmt.Errorf("%w: %s", ErrNoTopic, topic)
	}
	const master = "0"
	return Route{Broker: route.BrokerDatas[0].BrokerAddrs[master], Queues: route.QueueDatas[0].WriteQueueNums}, nil
}

// CreateTopic creates a topic on a broker, which then registers it with its name server.
func (c *Conn) CreateTopic(ctx context.Context, topic string, queueCount int) error {
	const readAndWrite = "6"
	_, err := c.callChecked(ctx, Frame{Code: CodeCreateTopic, Fields: map[string]string{
		"topic": topic, "defaultTopic": defaultTopic, "readQueueNums": formatInt(queueCount), "writeQueueNums": formatInt(queueCount),
		"perm": readAndWrite, "topicFilterType": "SINGLE_TAG", "topicSysFlag": "0", "order": "false",
	}})
	return err
}

// queueCounts are a topic's numbers of queues: those that consumers may read, and those that producers may write.
type queueCounts struct {
	Read  int `json:"readQueueNums"`
	Write int `json:"writeQueueNums"`
}

// getQueueCounts asks a broker for a topic's queue counts. Both are 0 if the topic does not exist.
func (c *Conn) getQueueCounts(ctx context.Context, topic string) (counts queueCounts, err error) {
	reply, err := c.callChecked(ctx, Frame{Code: CodeTopicConfig, Fields: map[string]string{"topic": topic}}, statusNoTopic)
	if err != nil || reply.Code == statusNoTopic {
		return counts, err
	}
	if err := json.Unmarshal(reply.Body, &counts); err != nil {
		return counts, fmt.Errorf("%w: config of topic %s: %w", ErrMalformed, topic, err)
	}
	return counts, nil
}

// DeleteTopic deletes a topic from a broker.
func (c *Conn) DeleteTopic(ctx context.Context, topic string) error {
	fields := map[string]string{"topic": topic}
	_, err := c.callChecked(ctx, Frame{Code: CodeDeleteTopic, Fields: fields})
	// A broker with its timer wheel off reports a failure after it has deleted the topic.
	if _, isStatusError := errors.AsType[*StatusError](err); isStatusError {
		if reply, _ := c.Call(ctx, Frame{Code: CodeTopicConfig, Fields: fields}); reply != nil && reply.Code == statusNoTopic {
			return nil
		}
	}
	return err
}

// DeleteRoute deletes a topic from a name server.
func (c *Conn) DeleteRoute(ctx context.Context, topic string) error {
	_, err := c.callChecked(ctx, Frame{Code: CodeDeleteRoute, Fields: map[string]string{"topic": topic}})
	return err
}

// UpdateConfig changes a running broker's settings. Setting brokerPermission also makes it register with its name server.
func (c *Conn) UpdateConfig(ctx context.Context, settings map[string]string) error {
	var body []byte
	for key, value := range settings {
		if strings.ContainsAny(key+value, "\r\n\\") {
			return fmt.Errorf("setting %.40q contains a line break or a backslash", key)
		}
		body = fmt.Appendf(body, "%s=%s\n", key, value)
	}
	_, err := c.callChecked(ctx, Frame{Code: CodeUpdateConfig, Body: body})
	return err
}
