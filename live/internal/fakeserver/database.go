package fakeserver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"slices"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/models"
)

// A Database is an [adapter.Database] with one table. Every query returns the ids that equal its first argument.
type Database struct {
	*Server
	// OnScript stands in for ExecScript.
	OnScript func(path string) error
}

// Dialect implements [adapter.Database].
func (*Database) Dialect() models.SQLDialect { return models.SQLDialect{} }

// Open implements [adapter.Database].
func (*Database) Open(launcher.Endpoint) (*sql.DB, error) { return nil, errors.ErrUnsupported }

// Connect implements [adapter.Database].
func (d *Database) Connect(context.Context, *launcher.Server, adapter.Config) (adapter.DatabaseSession, error) {
	return databaseSession{d, sql.OpenDB(sqlConn{server: d.Server})}, nil
}

type databaseSession struct {
	*Database
	db *sql.DB
}

func (s databaseSession) Close() error                                    { return s.db.Close() }
func (s databaseSession) DB() *sql.DB                                     { return s.db }
func (s databaseSession) Endpoint() launcher.Endpoint                     { return launcher.Endpoint{Address: s.Address} }
func (s databaseSession) ExecScript(_ context.Context, path string) error { return s.OnScript(path) }
func (s databaseSession) LogSize(context.Context) (int64, error)          { return int64(len(s.List())), nil }
func (databaseSession) FinishMigrations(context.Context) error            { return nil }
func (databaseSession) ListOpenWriters(context.Context) ([]string, error) { return nil, nil }
func (databaseSession) IsUndefinedTable(error) bool                       { return false }
func (databaseSession) FindTablesContaining(context.Context, string) ([]string, error) {
	return nil, nil
}

// A sqlConn is its own connector. It supports only queries.
type sqlConn struct {
	driver.Conn
	server *Server
}

func (c sqlConn) Connect(context.Context) (driver.Conn, error) { return c, nil }
func (sqlConn) Driver() driver.Driver                          { return nil }
func (sqlConn) Close() error                                   { return nil }

func (c sqlConn) QueryContext(_ context.Context, _ string, args []driver.NamedValue) (driver.Rows, error) {
	return &sqlRows{slices.DeleteFunc(c.server.List(), func(id string) bool { return args[0].Value != id })}, nil
}

type sqlRows struct{ ids []string }

func (*sqlRows) Columns() []string { return []string{"id"} }
func (*sqlRows) Close() error      { return nil }

func (r *sqlRows) Next(values []driver.Value) error {
	if len(r.ids) == 0 {
		return io.EOF
	}
	values[0] = r.ids[0]
	r.ids = r.ids[1:]
	return nil
}
