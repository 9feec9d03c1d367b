package rocketmq

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"strconv"
	"time"
	"unicode/utf16"
)

// defaultTopic is the template for topics that a broker creates automatically. Requests must name it.
const defaultTopic = "TBW102"

// A TransactionState is the outcome of a half message's local transaction.
type TransactionState int

// The states, with their protocol values.
const (
	Unknown  TransactionState = 0
	Commit   TransactionState = 8
	Rollback TransactionState = 12
)

func (s TransactionState) String() string {
	switch s {
	case Commit:
		return "commit"
	case Rollback:
		return "rollback"
	default:
		return "unknown"
	}
}

// A HalfMessage identifies one stored copy of a half message.
type HalfMessage struct {
	Group, Topic, UniqueKey      string
	QueueOffset, CommitLogOffset int64
	Checked                      bool // it came from a check-back, not from a send
}

// NewUniqueKey returns a value for [PropertyUniqueKey]. Set it before the first attempt of a send that may be repeated.
func NewUniqueKey() string {
	var key [16]byte
	rand.Read(key[:])
	return fmt.Sprintf("%X", key)
}

// SendHeartbeat registers the connection for a producer group's check-backs. The broker unregisters it after 120 s without a heartbeat.
func (c *Conn) SendHeartbeat(ctx context.Context, clientID, group string) error {
	body, err := json.Marshal(map[string]any{
		"clientID": clientID, "producerDataSet": []map[string]string{{"groupName": group}}, "consumerDataSet": []string{},
	})
	if err != nil {
		return err
	}
	_, err = c.callChecked(ctx, Frame{Code: CodeHeartbeat, Body: body})
	return err
}

// Send stores an ordinary message.
func (c *Conn) Send(ctx context.Context, group string, m Message) error {
	_, err := c.send(ctx, group, m, false)
	return err
}

// SendHalf stores a half message, which stays invisible until [Conn.EndTransaction] commits it.
func (c *Conn) SendHalf(ctx context.Context, group string, m Message) (HalfMessage, error) {
	return c.send(ctx, group, m, true)
}

func (c *Conn) send(ctx context.Context, group string, m Message, isHalf bool) (HalfMessage, error) {
	properties, sys := map[string]string{PropertyUniqueKey: NewUniqueKey(), "WAIT": "true"}, 0
	maps.Copy(properties, m.Properties)
	if isHalf {
		properties[PropertyHalf], properties[PropertyProducerGroup], sys = "true", group, sysPrepared
	}
	encoded, err := encodeProperties(properties)
	if err != nil {
		return HalfMessage{}, err
	}
	reply, err := c.callChecked(ctx, Frame{Code: CodeSend, Body: m.Body, Fields: map[string]string{
		"producerGroup": group, "topic": m.Topic, "queueId": formatInt(m.Queue), "properties": encoded, "sysFlag": formatInt(sys),
		"bornTimestamp": formatInt(time.Now().UnixMilli()), "flag": "0", "defaultTopic": defaultTopic, "defaultTopicQueueNums": "1",
	}})
	if err != nil {
		return HalfMessage{}, err
	}
	stored := HalfMessage{Group: group, Topic: m.Topic, UniqueKey: properties[PropertyUniqueKey]}
	id := reply.Fields["msgId"] // in hexadecimal: the store's address, then eight bytes of offset
	if stored.CommitLogOffset, err = strconv.ParseInt(id[max(len(id)-16, 0):], 16, 64); err != nil {
		return HalfMessage{}, fmt.Errorf("%w: message id %.60q", ErrMalformed, id)
	}
	stored.QueueOffset, err = reply.Number("queueOffset")
	return stored, err
}

// EndTransaction sends the state of a half message. The request is one-way.
func (c *Conn) EndTransaction(ctx context.Context, half HalfMessage, state TransactionState) error {
	return c.SendOneWay(ctx, Frame{Code: CodeEndTransaction, Fields: map[string]string{
		"producerGroup": half.Group, "topic": half.Topic, "msgId": half.UniqueKey, "transactionId": half.UniqueKey,
		"tranStateTableOffset": formatInt(half.QueueOffset), "commitLogOffset": formatInt(half.CommitLogOffset),
		"commitOrRollback": formatInt(int(state)), "fromTransactionCheck": strconv.FormatBool(half.Checked),
	}})
}

// DecodeCheck decodes a request with [CodeCheck]. Respond to it with [Conn.EndTransaction].
func DecodeCheck(request *Frame) (HalfMessage, Message, error) {
	messages, err := DecodeMessages(request.Body)
	if err != nil {
		return HalfMessage{}, Message{}, err
	}
	if request.Code != CodeCheck || len(messages) != 1 {
		return HalfMessage{}, Message{}, fmt.Errorf("%w: not a check-back", ErrMalformed)
	}
	m := messages[0]
	half := HalfMessage{Group: m.Properties[PropertyProducerGroup], Topic: m.Topic, UniqueKey: m.Properties[PropertyUniqueKey], Checked: true}
	if half.QueueOffset, err = request.Number("tranStateTableOffset"); err == nil {
		half.CommitLogOffset, err = request.Number("commitLogOffset")
	}
	return half, m, err
}

// selectQueue returns the queue of topic that Java's SelectMessageQueueByHash selects for key.
func (c *Conn) selectQueue(ctx context.Context, topic, key string) (int, error) {
	counts, err := c.getQueueCounts(ctx, topic)
	if err != nil {
		return 0, err
	}
	var hash int32 // String.hashCode
	for _, unit := range utf16.Encode([]rune(key)) {
		hash = 31*hash + int32(unit)
	}
	remainder := hash % int32(max(counts.Write, 1))
	return int(max(remainder, -remainder)), nil
}

func formatInt[N int | int64](n N) string { return strconv.FormatInt(int64(n), 10) }
