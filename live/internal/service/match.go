package service

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// minUniqueLength is the length from which a value is taken not to occur in a record by chance. ${n} has nine digits.
const minUniqueLength = 9

// A match says that a record is one message of one operation.
type match struct {
	operation *operation
	message   int    // an index into the operation's Messages
	value     string // by which the record was identified
}

func (m match) path() string {
	return fmt.Sprintf("operations.%s.messages[%d]", m.operation.Name, m.message)
}

// allowsBatch reports whether the record can carry other operations too. That needs a search for a value that does not
// occur by chance: an exact test that passes for two operations identifies neither.
func (m match) allowsBatch() bool {
	test := m.operation.Messages[m.message].Match
	return test == nil || test.Contains != "" && len(m.value) >= minUniqueLength
}

// An ambiguousMatchError says that the service file cannot tell which of two messages a record is.
type ambiguousMatchError struct{ first, second match }

func (e *ambiguousMatchError) Error() string {
	if e.first.operation == e.second.operation {
		return fmt.Sprintf("match does not identify one message: a record is both %s and %s, so a duplicate of one would hide the loss of the other; "+
			"tell them apart with only or match", e.first.path(), e.second.path())
	}
	return fmt.Sprintf("match does not identify one operation: a record matches %s by %q and another operation's %s by %q, so it would hide a loss; "+
		"match on a value that is unique to the operation, or tell the kinds of record apart with only",
		e.first.path(), e.first.value, e.second.path(), e.second.value)
}

// findMatches returns the messages that a record is, as far as the operations' rows are known: several, if it is a batch.
func (r *decodedRecord) findMatches(operations []*operation) ([]match, error) {
	var matches []match
	for _, op := range operations {
		for i := range op.Messages {
			value, ok := r.matchMessage(op, &op.Messages[i])
			if !ok {
				continue
			}
			next := match{op, i, value}
			for _, other := range matches {
				if other.operation == op || other.value == value || !other.allowsBatch() || !next.allowsBatch() {
					return nil, &ambiguousMatchError{other, next}
				}
			}
			matches = append(matches, next)
		}
	}
	return matches, nil
}

// matchMessage returns the value by which the record is one message of an operation.
func (r *decodedRecord) matchMessage(op *operation, m *servicefile.Message) (value string, ok bool) {
	v := r.views[m]
	if v == nil {
		return "", false
	}
	if m.Match == nil {
		return op.id, r.containsAnywhere(v, op.id) || r.containsAnywhere(v, strings.ToUpper(op.id))
	}
	scopes := []servicefile.Values{op.values}
	for _, row := range op.rows {
		scopes = append(scopes, withValues(op.values, row.columns))
	}
	for _, values := range scopes {
		value, err := expandExpectedValue(m.Match, values)
		if err == nil && r.passesTest(m.Match, v, value, containsWholeValue) {
			return value, true
		}
	}
	return "", false
}

// passesFilter reports whether a message's only lets the record through.
func (r *decodedRecord) passesFilter(only *servicefile.Match, v *view, values servicefile.Values) bool {
	expected, err := expandExpectedValue(only, values)
	return err == nil && r.passesTest(only, v, expected, bytes.Contains)
}

// expandExpectedValue returns the text that a test looks for. It fails for a column of a row that is not known.
func expandExpectedValue(test *servicefile.Match, values servicefile.Values) (string, error) {
	return (test.Is + test.Key + test.Contains).Text(values) // only one is set
}

func (r *decodedRecord) passesTest(test *servicefile.Match, v *view, expected string, contains func(text, value []byte) bool) bool {
	switch {
	case expected == "":
		return false
	case test.Header != "":
		return r.Headers[test.Header] == expected
	case test.Key != "":
		return string(r.Key) == expected
	case test.Contains != "":
		return contains(v.value, []byte(expected))
	}
	value, found := resolvePointer(v.document, test.JSON)
	return found && formatValue(value) == expected
}

// containsWholeValue is [bytes.Contains], except that 2 is not found in 12, nor "id":2 in "id":21. A value of a UUID's
// length needs no boundary, since binary encodings put arbitrary bytes around it.
func containsWholeValue(text, value []byte) bool {
	const uuidLength = 36
	isWordByte := func(b byte) bool { return '0' <= b && b <= '9' || 'a' <= b|0x20 && b|0x20 <= 'z' }
	needsBoundary := len(value) != uuidLength || bytes.Count(value, []byte("-")) != 4
	for from := 0; ; from++ {
		offset := bytes.Index(text[from:], value)
		if offset < 0 {
			return false
		}
		from += offset
		end := from + len(value)
		continuesBefore := from > 0 && isWordByte(text[from-1]) && isWordByte(value[0])
		continuesAfter := end < len(text) && isWordByte(text[end]) && isWordByte(value[len(value)-1])
		if !needsBoundary || !continuesBefore && !continuesAfter {
			return true
		}
	}
}

func (r *decodedRecord) containsAnywhere(v *view, id string) bool {
	for _, header := range r.Headers {
		if strings.Contains(header, id) {
			return true
		}
	}
	return bytes.Contains(r.Key, []byte(id)) || bytes.Contains(v.value, []byte(id))
}

// needsRowToMatch reports whether some message of the operation can be matched only once its row is known.
func (op *operation) needsRowToMatch() bool {
	return len(op.rows) == 0 && slices.ContainsFunc(op.Messages, func(m servicefile.Message) bool {
		if m.Match == nil {
			return false
		}
		_, err := expandExpectedValue(m.Match, op.values)
		return err != nil
	})
}
