package sqlproto

import (
	"strings"
	"unicode"
)

// A Kind says which step a statement can be.
type Kind uint8

// The kinds of statement. Those from Modify to Confirm write.
const (
	Other   Kind = iota // never a step: settings, DDL, catalog and validation queries
	Read                // a step if it returns a row
	Modify              // a write that may match no row, which only its response shows
	Insert              // a write that is expected to affect a row
	Call                // may write without a row count: a step if it succeeds, unless a detector finds no write
	Confirm             // saves a log position
	Begin
	Commit
	Rollback
	AutocommitOn // commits, if autocommit was off
	AutocommitOff
	Prepare        // the first phase of a two-phase commit
	CommitPrepared // the second phase
)

// A Statement is the classification of one SQL statement.
type Statement struct {
	Kind     Kind
	Wire     string
	IsOpaque bool // it runs code that the proxy cannot see, and so may write

	runsUnnamedCode   bool         // DO and EXECUTE, whose code is not listed in functions
	functions         string       // the result of listFunctions; for CALL, the procedure
	call              *watchedCall // set for one execution, if a detector decides whether it writes
	commitsImplicitly bool         // it commits the open transaction before it runs
}

var writeVerbs = map[string]Kind{"INSERT": Insert, "REPLACE": Insert, "UPDATE": Modify, "DELETE": Modify, "MERGE": Modify}

// IsWriteVerb reports whether an upper-case keyword starts a statement that writes rows.
func IsWriteVerb(keyword string) bool { return writeVerbs[keyword] != Other }

// newStatement returns a statement whose Wire is verb and the printable start of tableName.
func newStatement(kind Kind, verb, tableName string) Statement {
	const maxNameLength = 64
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, tableName[:min(len(tableName), maxNameLength)])
	return Statement{Kind: kind, Wire: strings.TrimSpace(verb + " " + printable)}
}
