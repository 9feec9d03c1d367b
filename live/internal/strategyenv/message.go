package strategyenv

import (
	"net/url"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// All of a run's messages go to one real topic, so the topic that the strategy named is a field of each.
const topicField, keyField, idField, bodyField, opField = "topic", "key", "id", "body", "op"

func encodeKafkaRecord(m strategies.Message) *kgo.Record {
	return &kgo.Record{Key: []byte(m.Key), Value: []byte(m.Body), Headers: []kgo.RecordHeader{
		{Key: topicField, Value: []byte(m.Topic)}, {Key: idField, Value: []byte(m.ID)}, {Key: opField, Value: []byte(m.Op)},
	}}
}

// encodeRocketMQBody puts the whole message in a RocketMQ body, since properties cannot hold every byte.
func encodeRocketMQBody(m strategies.Message) []byte {
	return []byte(url.Values{topicField: {m.Topic}, keyField: {m.Key}, idField: {m.ID}, bodyField: {m.Body}, opField: {m.Op}}.Encode())
}

// decodeMessage returns the message that a strategy sent as this record.
func decodeMessage(broker models.Broker, key, value []byte, headers map[string]string) strategies.Message {
	if broker == models.Kafka {
		return strategies.Message{Topic: headers[topicField], Key: string(key), ID: headers[idField], Body: string(value), Op: headers[opField]}
	}
	f, _ := url.ParseQuery(string(value)) // what does not parse matches no operation, which is then reported
	return strategies.Message{Topic: f.Get(topicField), Key: f.Get(keyField), ID: f.Get(idField), Body: f.Get(bodyField), Op: f.Get(opField)}
}
