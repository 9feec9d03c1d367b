package models

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestServerNamesRoundTripInLowerCase(t *testing.T) {
	type servers struct {
		B Broker
		D Database
	}
	for text, expected := range map[string]servers{
		`{"B":"Kafka","D":"POSTGRES"}`:  {},
		`{"B":"RocketMQ","D":"MySQL"}`:  {RocketMQ, MySQL},
		`{"B":"RabbitMQ","D":"sqlite"}`: {"rabbitmq", "sqlite"},
	} {
		var actual servers
		err := json.Unmarshal([]byte(text), &actual)
		encoded, _ := json.Marshal(actual)
		if err != nil || actual != expected || !strings.EqualFold(string(encoded), text) {
			t.Errorf("%s decoded to %#v (%v) and encoded to %s, expected %#v", text, actual, err, encoded, expected)
		}
	}
}

func TestMalformedServerNamesAreRejected(t *testing.T) {
	for _, name := range []string{"", "a b", "<b>", "../x", "kafka\n", strings.Repeat("x", 33)} {
		if new(Broker).UnmarshalText([]byte(name)) == nil || new(Database).UnmarshalText([]byte(name)) == nil {
			t.Errorf("name %q was accepted", name)
		}
	}
}
