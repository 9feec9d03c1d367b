package mysql

import (
	"context"
	"database/sql"

	"github.com/commitgap/commitgap/live/internal/sqldb"
	"github.com/commitgap/commitgap/live/internal/sqlproto"
)

// newWriteDetector assumes that every routine can write, since MySQL does not enforce NO SQL or READS SQL DATA.
func newWriteDetector(getDB func() *sql.DB) sqlproto.WriteDetector {
	return sqldb.NewWriteDetector(getDB, `SELECT EXISTS (SELECT 1 FROM information_schema.routines
WHERE routine_schema NOT IN `+systemSchemas+` AND FIND_IN_SET(LOWER(routine_name), ?))`, newWriteCheck)
}

// newWriteCheck compares the connection's Handler_prepare counter, which each statement that has logged a row increments.
func newWriteCheck(ctx context.Context, db *sql.DB, connectionID uint32) (sqldb.WriteCheck, error) {
	readPrepareCount := func(ctx context.Context) (count int64, err error) {
		err = db.QueryRowContext(ctx, `SELECT variable_value FROM performance_schema.status_by_thread
WHERE thread_id = PS_THREAD_ID(?) AND variable_name = 'Handler_prepare'`, connectionID).Scan(&count)
		return count, err
	}
	countBefore, err := readPrepareCount(ctx)
	return func(ctx context.Context, _ bool) (bool, error) {
		count, err := readPrepareCount(ctx)
		return count != countBefore, err
	}, err
}
