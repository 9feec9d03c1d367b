package service

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

func noValues(string) (any, bool) { return nil, false }

// newRecord returns a record as the messages of the given operations see it.
func newRecord(record adapter.Record, specs ...*servicefile.Operation) *decodedRecord {
	document, _ := parseJSON(record.Value)
	r, v := &decodedRecord{Record: record, views: map[*servicefile.Message]*view{}}, &view{record.Value, document}
	for _, spec := range specs {
		for i, m := range spec.Messages {
			if m.Only == nil || r.passesFilter(m.Only, v, noValues) {
				r.views[&spec.Messages[i]] = v
			}
		}
	}
	return r
}

func addCommitted(registry *operationRegistry, spec *servicefile.Operation, rowID int) *operation {
	op := registry.add(spec, noValues)
	registry.storeRows(op, []row{{columns: map[string]any{"row.id": fmt.Sprint(rowID), "row.customer": "ann"}}})
	return op
}

func newSpec(tests ...*servicefile.Match) *servicefile.Operation {
	spec := &servicefile.Operation{Name: "order"}
	for _, test := range tests {
		spec.Messages = append(spec.Messages, servicefile.Message{Match: test})
	}
	return spec
}

func TestContainsMatchesWholeValuesOnly(t *testing.T) {
	const id = "0b998dd7-1111-2222-3333-444455556666"
	for _, c := range []struct {
		text, value string
		expected    bool
	}{
		{`{"id":12}`, "2", false}, {`{"id":21}`, `"id":2`, false}, {`a2b`, "2", false}, {`{"id":12,"n":2}`, "2", true},
		{`2`, "2", true}, {`order-2`, "2", true}, {"H" + id + "2", id, true}, {``, "2", false},
	} {
		if actual := containsWholeValue([]byte(c.text), []byte(c.value)); actual != c.expected {
			t.Errorf("containsWholeValue(%q, %q) = %t", c.text, c.value, actual)
		}
	}
}

func TestAmbiguousRecordIsNotCredited(t *testing.T) {
	for name, spec := range map[string]*servicefile.Operation{
		"value shared by operations":   newSpec(&servicefile.Match{Key: "${row.customer}"}),
		"two messages with one test":   newSpec(nil, nil),
		"short value in another field": newSpec(&servicefile.Match{Contains: "${row.id}"}),
	} {
		registry := newOperationRegistry()
		first, second := addCommitted(registry, spec, 1), addCommitted(registry, spec, 2)
		record := adapter.Record{Key: []byte("ann"), Value: fmt.Appendf(nil, `{"id":2,"quantity":1,"note":%q}`, second.id)}
		_, err := registry.credit(newRecord(record, spec))
		if !errors.As(err, new(*ambiguousMatchError)) || slices.Max(slices.Concat(first.deliveryCounts, second.deliveryCounts)) != 0 {
			t.Errorf("%s: error %v, delivery counts %v and %v", name, err, first.deliveryCounts, second.deliveryCounts)
		}
	}
}

func TestBatchIsCreditedOnceToEachOperationAsItsRowIsFound(t *testing.T) {
	spec, registry := newSpec(&servicefile.Match{Contains: `"orderId":${row.id}`}), newOperationRegistry()
	first, second := addCommitted(registry, spec, 1), registry.add(spec, noValues)
	record := newRecord(adapter.Record{Value: []byte(`[{"orderId":1},{"orderId":2}]`)}, spec)
	for _, expected := range []*operation{first, second} {
		if matches, err := registry.credit(record); err != nil || len(matches) != 1 || matches[0].operation != expected {
			t.Fatalf("matches %+v, error %v", matches, err)
		}
		registry.storeRows(second, []row{{columns: map[string]any{"row.id": "2"}}})
	}
	if first.deliveryCounts[0] != 1 || second.deliveryCounts[0] != 1 {
		t.Errorf("delivery counts %v and %v", first.deliveryCounts, second.deliveryCounts)
	}
}

// Whatever the tests and the records, each message is credited exactly with its own records, or a record is refused.
func TestDeliveryCountsEqualRecordsSent(t *testing.T) {
	unique := []*servicefile.Match{nil, {Contains: "${n}"}, {Contains: `"orderId":${row.id}`}, {JSON: "/orderId", Is: "${row.id}"}, {Header: "id", Is: "${id}"}}
	ambiguous := []*servicefile.Match{{Contains: "${row.id}"}, {Key: "${row.customer}"}}
	rapid.Check(t, func(t *rapid.T) {
		test := rapid.SampledFrom(slices.Concat(unique, ambiguous)).Draw(t, "match")
		spec := newSpec(slices.Repeat([]*servicefile.Match{test}, rapid.IntRange(1, 3).Draw(t, "messageCount"))...)
		hasFilters := rapid.Bool().Draw(t, "hasFilters")
		for i := range spec.Messages {
			if hasFilters {
				spec.Messages[i].Only = &servicefile.Match{Header: "type", Is: servicefile.Template(fmt.Sprint("type", i))}
			}
		}
		registry, expected := newOperationRegistry(), map[*operation][]int{}
		for _, rowID := range rapid.SliceOfNDistinct(rapid.IntRange(1, 25), 1, 8, rapid.ID).Draw(t, "rowIDs") {
			expected[addCommitted(registry, spec, rowID)] = make([]int, len(spec.Messages))
		}
		for range rapid.IntRange(0, 20).Draw(t, "recordCount") {
			op := registry.list()[rapid.IntRange(0, len(expected)-1).Draw(t, "operation")]
			message := rapid.IntRange(0, len(spec.Messages)-1).Draw(t, "message")
			n, _ := op.values("n")
			value := fmt.Sprintf(`{"orderId":%s,"quantity":%d,"note":%q,"n":%d}`,
				op.rows[0].columns["row.id"], rapid.IntRange(1, 25).Draw(t, "quantity"), strings.ToUpper(op.id), n)
			record := adapter.Record{Key: []byte("ann"), Value: []byte(value), Headers: map[string]string{"id": op.id, "type": fmt.Sprint("type", message)}}
			if _, err := registry.credit(newRecord(record, spec)); err == nil {
				expected[op][message]++
			} else if slices.Contains(unique, test) && (hasFilters || len(spec.Messages) == 1) {
				t.Fatalf("a record that identifies one message was refused: %v", err)
			}
		}
		for op, counts := range expected {
			if !slices.Equal(op.deliveryCounts, counts) {
				t.Fatalf("delivery counts %v, records sent %v", op.deliveryCounts, counts)
			}
		}
	})
}
