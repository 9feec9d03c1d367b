// Package sqlproto classifies SQL statements and tracks a connection's transaction, for the proxy decoders of all
// database adapters.
package sqlproto

import "github.com/commitgap/commitgap/models"

// A Dialect has the rules in which databases differ that matter for classifying statements.
type Dialect struct {
	models.SQLDialect
	EscapeStrings         bool // E'...' has backslash escapes
	NestedComments        bool
	DashCommentsNeedSpace bool // -- starts a comment only before whitespace

	ImplicitCommits    bool // DDL, BEGIN and LOCK TABLES commit the open transaction
	AutocommitVariable bool // SET autocommit; SET takes expressions
	DoTakesExpressions bool // otherwise DO takes a block of code
	PrepareTransaction bool // PREPARE TRANSACTION 'id'
	OpaqueFunctions    bool // without a [WriteDetector], a SELECT of a function is assumed to be able to write

	// ConfirmComment, if not empty, starts the statement with which a log reader saves its position.
	ConfirmComment string
}
