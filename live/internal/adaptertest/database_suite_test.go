//go:build servers

package adaptertest

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/sqldb"
)

// CheckDatabase runs the conformance tests of a database adapter on a running server, which it crashes and restarts.
func CheckDatabase(t *testing.T, database adapter.Database, server *launcher.Server) {
	for i, check := range []struct {
		name string
		run  func(*databaseFixture)
	}{
		{"script error", (*databaseFixture).checkScriptError},
		{"open writers", (*databaseFixture).checkOpenWriters},
		{"log size", (*databaseFixture).checkLogSize},
		{"undefined table", (*databaseFixture).checkUndefinedTable},
		{"find tables", (*databaseFixture).checkFindTables},
		{"steps", (*databaseFixture).checkSteps},
		{"reset", (*databaseFixture).checkReset},
		{"restart", (*databaseFixture).checkRestart},
		{"wrong password", (*databaseFixture).checkWrongPassword},
		{"service reset", (*databaseFixture).checkServiceReset},
	} {
		t.Run(check.name, func(t *testing.T) {
			f := &databaseFixture{T: t, database: database, server: server}
			f.session = f.connect(adapter.Config{Namespace: fmt.Sprintf("check%d", i), WillCrash: true})
			f.requireEmpty()
			f.requireNoError(f.execScript("CREATE TABLE items (n int, label varchar(64));\nINSERT INTO items VALUES (1, 'first item');\n"))
			f.requireNoError(f.session.FinishMigrations(f.Context()))
			defer func() { f.requireNoError(f.session.Reset(f.Context())) }()
			check.run(f)
		})
	}
}

// A databaseFixture is a session whose table items has one row.
type databaseFixture struct {
	*testing.T
	database adapter.Database
	server   *launcher.Server
	session  adapter.DatabaseSession
}

const insertItem = "INSERT INTO items VALUES (2, 'second item')"

func (f *databaseFixture) checkScriptError() {
	err := f.execScript("SELECT 1;\n\nSELECT nothing;\n" + insertItem + ";\n")
	if err == nil || !strings.Contains(err.Error(), "script.sql:3: ") || errors.Is(err, adapter.ErrRepeatMigrations) {
		f.Errorf("got %v, expected a permanent error at script.sql:3", err)
	}
	f.requireItemCount(1)
}

func (f *databaseFixture) checkOpenWriters() {
	tx := f.beginTransaction(f.session.DB())
	defer tx.Rollback() //nolint:errcheck // it fails once the transaction has ended
	f.exec(tx, "SELECT n FROM items")
	f.waitForWriterCount(0)
	f.exec(tx, insertItem)
	f.waitForWriterCount(1)
	f.requireNoError(tx.Commit())
	f.waitForWriterCount(0)
}

func (f *databaseFixture) checkLogSize() {
	sizeBefore, err := f.session.LogSize(f.Context())
	f.requireNoError(err)
	f.requireNoError(sqldb.ExecAll(f.Context(), f.session.DB(), insertItem))
	if size, err := f.session.LogSize(f.Context()); err != nil || size <= sizeBefore {
		f.Errorf("LogSize after a commit is %d (%v), expected more than %d", size, err, sizeBefore)
	}
}

func (f *databaseFixture) checkUndefinedTable() {
	for query, expected := range map[string]bool{"SELECT n FROM missing": true, "SELECT missing FROM items": false, "SELECT n FROM items": false} {
		if err := sqldb.ExecAll(f.Context(), f.session.DB(), query); f.session.IsUndefinedTable(err) != expected {
			f.Errorf("IsUndefinedTable(%v) is %t for %q", err, !expected, query)
		}
	}
}

func (f *databaseFixture) checkFindTables() {
	f.requireNoError(f.execScript("CREATE TABLE copies (n int, label varchar(64));\nINSERT INTO copies VALUES (NULL, 'copied item');\n"))
	for text, expected := range map[string][]string{"item": {"copies", "items"}, "first": {"items"}, "FIRST": nil, "%": nil} {
		if names, err := f.session.FindTablesContaining(f.Context(), text); err != nil || !slices.Equal(names, expected) {
			f.Errorf("%q is in %q (%v), expected %q", text, names, err, expected)
		}
	}
}

