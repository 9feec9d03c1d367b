package postgres

import (
	"context"
	"crypto/rand"
	"database/sql"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/commitgap/commitgap/live/internal/sqldb"
)

var (
	// sourceSettingPattern matches a statement of a dump that PostgreSQL before 17 rejects.
	sourceSettingPattern = regexp.MustCompile(`(?m)^SET transaction_timeout = 0;$`)
	restrictPattern      = regexp.MustCompile(`(?m)^\\(un)?restrict \w+$`)
	// localConnectPattern matches the forms of \connect that name a database and nothing else.
	localConnectPattern = regexp.MustCompile(`(?m)^\\c(onnect)? +(\w[\w$-]*|"[\w$ -]+"|-reuse-previous=on "dbname='[^'"\\]*'") *;?$`)
	// externalCommandPattern matches psql's commands that can connect elsewhere, also inside a string or a comment.
	externalCommandPattern = regexp.MustCompile(`(?i)\\(!|(c|connect|i|ir|include|include_relative)\b)`)
	clientErrorPattern     = regexp.MustCompile(`(?ms)^psql:<stdin>:(\d+): ((?:ERROR|FATAL|error): .*)`)
	missingRolePattern     = regexp.MustCompile(`^ERROR: +role "(.+)" does not exist`)
)

// A migrator implements [sqldb.Migrator] for psql.
type migrator struct {
	*sqldb.Session
	missingRoles []string                 // that the scripts use and do not create
	options      map[string]scriptOptions // by path
}

// scriptOptions are enabled by a failure that shows the need for them.
type scriptOptions struct {
	singleTransaction bool
	withoutRestrict   bool // for a psql older than the \restrict command
}

func (m *migrator) BuildClientInput(script sqldb.Script) (input []byte, arguments []string) {
	input = sqldb.RemoveMatches(script.Text, sourceSettingPattern)
	options := m.options[script.Path]
	// Only psql can distinguish a command from the same text in a string, so it is told to reject all commands.
	isRestricted := externalCommandPattern.Match(sqldb.RemoveMatches(input, localConnectPattern))
	if isRestricted {
		arguments = append(arguments, `--command=\restrict `+rand.Text())
	}
	if isRestricted || options.withoutRestrict {
		input = sqldb.RemoveMatches(input, restrictPattern)
	}
	if options.singleTransaction {
		arguments = append(arguments, "--single-transaction")
	}
	return input, append(arguments, "--file=-")
}

func (*migrator) ParseError(script sqldb.Script, output string) *sqldb.ScriptError {
	failure := &sqldb.ScriptError{Path: script.Path, Message: output}
	if match := clientErrorPattern.FindStringSubmatch(output); match != nil {
		failure.Line, _ = strconv.Atoi(match[1])
		failure.Message = match[2]
	}
	if strings.Contains(failure.Message, "backslash commands are restricted") || failure.Line == 0 && strings.Contains(output, `\restrict`) {
		failure.Message += "\nA script cannot use \\i, \\! or a \\connect with more than a database name, since they can reach another server. " +
			"List each included file under migrate"
	}
	return failure
}

func (m *migrator) RecordWorkaround(script sqldb.Script, failure *sqldb.ScriptError) bool {
	if match := missingRolePattern.FindStringSubmatch(failure.Message); match != nil && !slices.Contains(m.missingRoles, match[1]) {
		m.missingRoles = append(m.missingRoles, match[1])
		return true
	}
	previous := m.options[script.Path]
	m.options[script.Path] = scriptOptions{
		withoutRestrict:   previous.withoutRestrict || strings.Contains(failure.Message, `invalid command \restrict`),
		singleTransaction: previous.singleTransaction || strings.Contains(failure.Message, "can only be used in transaction blocks"),
	}
	return m.options[script.Path] != previous
}

func (m *migrator) RecreateDatabase(ctx context.Context) error {
	err := m.WithDatabase("template1", func(db *sql.DB) error {
		// Sorted, the databases are dropped before the roles that own them.
		statements, err := sqldb.CollectValues[string](ctx, db, `SELECT format('DROP DATABASE %I WITH (FORCE)', datname) FROM pg_database
WHERE NOT datistemplate UNION SELECT format('DROP ROLE %I', rolname) FROM pg_roles WHERE oid >= 16384 ORDER BY 1`)
		if err != nil {
			return err
		}
		statements = append(statements, "CREATE DATABASE "+QuoteIdentifier(m.Server.Database))
		for _, role := range m.missingRoles {
			statement := "CREATE ROLE " + QuoteIdentifier(role)
			if role == "postgres" { // the usual superuser, whose functions and event triggers rely on that
				statement += " SUPERUSER"
			}
			statements = append(statements, statement)
		}
		return sqldb.ExecAll(ctx, db, statements...)
	})
	if err != nil {
		return err
	}
	return m.SelectDatabase(m.Server.Database)
}

func (m *migrator) ListPopulatedDatabases(ctx context.Context, script sqldb.Script) (populated []string, err error) {
	if !localConnectPattern.Match(script.Text) {
		return nil, nil
	}
	names, err := sqldb.CollectValues[string](ctx, m.DB(), "SELECT datname FROM pg_database WHERE NOT datistemplate ORDER BY 1")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		var hasTables bool
		err := m.WithDatabase(name, func(db *sql.DB) error {
			return db.QueryRowContext(ctx, "SELECT EXISTS ("+userColumnsQuery+")").Scan(&hasTables)
		})
		if err != nil {
			return nil, err
		}
		if hasTables {
			populated = append(populated, name)
		}
	}
	return populated, nil
}
