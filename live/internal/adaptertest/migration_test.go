//go:build servers

package adaptertest_test

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters/mysql"
	"github.com/commitgap/commitgap/live/internal/adapters/postgres"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/sqldb"
)

// A migrationCase is scripts, and either a query that must then return 1 or the error of the last script.
type migrationCase struct {
	name        string
	scripts     []string
	query       string
	errorLine   int
	errorPhrase string
}

func readDump(t *testing.T, name string) string {
	text, err := os.ReadFile("../../../tests/testdata/verdicts/dumps/" + name)
	requireNoError(t, err)
	return string(text)
}

func addBOMAndCRLF(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }

func listPostgresMigrations(t *testing.T) []migrationCase {
	// Another server, which no script may reach.
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	requireNoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			t.Error("a script connected to another server")
			conn.Close()
		}
	}()
	otherServer := strings.Replace(listener.Addr().String(), ":", " ", 1)
	return []migrationCase{
		{name: "schema dump", scripts: []string{addBOMAndCRLF(readDump(t, "pg_dump-schema.sql"))},
			query: "SELECT count(*) FROM pg_tables WHERE tablename = 'orders' AND tableowner = 'shop'"},
		{name: "data dump", scripts: []string{addBOMAndCRLF(readDump(t, "pg_dump-data.sql"))}, query: "SELECT count(*) FROM customers WHERE name = 'Zoë'"},
		{name: "concurrent index and grants", scripts: []string{
			readDump(t, "concurrently.sql"), "CREATE ROLE own;\nGRANT SELECT ON orders TO own, reader, \"Other Reader\";",
		}, query: "SELECT has_table_privilege('Other Reader', 'orders', 'SELECT')::int"},
		{name: "dump with --create", scripts: []string{
			"SET transaction_timeout = 0;\nCREATE DATABASE shop;\nALTER DATABASE shop OWNER TO postgres;\n\\connect shop\nCREATE TABLE t (n int);",
			"-- Run with \\i data.sql\nLOCK TABLE t;\nINSERT INTO t VALUES (1)",
		}, query: "SELECT n FROM t WHERE current_database() = 'shop'"},
		{name: "down sections", scripts: []string{
			"-- +goose Up\nCREATE TABLE t (n int);\n-- +goose Down\nDROP TABLE t;\n",
			"-- migrate:down\nDROP TABLE t;\n-- migrate:up transaction:false\nINSERT INTO t VALUES (1);\n",
		}, query: "SELECT n FROM t"},
		{name: "error", scripts: []string{"DROP TABLE IF EXISTS t;\n\nSELECT nothing;\n"}, errorLine: 3, errorPhrase: `"nothing" does not exist`},
		{name: "another server", scripts: []string{"SELECT 1;\nSELECT '--'; \\c shop user " + otherServer + "\n"}, errorLine: 2, errorPhrase: "another server"},
	}
}

func listMySQLMigrations(t *testing.T) []migrationCase {
	dump := readDump(t, "mysqldump-trigger.sql")
	const gtids = "SET @@SESSION.SQL_LOG_BIN= 0;\nSET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ '3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5,\n4e11fa47-71ca-11e1-9e33-c80aa9429562:1';\n"
	return []migrationCase{
		{name: "dump", scripts: []string{addBOMAndCRLF(dump)}, query: "SELECT count(*) FROM information_schema.triggers WHERE trigger_name = 'trim_note'"},
		{name: "dump with --databases and foreign accounts", scripts: []string{
			gtids + "CREATE DATABASE shop;\nUSE `shop`;\n" + strings.ReplaceAll(dump, "`commitgap`@`%`", "`shop`@`10.%`"),
			gtids + "INSERT INTO orders (note) VALUES (' Zoë ');\nGRANT SELECT\nON shop.* TO 'reader'@'%';\n" +
				"CREATE DEFINER = other@localhost VIEW notes AS SELECT note FROM orders;\nFLUSH PRIVILEGES;",
		}, query: "SELECT count(*) FROM notes WHERE CHAR_LENGTH(note) = 3 AND DATABASE() = 'shop'"},
		{name: "compound statement without DELIMITER", scripts: []string{
			"CREATE TABLE t (n int);\nCREATE TRIGGER one BEFORE INSERT ON t FOR EACH ROW BEGIN SET NEW.n = 1; END;\nINSERT INTO t VALUES (0);\n",
		}, query: "SELECT n FROM t"},
		{name: "error", scripts: []string{"SELECT 1;\n\nSELECT nothing;\n"}, errorLine: 3, errorPhrase: "Unknown column"},
		{name: "another server", scripts: []string{"SELECT 1;\nconnect shop 127.0.0.1;\n"}, errorLine: 2, errorPhrase: "ERROR 1064"},
	}
}

