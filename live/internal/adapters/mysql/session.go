package mysql

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/sqldb"
)

const systemSchemas = "('mysql', 'sys', 'information_schema', 'performance_schema')"

type session struct {
	*migrator
	isService bool
}

func (s *session) NewProtocol() proxy.Protocol {
	if !s.isService { // a strategy's statements call no function
		return newProtocol(nil)
	}
	return newProtocol(newWriteDetector(s.DB))
}

func (s *session) ExecScript(ctx context.Context, path string) error {
	return s.Migrate(ctx, s.migrator, path)
}

// FinishMigrations logs in again: FLUSH PRIVILEGES in a migration empties the cache of caching_sha2_password, without which
// Connector/J cannot log in.
func (s *session) FinishMigrations(ctx context.Context) error {
	return s.WithDatabase(s.Endpoint().Database, func(db *sql.DB) error { return createMissingDefiners(ctx, db) })
}

func (*session) IsUndefinedTable(err error) bool { return ErrorCode(err) == "1146" }

func (s *session) LogSize(ctx context.Context) (totalSize int64, err error) {
	scanSize := func(rows *sql.Rows, size *int64) error { return ScanLeadingColumns(rows, new(string), size) }
	fileSizes, err := sqldb.CollectRows(ctx, s.DB(), scanSize, "SHOW BINARY LOGS")
	for _, size := range fileSizes {
		totalSize += size
	}
	return totalSize, err
}

func (s *session) ListOpenWriters(ctx context.Context) ([]string, error) {
	prepared, err := sqldb.CollectRows(ctx, s.DB(), func(*sql.Rows, *struct{}) error { return nil }, "XA RECOVER")
	if err != nil {
		return nil, err
	}
	// Neither a prepared transaction nor an internal one of InnoDB has a thread.
	return sqldb.CollectValues[string](ctx, s.DB(),
		"SELECT trx_id FROM information_schema.innodb_trx WHERE trx_rows_modified > 0 AND (trx_mysql_thread_id <> 0 OR ?)", len(prepared) > 0)
}

func (s *session) FindTablesContaining(ctx context.Context, text string) ([]string, error) {
	return sqldb.FindTablesContaining(ctx, s.DB(), `SELECT table_schema, table_name, table_schema <=> DATABASE(), column_name, data_type
FROM information_schema.columns JOIN information_schema.tables USING (table_schema, table_name)
WHERE table_type = 'BASE TABLE' AND table_schema NOT IN `+systemSchemas+` ORDER BY 1, 2`, buildSearchQuery, text)
}

// buildSearchQuery compares bytes, so that no collation or character set affects the result.
func buildSearchQuery(columns []sqldb.Column) string {
	conditions := make([]string, len(columns))
	for i, column := range columns {
		conditions[i] = fmt.Sprintf("INSTR(CAST(t.%s AS BINARY), search.needle) > 0", QuoteIdentifier(column.Name))
	}
	return fmt.Sprintf("SELECT 1 FROM %s.%s AS t, (SELECT CAST(? AS BINARY) AS needle) AS search WHERE %s LIMIT 1",
		QuoteIdentifier(columns[0].Schema), QuoteIdentifier(columns[0].Table), strings.Join(conditions, " OR "))
}

// Reset closes all other connections and drops the session's database.
func (s *session) Reset(ctx context.Context) error {
	if s.isService {
		return sqldb.ErrNotResettable
	}
	conn, err := s.DB().Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	connectionIDs, err := sqldb.CollectValues[int64](ctx, conn,
		"SELECT id FROM information_schema.processlist WHERE id <> CONNECTION_ID() AND command <> 'Daemon'")
	if err != nil {
		return err
	}
	for _, id := range connectionIDs {
		_, _ = conn.ExecContext(ctx, "KILL ?", id) // it may have closed already
	}
	_, err = conn.ExecContext(ctx, "DROP DATABASE "+QuoteIdentifier(s.Endpoint().Database))
	return err
}
