package mysql

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/commitgap/commitgap/live/internal/sqldb"
)

var (
	// sourceSettingPattern matches a statement of a dump that MySQL rejects when two dumps come from one server.
	sourceSettingPattern  = regexp.MustCompile(`(?m)^SET @@GLOBAL\.GTID_PURGED=[^;]*;$`)
	clientErrorPattern    = regexp.MustCompile(`(?ms)^(ERROR[^\n:]*?) at line (\d+)(: .*)`)
	missingDefinerPattern = regexp.MustCompile(`^ERROR 1449 .*\('(.*)'@'(.*)'\) does not exist`)
	granteePattern        = regexp.MustCompile("(?is)\\bGRANT\\b[^;]*?\\bTO\\s+['\"`]?([^'\"`@\\s;,]+)['\"`]?(?:@['\"`]?([^'\"`\\s;,]+))?")
	compoundBodyPattern   = regexp.MustCompile(`(?is)\bCREATE\b[^;]*\b(TRIGGER|PROCEDURE|FUNCTION|EVENT)\b[^;]*\bBEGIN\b`)
	delimiterPattern      = regexp.MustCompile(`(?im)^\s*DELIMITER\s`)
)

// A migrator implements [sqldb.Migrator] for the mysql client.
type migrator struct {
	*sqldb.Session
	initialDatabase string
	missingAccounts []userAccount // that the scripts use and do not create
	// isSingleBatch has the paths of the scripts that the server must split into statements, since they have a compound
	// statement and no DELIMITER.
	isSingleBatch map[string]bool
}

func (m *migrator) BuildClientInput(script sqldb.Script) (input []byte, arguments []string) {
	if m.isSingleBatch[script.Path] {
		arguments = []string{"--delimiter=$" + rand.Text()[:12]}
	}
	return sqldb.RemoveMatches(script.Text, sourceSettingPattern), arguments
}

func (m *migrator) ParseError(script sqldb.Script, output string) *sqldb.ScriptError {
	failure := &sqldb.ScriptError{Path: script.Path, Message: output}
	if match := clientErrorPattern.FindStringSubmatch(output); match != nil {
		failure.Message = match[1] + match[3]
		if !m.isSingleBatch[script.Path] { // otherwise it is the line on which the batch starts
			failure.Line, _ = strconv.Atoi(match[2])
		}
	}
	return failure
}

func (m *migrator) RecordWorkaround(script sqldb.Script, failure *sqldb.ScriptError) bool {
	if account, ok := findMissingAccount(script, failure); ok && !slices.Contains(m.missingAccounts, account) {
		m.missingAccounts = append(m.missingAccounts, account)
		return true
	}
	if !m.isSingleBatch[script.Path] && strings.HasPrefix(failure.Message, "ERROR 1064 ") &&
		compoundBodyPattern.Match(script.Text) && !delimiterPattern.Match(script.Text) {
		m.isSingleBatch[script.Path] = true
		return true
	}
	return false
}

// findMissingAccount returns the account whose absence caused failure.
func findMissingAccount(script sqldb.Script, failure *sqldb.ScriptError) (userAccount, bool) {
	if match := missingDefinerPattern.FindStringSubmatch(failure.Message); match != nil {
		return userAccount{name: match[1], host: match[2]}, true
	}
	// The error for a GRANT to a missing user does not name the user.
	if strings.HasPrefix(failure.Message, "ERROR 1410 ") && failure.Line > 0 {
		lines := bytes.SplitN(script.Text, []byte("\n"), failure.Line)
		if match := granteePattern.FindSubmatch(lines[len(lines)-1]); match != nil {
			return userAccount{name: string(match[1]), host: cmp.Or(string(match[2]), "%")}, true
		}
	}
	return userAccount{}, false
}

func (m *migrator) RecreateDatabase(ctx context.Context) error {
	err := m.WithDatabase("", func(db *sql.DB) error {
		names, err := sqldb.CollectValues[string](ctx, db, "SELECT schema_name FROM information_schema.schemata WHERE schema_name NOT IN "+systemSchemas+" ORDER BY 1")
		if err != nil {
			return err
		}
		accounts, err := sqldb.CollectRows(ctx, db, scanAccount,
			"SELECT user, host FROM mysql.user WHERE CONCAT(user, '@', host) NOT IN (CURRENT_USER(), 'root@localhost') AND user NOT LIKE 'mysql.%'")
		if err != nil {
			return err
		}
		var statements []string
		for _, name := range names {
			statements = append(statements, "DROP DATABASE "+QuoteIdentifier(name))
		}
		for _, account := range accounts {
			statements = append(statements, "DROP USER "+account.String())
		}
		return sqldb.ExecAll(ctx, db, append(statements, "CREATE DATABASE "+QuoteIdentifier(m.initialDatabase))...)
	})
	if err != nil {
		return err
	}
	if err := m.SelectDatabase(m.initialDatabase); err != nil {
		return err
	}
	return createAccounts(ctx, m.DB(), m.missingAccounts)
}

func (m *migrator) ListPopulatedDatabases(ctx context.Context, _ sqldb.Script) ([]string, error) {
	return sqldb.CollectValues[string](ctx, m.DB(),
		"SELECT DISTINCT table_schema FROM information_schema.tables WHERE table_schema NOT IN "+systemSchemas+" ORDER BY 1")
}

type userAccount struct{ name, host string }

func (a userAccount) String() string { return QuoteIdentifier(a.name) + "@" + QuoteIdentifier(a.host) }

func scanAccount(rows *sql.Rows, a *userAccount) error { return rows.Scan(&a.name, &a.host) }

// createAccounts creates accounts that can own objects and receive grants, but cannot log in.
func createAccounts(ctx context.Context, db *sql.DB, accounts []userAccount) error {
	var statements []string
	for _, account := range accounts {
		statements = append(statements, "CREATE USER "+account.String()+" ACCOUNT LOCK", "GRANT ALL ON *.* TO "+account.String())
	}
	return sqldb.ExecAll(ctx, db, statements...)
}

// createMissingDefiners creates the DEFINER accounts without which a trigger or a routine fails when it runs.
func createMissingDefiners(ctx context.Context, db *sql.DB) error {
	definers, err := sqldb.CollectRows(ctx, db, scanAccount, `SELECT LEFT(definer, CHAR_LENGTH(definer) - CHAR_LENGTH(SUBSTRING_INDEX(definer, '@', -1)) - 1),
  SUBSTRING_INDEX(definer, '@', -1)
FROM (SELECT definer FROM information_schema.triggers UNION SELECT definer FROM information_schema.routines
  UNION SELECT definer FROM information_schema.views UNION SELECT definer FROM information_schema.events) AS definers
WHERE CAST(definer AS BINARY) NOT IN (SELECT CAST(CONCAT(user, '@', host) AS BINARY) FROM mysql.user)`)
	if err != nil {
		return fmt.Errorf("connecting after the migrations: %w", err)
	}
	return createAccounts(ctx, db, definers)
}
