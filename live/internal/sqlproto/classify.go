package sqlproto

import (
	"slices"
	"strings"
)

// Classify returns the non-empty statements of text.
func (d *Dialect) Classify(text string) (statements []Statement) {
	for l := (lexer{dialect: d, text: text}); l.peek() != (token{}); {
		if !l.accept(";") {
			commitsImplicitly := d.ImplicitCommits && l.peekImplicitCommit()
			s := l.classifyStatement()
			s.commitsImplicitly = commitsImplicitly
			statements = append(statements, s)
			for !l.isAtStatementEnd() {
				l.next()
			}
		}
	}
	if d.ConfirmComment != "" && len(statements) == 1 && strings.HasPrefix(text, d.ConfirmComment) {
		statements[0].Kind = Confirm
	}
	return statements
}

// ClassifyFirst returns the first statement of text, or the zero Statement.
func (d *Dialect) ClassifyFirst(text string) Statement {
	return append(d.Classify(text), Statement{})[0]
}

func (l *lexer) isAtStatementEnd() bool {
	next := l.peek()
	return next == token{} || next.is(";")
}

// peekImplicitCommit reports whether the next statement is one of the implicit commits that a service may use.
func (l *lexer) peekImplicitCommit() bool {
	lookahead := *l
	switch verb := lookahead.next(); {
	case verb.is("START"):
		return lookahead.accept("TRANSACTION")
	case verb.is("CREATE", "DROP"):
		return !lookahead.accept("TEMPORARY", "PREPARE")
	default:
		return verb.is("BEGIN", "ALTER", "RENAME", "TRUNCATE") || verb.is("LOCK") && lookahead.accept("TABLE", "TABLES")
	}
}

// classifyStatement classifies the next statement, and stops somewhere within it.
func (l *lexer) classifyStatement() Statement {
	if l.peek().is("SELECT", "WITH", "(") {
		functions := l.listFunctions()
		s := l.classifyQuery()
		if s.Kind <= Read {
			s.functions = functions
		}
		return s
	}
	switch verb := strings.ToUpper(l.next().text); verb {
	case "INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE":
		return l.classifyWrite(verb)
	case "COPY":
		return l.classifyCopy()
	case "LOAD":
		if l.skipPast("TABLE") {
			return newStatement(Insert, verb, l.readTable().name)
		}
	case "TABLE":
		if table := l.readTable(); !table.isCatalog {
			return newStatement(Read, "SELECT", table.name)
		}
	case "FETCH":
		return Statement{Kind: Read, Wire: verb}
	case "CALL":
		return Statement{Kind: Call, Wire: verb, functions: strings.ToLower(l.readTable().name)}
	case "DO", "EXECUTE":
		if l.dialect.DoTakesExpressions && verb == "DO" {
			return Statement{Wire: verb, functions: l.listFunctions()}
		}
		return Statement{Wire: verb, IsOpaque: true, runsUnnamedCode: true}
	case "PREPARE":
		if l.dialect.PrepareTransaction && l.accept("TRANSACTION") && l.accept("'") {
			return Statement{Kind: Prepare, Wire: "PREPARE TRANSACTION"}
		}
	case "SET":
		if l.dialect.AutocommitVariable {
			return l.classifySet()
		}
	case "CREATE":
		if l.skipPast("BEGIN") {
			l.text = "" // the semicolons in a routine's body do not end the statement
		}
	case "XA":
		return l.classifyXA()
	case "START":
		if l.accept("TRANSACTION") {
			return Statement{Kind: Begin}
		}
	default:
		return l.classifyTransactionControl(verb)
	}
	return Statement{}
}

func (l *lexer) classifyXA() Statement {
	switch verb := l.next(); {
	case verb.is("START", "BEGIN"):
		return Statement{Kind: Begin}
	case verb.is("PREPARE"):
		return Statement{Kind: Prepare, Wire: "XA PREPARE"}
	case verb.is("ROLLBACK"):
		return Statement{Kind: Rollback}
	case !verb.is("COMMIT"):
		return Statement{}
	case l.skipPast("PHASE"):
		return Statement{Kind: Commit, Wire: "COMMIT"}
	default:
		return Statement{Kind: CommitPrepared, Wire: "XA COMMIT"}
	}
}

