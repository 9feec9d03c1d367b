package sqlproto

import (
	"slices"
	"strings"

	"github.com/commitgap/commitgap/live/internal/proxy"
)

// A WriteDetector queries the server for what the protocol does not show: whether a function, a procedure or a DO block
// wrote. It is called before a statement of sessionID is forwarded, with the lower-case names of the functions that the
// statement may call, or with none if it always runs code. It returns nil if none of them can write, and otherwise a
// function that is called once the statement has succeeded.
type WriteDetector func(sessionID uint32, functions []string) (hasWritten func(inTransaction bool) bool)

// A CallTracker predicts whether one process's calls of server-side code write. A call has a Before step unless it has
// more often written nothing, as an idle poll does.
type CallTracker struct {
	Detector WriteDetector                    // nil disables tracking
	scores   proxy.BoundedMap[Statement, int] // the executions that wrote, minus those that did not
}

// A watchedCall is one execution of a statement that may write through server-side code.
type watchedCall struct {
	tracker      *CallTracker
	key          Statement
	hasWritten   func(inTransaction bool) bool
	expectsWrite bool
}

// watchCall returns s, with its call set if the detector must decide whether it writes.
func (t *CallTracker) watchCall(sessionID uint32, s Statement) Statement {
	var functions []string
	switch {
	case t.Detector == nil:
		return s
	case s.Kind == Call || s.runsUnnamedCode:
	case s.functions != "":
		functions = strings.Split(s.functions, ",")
	default:
		return s
	}
	hasWritten := t.Detector(sessionID, functions)
	if hasWritten == nil {
		s.IsOpaque = false
		return s
	}
	s.call = &watchedCall{tracker: t, key: s, hasWritten: hasWritten, expectsWrite: t.scores.Get(s) >= 0}
	return s
}

// IsWatchedCall reports whether a detector decides if this execution of s writes.
func (s Statement) IsWatchedCall() bool { return s.call != nil }

// RecordCall updates the prediction for s, if it is a watched call.
func (s Statement) RecordCall(wrote bool) {
	const maxScore = 3 // bounds the Before steps of a poll that has become idle
	if s.call == nil {
		return
	}
	s.call.tracker.scores.Update(s.call.key, func(score int) int {
		if wrote {
			return min(score+1, maxScore)
		}
		return score - 1
	})
}

// resolveCall reclassifies a watched call as a write, or as a statement that does not write.
func (s Statement) resolveCall(wrote bool) Statement {
	switch {
	case wrote && s.Wire == "":
		name, _, _ := strings.Cut(s.functions, ",")
		return newStatement(Call, "SELECT", name)
	case wrote:
		s.Kind = Call
	case s.Kind == Call:
		s.Kind = Read
	}
	return s
}

// listFunctions returns the lower-case names that precede a parenthesis in the next statement, separated by commas, and
// consumes nothing.
func (l *lexer) listFunctions() string {
	const maxFunctionCount = 32
	var names []string
	for lookahead := *l; !lookahead.isAtStatementEnd() && len(names) < maxFunctionCount; {
		t := lookahead.next()
		if !t.isIdentifier || isCatalogName(t.text) || !lookahead.peek().is("(") || t.is(parenthesisKeywords...) {
			continue
		}
		if name := strings.ToLower(t.text); !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, ",")
}

// parenthesisKeywords are common words before a parenthesis that name no user function. Skipping them saves a query.
var parenthesisKeywords = []string{
	"SELECT", "FROM", "JOIN", "ON", "WHERE", "AND", "OR", "NOT", "IN", "ANY", "ALL", "EXISTS", "AS", "VALUES", "OVER", "USING",
	"CAST", "COALESCE", "COUNT", "MIN", "MAX", "SUM", "NOW", "VERSION",
}