// checkMigrations runs the product-specific tests, which drop all databases and accounts of server.
func checkMigrations(t *testing.T, database adapter.Database, server *launcher.Server) {
	sessionCount := 0
	connect := func(t *testing.T) adapter.DatabaseSession {
		sessionCount++
		session, err := database.Connect(t.Context(), server, adapter.Config{Namespace: fmt.Sprint("migration", sessionCount), IsService: true})
		requireNoError(t, err)
		t.Cleanup(func() { session.Close() })
		requireNoError(t, session.(sqldb.Migrator).RecreateDatabase(t.Context()))
		return session
	}
	switch database.(type) {
	case postgres.Adapter:
		for _, c := range listPostgresMigrations(t) {
			t.Run(c.name, func(t *testing.T) { checkMigration(t, database, server, connect(t), c) })
		}
		checkSearch(t, connect(t), postgres.QuoteIdentifier, map[string]string{"a'\"`?": "text", "b": "jsonb", "c": "bytea", "d": "uuid"})
	case mysql.Adapter:
		for _, c := range listMySQLMigrations(t) {
			t.Run(c.name, func(t *testing.T) { checkMigration(t, database, server, connect(t), c) })
		}
		checkSearch(t, connect(t), mysql.QuoteIdentifier, map[string]string{"a'\"`?": "text", "b": "json", "c": "blob", "d": "char(36) CHARACTER SET latin1"})
	}
}

func runMigrations(t *testing.T, session adapter.DatabaseSession, paths []string) error {
	for _, path := range paths {
		if err := session.ExecScript(t.Context(), path); errors.Is(err, adapter.ErrRepeatMigrations) {
			return runMigrations(t, session, paths)
		} else if err != nil {
			return err
		}
	}
	return session.FinishMigrations(t.Context())
}

func checkMigration(t *testing.T, database adapter.Database, server *launcher.Server, session adapter.DatabaseSession, c migrationCase) {
	paths := make([]string, len(c.scripts))
	for i, text := range c.scripts {
		paths[i] = filepath.Join(t.TempDir(), "script.sql")
		requireNoError(t, os.WriteFile(paths[i], []byte(text), 0o644))
	}
	err := runMigrations(t, session, paths)
	if c.query == "" {
		failure, ok := errors.AsType[*sqldb.ScriptError](err)
		if !ok || failure.Path != paths[len(paths)-1] || failure.Line != c.errorLine || !strings.Contains(failure.Message, c.errorPhrase) {
			t.Errorf("got %v, expected line %d and %q", err, c.errorLine, c.errorPhrase)
		}
		return
	}
	requireNoError(t, err)
	if _, ok := database.(mysql.Adapter); ok { // log in as Connector/J does, which needs the server's password cache
		requireNoError(t, server.RunClient(t.Context(), session.Endpoint().Database, nil, "--skip-get-server-public-key"))
	}
	db, err := database.Open(session.Endpoint())
	requireNoError(t, err)
	defer db.Close()
	var result int
	requireNoError(t, db.QueryRow(c.query).Scan(&result))
	if result != 1 {
		t.Errorf("%s returned %d, expected 1", c.query, result)
	}
}

// checkSearch creates a table for each entry of dataTypes, whose key names both the table and a column of that type.
func checkSearch(t *testing.T, session adapter.DatabaseSession, quoteIdentifier func(string) string, dataTypes map[string]string) {
	const id = "0b5e6c1a-52f3-4c0e-9d57-1f2a3b4c5d6e"
	for name, dataType := range dataTypes {
		value := `{"é": "` + id + `"}`
		if name == "d" {
			value = id
		}
		table := quoteIdentifier(name)
		requireNoError(t, sqldb.ExecAll(t.Context(), session.DB(),
			"CREATE TABLE "+table+" (n int, "+table+" "+dataType+")", "INSERT INTO "+table+" VALUES (NULL, '"+value+"')"))
	}
	for text, expected := range map[string][]string{id: {"a'\"`?", "b", "c", "d"}, "é": {"a'\"`?", "b", "c"}, "%": nil, "' OR ''='": nil} {
		names, err := session.FindTablesContaining(t.Context(), text)
		if err != nil || !slices.Equal(names, expected) {
			t.Errorf("%q is in %q (%v), expected %q", text, names, err, expected)
		}
	}
}
