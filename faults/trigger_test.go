package faults_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
)

func TestTriggerCountsOnlyMatchingSteps(t *testing.T) {
	processes := []faults.Process{{Name: "app", Role: "app"}, {Name: "relay-1", Role: "relay"}, {Name: "relay-2", Role: "relay"}}
	senders := []int{0, 1, 2, 0, 2} // process index of each send
	for _, c := range []struct {
		process         string
		nth, firedIndex int
	}{{"", 1, 0}, {"", 2, 3}, {"app-1", 1, 0}, {"relay", 2, 2}, {"relay-2", 2, 4}, {"relay-1", 2, -1}} {
		var trigger faults.Trigger
		trigger.Reset([]faults.Fault{{Site: faults.Site{Process: c.process, Phase: faults.After, Step: faults.BrokerSend, Nth: c.nth}}}, processes)
		trigger.Step(0, faults.After, faults.BrokerSend) // not counted: the fault is not armed yet
		trigger.Arm(0, 0)
		var fired []bool
		for _, process := range senders {
			trigger.Step(process, faults.Before, faults.BrokerSend)
			trigger.Step(process, faults.After, faults.DBCommit)
			fired = append(fired, len(trigger.Step(process, faults.After, faults.BrokerSend)) > 0)
		}
		if firedIndex := slices.Index(fired, true); firedIndex != c.firedIndex || slices.Contains(fired[firedIndex+1:], true) {
			t.Errorf("%+v: fired at %v", c, fired)
		}
	}
}

func TestFaultJSONRoundTrip(t *testing.T) {
	expected := faults.Fault{
		Do: faults.Partition, To: faults.Broker, Direction: faults.Replies, For: 1500 * time.Millisecond,
		Site: faults.Site{Process: "relay", Operation: 2, Phase: faults.After, Step: faults.DBRead, Nth: 3},
	}
	var got faults.Fault
	data, err := json.Marshal(expected)
	if err == nil {
		err = json.Unmarshal(data, &got)
	}
	if err != nil || got != expected {
		t.Errorf("%s decoded as %s: %v", data, got, err)
	}
}
