// Package postgres is the adapter of PostgreSQL.
package postgres

import (
	"context"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/sqldb"
	"github.com/commitgap/commitgap/models"
)

// Adapter implements [adapter.Database].
type Adapter struct{}

var _ adapter.Database = Adapter{}

// Name implements [adapter.Server].
func (Adapter) Name() string { return "postgres" }

// Definition implements [adapter.Server].
func (Adapter) Definition() *launcher.Definition { return definition }

// Placeholders implements [adapter.Server].
func (Adapter) Placeholders(endpoint launcher.Endpoint) map[string]any {
	return sqldb.BuildPlaceholders(endpoint, "postgres", "sslmode=disable")
}

// Dialect implements [adapter.Database].
func (Adapter) Dialect() models.SQLDialect {
	return models.SQLDialect{NumberedParameters: true, DollarQuotes: true}
}

// Connect implements [adapter.Database]. Every session uses the server's initial database, which Reset empties, because
// creating a database copies megabytes and dropping one forces a checkpoint.
func (a Adapter) Connect(_ context.Context, server *launcher.Server, config adapter.Config) (adapter.DatabaseSession, error) {
	base := &sqldb.Session{Server: server, Open: a.Open}
	if err := base.SelectDatabase(server.Database); err != nil {
		return nil, err
	}
	return &session{isService: config.IsService, migrator: &migrator{Session: base, options: map[string]scriptOptions{}}}, nil
}