func (f *databaseFixture) checkSteps() {
	var mu sync.Mutex
	var steps []string
	endpoint := f.session.Endpoint()
	databaseProxy, err := proxy.Start(proxy.Config{Upstream: endpoint.Address, Protocol: f.session.NewProtocol(), Interceptor: func(step proxy.Step) bool {
		mu.Lock()
		defer mu.Unlock()
		steps = append(steps, fmt.Sprint(step.Phase, " ", step.Step))
		return true
	}})
	f.requireNoError(err)
	defer databaseProxy.Close()
	endpoint.Address = databaseProxy.Addr()
	tx := f.beginTransaction(f.open(endpoint))
	defer tx.Rollback() //nolint:errcheck // it fails once the transaction has ended
	f.exec(tx, insertItem)
	f.requireNoError(tx.Commit())
	f.requireItemCount(2)
	var expected []string
	for _, step := range []faults.Step{faults.DBWrite, faults.DBCommit} {
		expected = append(expected, fmt.Sprint(faults.Before, " ", step), fmt.Sprint(faults.After, " ", step))
	}
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(steps, expected) {
		f.Errorf("got the steps %q, expected %q", steps, expected)
	}
}

// checkReset leaves a transaction open, whose locks must not block Reset.
func (f *databaseFixture) checkReset() {
	tx := f.beginTransaction(f.open(f.session.Endpoint()))
	defer tx.Rollback() //nolint:errcheck // it fails once the transaction has ended
	f.exec(tx, insertItem)
	f.requireNoError(f.session.Reset(f.Context()))
	f.session = f.connect(adapter.Config{Namespace: "after_reset"})
	f.requireEmpty()
	f.waitForWriterCount(0)
}

func (f *databaseFixture) checkRestart() {
	f.requireNoError(sqldb.ExecAll(f.Context(), f.session.DB(), insertItem))
	tx := f.beginTransaction(f.session.DB())
	defer tx.Rollback() //nolint:errcheck // it fails once the transaction has ended
	f.exec(tx, insertItem)
	f.requireNoError(f.server.Crash())
	f.requireNoError(f.server.Restart(f.Context()))
	f.requireItemCount(2)
}

func (f *databaseFixture) checkWrongPassword() {
	endpoint := f.session.Endpoint()
	f.requireNoError(f.open(endpoint).PingContext(f.Context()))
	for _, endpoint.Password = range []string{"", "wrong"} {
		if f.open(endpoint).PingContext(f.Context()) == nil {
			f.Errorf("the server accepted the password %q", endpoint.Password)
		}
	}
}

// checkServiceReset requires an error, since no Reset can undo all that a service's SQL can change.
func (f *databaseFixture) checkServiceReset() {
	if f.connect(adapter.Config{Namespace: "service", IsService: true}).Reset(f.Context()) == nil {
		f.Error("Reset succeeded with IsService, so the pool would reuse the server")
	}
}

func (f *databaseFixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *databaseFixture) connect(config adapter.Config) adapter.DatabaseSession {
	session, err := f.database.Connect(f.Context(), f.server, config)
	f.requireNoError(err)
	f.Cleanup(func() { session.Close() })
	return session
}

func (f *databaseFixture) open(endpoint launcher.Endpoint) *sql.DB {
	db, err := f.database.Open(endpoint)
	f.requireNoError(err)
	f.Cleanup(func() { db.Close() })
	return db
}

func (f *databaseFixture) beginTransaction(db *sql.DB) *sql.Tx {
	tx, err := db.BeginTx(f.Context(), nil)
	f.requireNoError(err)
	return tx
}

func (f *databaseFixture) exec(tx *sql.Tx, statement string) {
	f.Helper()
	_, err := tx.ExecContext(f.Context(), statement)
	f.requireNoError(err)
}

func (f *databaseFixture) execScript(text string) error {
	path := filepath.Join(f.TempDir(), "script.sql")
	f.requireNoError(os.WriteFile(path, []byte(text), 0o644))
	return f.session.ExecScript(f.Context(), path)
}

func (f *databaseFixture) requireEmpty() {
	f.Helper()
	// Every row contains the empty string.
	if names, err := f.session.FindTablesContaining(f.Context(), ""); err != nil || len(names) > 0 {
		f.Fatalf("a new session has the tables %q (%v), expected none", names, err)
	}
}

func (f *databaseFixture) requireItemCount(expected int) {
	f.Helper()
	if items, err := sqldb.CollectValues[int](f.Context(), f.session.DB(), "SELECT n FROM items"); err != nil || len(items) != expected {
		f.Fatalf("got %d items (%v), expected %d", len(items), err, expected)
	}
}

// waitForWriterCount polls slowly, since a server may refresh its list of transactions only after 100 ms without a read.
func (f *databaseFixture) waitForWriterCount(expected int) {
	f.Helper()
	const interval = 150 * time.Millisecond
	time.Sleep(interval)
	var writers []string
	isEqual, err := poll.UntilTimeout(f.Context(), interval, 10*time.Second, func() (_ bool, err error) {
		writers, err = f.session.ListOpenWriters(f.Context())
		return len(writers) == expected, err
	})
	if !isEqual || err != nil {
		f.Fatalf("got the open writers %q (%v), expected %d", writers, err, expected)
	}
}