func (l *lexer) classifyTransactionControl(verb string) Statement {
	switch verb {
	case "BEGIN":
		return Statement{Kind: Begin}
	case "COMMIT", "END":
		if l.accept("PREPARED") {
			return Statement{Kind: CommitPrepared, Wire: "COMMIT PREPARED"}
		}
		return Statement{Kind: Commit, Wire: "COMMIT"}
	case "ROLLBACK", "ABORT":
		if !l.skipPast("TO") {
			return Statement{Kind: Rollback}
		}
	}
	return Statement{}
}

func (l *lexer) classifySet() Statement {
	functions := l.listFunctions()
	if !l.skipPast("autocommit") || !l.accept("=") {
		return Statement{functions: functions}
	}
	if l.accept("0", "OFF", "FALSE") {
		return Statement{Kind: AutocommitOff}
	}
	return Statement{Kind: AutocommitOn, Wire: "SET autocommit"}
}

func (l *lexer) classifyWrite(verb string) Statement {
	for l.accept("INTO", "FROM", "ONLY", "IGNORE", "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK") {
		continue
	}
	return newStatement(writeVerbs[verb], verb, l.readTable().name)
}

func (l *lexer) classifyCopy() Statement {
	if l.peek().is("(") {
		return l.classifyQuery()
	}
	table := l.readTable()
	if l.skipPast("FROM") {
		return newStatement(Insert, "COPY", table.name)
	}
	return newStatement(Read, "COPY", table.name)
}

// classifyQuery classifies a SELECT or a WITH as the write that it contains, if any. Otherwise it is a read if it
// selects from some table and from none in the catalog, which excludes the queries of connection pools and drivers.
func (l *lexer) classifyQuery() Statement {
	var (
		isWith                      = l.peek().is("WITH")
		readsCatalog, callsFunction bool
		write, read                 Statement
		previous                    token
		isInSelect                  = []bool{false} // by parenthesis depth; FROM also occurs in EXTRACT(... FROM ...)
	)
	for !l.isAtStatementEnd() {
		t, depth := l.next(), len(isInSelect)-1
		switch {
		case t.is("("):
			isInSelect = append(isInSelect, false)
		case t.is(")"):
			isInSelect = isInSelect[:max(depth, 1)]
		case t.is("SELECT"):
			isInSelect[depth] = true
		case isWith && previous.is("(", ")") && t.is("INSERT", "UPDATE", "DELETE", "MERGE") && !l.peek().is("("):
			if nested := l.classifyWrite(strings.ToUpper(t.text)); nested.Kind >= write.Kind {
				write = nested
			}
		case isInSelect[depth] && t.is("FROM", "JOIN") && !previous.is("DISTINCT"):
			l.accept("ONLY", "LATERAL")
			table := l.readTable()
			readsCatalog = readsCatalog || table.isCatalog
			if read.Kind == Other && table.name != "" && !table.isBuiltIn() {
				read = newStatement(Read, "SELECT", table.name)
				callsFunction = l.peek().is("(")
			}
		case t.isIdentifier && depth == 0 && read.Kind == Other && previous.is("SELECT", ".") && l.peek().is("(") && !isCatalogName(t.text):
			callsFunction = true
		}
		previous = t
	}
	switch {
	case write.Kind != Other:
		return write
	case readsCatalog:
		return Statement{}
	default:
		read.IsOpaque = callsFunction && l.dialect.OpaqueFunctions
		return read
	}
}

// skipPast consumes tokens up to and including keyword, or up to the statement's end if keyword is absent.
func (l *lexer) skipPast(keyword string) (found bool) {
	for !l.isAtStatementEnd() {
		if l.next().is(keyword) {
			return true
		}
	}
	return false
}

type table struct {
	name      string // without its schema
	isCatalog bool
}

// isBuiltIn reports whether the table generates its rows.
func (t table) isBuiltIn() bool {
	return token{text: t.name}.is("dual", "unnest", "generate_series", "current_schema", "version")
}

func (l *lexer) readTable() (t table) {
	for l.peek().isIdentifier {
		t.name = l.next().text
		isSchema := l.accept(".")
		t.isCatalog = t.isCatalog || isCatalogName(t.name) || isSchema && slices.Contains(systemSchemas, strings.ToLower(t.name))
		if !isSchema {
			break
		}
	}
	return t
}

var systemSchemas = []string{"information_schema", "performance_schema", "mysql", "sys"}

func isCatalogName(name string) bool { return len(name) > 3 && strings.EqualFold(name[:3], "pg_") }
