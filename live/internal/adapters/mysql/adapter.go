// Package mysql is the adapter of MySQL.
package mysql

import (
	"context"
	"database/sql"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/sqldb"
	"github.com/commitgap/commitgap/models"
)

// Adapter implements [adapter.Database].
type Adapter struct{}

var _ adapter.Database = Adapter{}

// Name implements [adapter.Server].
func (Adapter) Name() string { return "mysql" }

// Definition implements [adapter.Server].
func (Adapter) Definition() *launcher.Definition { return definition }

// Placeholders implements [adapter.Server].
func (Adapter) Placeholders(endpoint launcher.Endpoint) map[string]any {
	return sqldb.BuildPlaceholders(endpoint, "mysql", "")
}

// Dialect implements [adapter.Database].
func (Adapter) Dialect() models.SQLDialect {
	return models.SQLDialect{BackslashEscapes: true, BacktickQuotes: true, HashComments: true}
}

// Connect implements [adapter.Database]. It creates a database named config.Namespace.
func (a Adapter) Connect(ctx context.Context, server *launcher.Server, config adapter.Config) (adapter.DatabaseSession, error) {
	base := &sqldb.Session{Server: server, Open: a.Open}
	err := base.WithDatabase("", func(db *sql.DB) error {
		return sqldb.ExecAll(ctx, db, "CREATE DATABASE "+QuoteIdentifier(config.Namespace))
	})
	if err != nil {
		return nil, err
	}
	if err := base.SelectDatabase(config.Namespace); err != nil {
		return nil, err
	}
	return &session{
		isService: config.IsService,
		migrator:  &migrator{Session: base, initialDatabase: config.Namespace, isSingleBatch: map[string]bool{}},
	}, nil
}
