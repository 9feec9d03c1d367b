package postgres

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/sqldb"
)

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

func (*session) FinishMigrations(context.Context) error { return nil }

func (*session) IsUndefinedTable(err error) bool { return ErrorCode(err) == "42P01" }

func (s *session) LogSize(ctx context.Context) (size int64, err error) {
	err = s.DB().QueryRowContext(ctx, "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint").Scan(&size)
	return size, err
}

func (s *session) ListOpenWriters(ctx context.Context) ([]string, error) {
	// In this order, a transaction that is prepared meanwhile is in at least one of the two lists. It keeps its id.
	return sqldb.CollectValues[string](ctx, s.DB(), `SELECT backend_xid::text FROM pg_stat_activity
WHERE backend_xid IS NOT NULL AND backend_type = 'client backend' UNION SELECT transaction::text FROM pg_prepared_xacts`)
}

// userColumnsQuery lists a partition through its parent table.
const userColumnsQuery = `SELECT n.nspname, c.relname, n.nspname = 'public', a.attname, a.atttypid::regtype::text
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition AND a.attnum > 0 AND NOT a.attisdropped
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema' ORDER BY 1, 2`

func (s *session) FindTablesContaining(ctx context.Context, text string) ([]string, error) {
	return sqldb.FindTablesContaining(ctx, s.DB(), userColumnsQuery, buildSearchQuery, text)
}

// buildSearchQuery compares bytes, so that no collation affects the result.
func buildSearchQuery(columns []sqldb.Column) string {
	conditions := make([]string, len(columns))
	for i, column := range columns {
		format := "position($1::bytea IN convert_to(t.%s::text, 'UTF8')) > 0"
		if column.DataType == "bytea" {
			format = "position($1::bytea IN t.%s) > 0"
		}
		conditions[i] = fmt.Sprintf(format, QuoteIdentifier(column.Name))
	}
	return fmt.Sprintf("SELECT 1 FROM %s.%s AS t WHERE %s LIMIT 1",
		QuoteIdentifier(columns[0].Schema), QuoteIdentifier(columns[0].Table), strings.Join(conditions, " OR "))
}

const (
	terminateBackendsQuery = `SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity
WHERE pid <> pg_backend_pid() AND backend_type IN ('client backend', 'walsender')`

	dropObjectsStatement = `DO $$ DECLARE name text; BEGIN
  PERFORM pg_drop_replication_slot(slot_name) FROM pg_replication_slots;
  FOR name IN SELECT pubname FROM pg_publication LOOP EXECUTE format('DROP PUBLICATION %I', name); END LOOP;
  FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' LOOP EXECUTE format('DROP TABLE %I', name); END LOOP;
  FOR name IN SELECT oid::regprocedure FROM pg_proc WHERE oid >= 16384 LOOP EXECUTE 'DROP ROUTINE ' || name; END LOOP;
END $$`
)

// Reset removes the kinds of object that a strategy's run creates.
func (s *session) Reset(ctx context.Context) error {
	if s.isService {
		return sqldb.ErrNotResettable
	}
	conn, err := s.DB().Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for ; ; time.Sleep(5 * time.Millisecond) {
		var backendCount int
		if err := conn.QueryRowContext(ctx, terminateBackendsQuery).Scan(&backendCount); err != nil {
			return err
		}
		if backendCount == 0 {
			_, err := conn.ExecContext(ctx, dropObjectsStatement)
			return err
		}
	}
}
