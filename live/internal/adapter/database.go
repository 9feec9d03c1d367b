package adapter

import (
	"context"
	"database/sql"
	"errors"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/models"
)

// A Database is the adapter of a SQL database.
type Database interface {
	Server
	Dialect() models.SQLDialect
	// Open returns a connection pool to the server or to a proxy of it. It ignores the caller's environment variables.
	Open(endpoint launcher.Endpoint) (*sql.DB, error)
	// Connect returns a session on an empty database.
	Connect(ctx context.Context, server *launcher.Server, config Config) (DatabaseSession, error)
}

// A DatabaseSession reaches the database directly, bypassing every proxy and fault.
type DatabaseSession interface {
	Session
	// Endpoint and DB lead to the session's database. ExecScript may change both.
	Endpoint() launcher.Endpoint
	DB() *sql.DB
	// ExecScript passes a migration file to the database's own client. An error names the file and the line.
	ExecScript(ctx context.Context, path string) error
	// FinishMigrations follows the last migration.
	FinishMigrations(ctx context.Context) error
	// ListOpenWriters identifies the open and prepared transactions that have written.
	ListOpenWriters(ctx context.Context) ([]string, error)
	// LogSize is the number of bytes written to the database's log so far.
	LogSize(ctx context.Context) (int64, error)
	// FindTablesContaining names the tables in which some row contains text.
	FindTablesContaining(ctx context.Context, text string) ([]string, error)
	IsUndefinedTable(err error) bool
}

// ErrRepeatMigrations is wrapped by an error of ExecScript if the session has removed its cause, such as a missing
// role, and has emptied the database. A client cannot resume a script, so the migrations must start again.
var ErrRepeatMigrations = errors.New("the migrations must be repeated")
