// Package historytest builds histories for tests.
package historytest

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

var tokenPattern = regexp.MustCompile(`^([a-z-]+)(\d*)(?:[.v](\d+))?$`)

// Parse builds a history from tokens, one millisecond apart, with a recovery timeout of one second. In operations, "k1"
// is an operation on key 1, "k1.2" one with two messages, "p1" a probe, "r1" a rollback, and "t1.2" one with a topic
// per message. For events, see eventsByToken: "c2v3" is operation 2 observed committed as version 3, "d2.1" its second
// message, "row2" a row that only the final reads return, "wait" a whole recovery timeout, and "end" the final reads.
// "d2@1/3" is a record on partition 1 of 3, and "d2@1/3/6" one on a topic that has grown from 3 partitions to 6.
func Parse(operations, events string) *models.History {
	h := &models.History{
		Format: models.Format, Scenario: "scripted", Subject: "subject", World: models.Sim, Timers: models.Timers{Deadline: faults.Duration(time.Second)},
		Processes: []faults.Process{{Name: "app", Role: "app"}},
	}
	parse := func(text string) (string, int, int64, bool) {
		parts := tokenPattern.FindStringSubmatch(text)
		first, _ := strconv.Atoi(parts[2])
		n, _ := strconv.ParseInt(parts[3], 10, 64)
		return parts[1], first, n, parts[3] != ""
	}
	for _, text := range strings.Fields(operations) {
		operationType, key, messages, hasCount := parse(text)
		if !hasCount {
			messages = 1
		}
		o := models.Operation{Key: key, Messages: int(messages), Probe: operationType == "p", Rollback: operationType == "r"}
		for n := 0; operationType == "t" && n < o.Messages; n++ {
			o.Topics = append(o.Topics, "topic-"+strconv.Itoa(n))
		}
		h.Operations = append(h.Operations, o)
	}
	eventsByToken := map[string]models.Event{
		"i": {Type: models.Invoked}, "ok": {Type: models.Answered, Outcome: models.Succeeded}, "no": {Type: models.Answered, Outcome: models.Failed},
		"lost": {Type: models.Answered}, "in": {Type: models.Answered, Outcome: models.Accepted}, "c": {Type: models.Committed}, "d": {Type: models.Delivered},
		"x": {Type: models.Corrupted}, "absent": {Type: models.Absent}, "parked": {Type: models.Parked}, "first": {Type: models.FirstRead},
		"second": {Type: models.SecondRead}, "unsound": {Type: models.Unsound, Note: "an invalid reason"},
		"stage": {Type: models.StageBegan}, "timeout": {Type: models.TimedOut}, "fault": {Type: models.FaultFired},
	}
	var now time.Duration
	var rows []models.Event
	add := func(e models.Event) {
		now += time.Millisecond
		e.At = now
		h.Events = append(h.Events, e)
	}
	for _, text := range strings.Fields(events) {
		text, placement, placed := strings.Cut(text, "@")
		if placed {
			h.Placements = append(h.Placements, parsePlacement(placement, len(h.Events)))
		}
		name, op, n, _ := parse(text)
		e, known := eventsByToken[name]
		e.Op, e.N = int32(op), n
		switch name {
		case "wait":
			now += time.Second
		case "plan":
			h.Faults = append(h.Faults, faults.Spec{Do: faults.Kill, After: faults.DBCommit}.Fault())
		case "stage", "timeout", "fault":
			add(models.Event{Type: e.Type, N: int64(op)})
		case "row":
			rows = append(rows, e)
		case "c":
			rows = append(rows, e)
			add(e)
		case "end":
			add(models.Event{Type: models.StageBegan, N: models.StageRead})
			for _, read := range []models.EventType{models.FirstRead, models.SecondRead} {
				for _, row := range rows {
					row.Type = read
					add(row)
				}
			}
		default:
			if !known {
				panic("unknown token: " + text)
			}
			add(e)
		}
	}
	return h
}

func parsePlacement(text string, event int) models.Placement {
	var numbers []int
	for field := range strings.SplitSeq(text, "/") {
		number, _ := strconv.Atoi(field)
		numbers = append(numbers, number)
	}
	return models.Placement{Event: event, Partition: numbers[0], PartitionCounts: numbers[1:]}
}

// FormatAnomalies lists anomalies as "lost 2, stalled 3@2".
func FormatAnomalies(anomalies []models.Anomaly) string {
	var words []string
	for _, a := range anomalies {
		text := a.Kind.String() + " " + strconv.Itoa(a.Operation)
		if a.Stage != 0 {
			text += "@" + strconv.Itoa(a.Stage)
		}
		words = append(words, text)
	}
	return strings.Join(words, ", ")
}
