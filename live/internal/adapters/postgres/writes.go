package postgres

import (
	"context"
	"database/sql"

	"github.com/commitgap/commitgap/live/internal/sqldb"
	"github.com/commitgap/commitgap/live/internal/sqlproto"
)

func newWriteDetector(getDB func() *sql.DB) sqlproto.WriteDetector {
	return sqldb.NewWriteDetector(getDB, `SELECT EXISTS (SELECT FROM pg_proc WHERE oid >= 16384 AND provolatile = 'v'
AND lower(proname) = ANY (string_to_array($1, ',')))`, newWriteCheck)
}

// newWriteCheck compares the server's newest completed transaction id, since there is no counter per session. So the check
// is also true if the statement ran in autocommit while another session committed, or in a transaction that had written.
func newWriteCheck(ctx context.Context, db *sql.DB, processID uint32) (sqldb.WriteCheck, error) {
	readXmax := func(ctx context.Context) (xmax int64, err error) {
		err = db.QueryRowContext(ctx, "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint").Scan(&xmax)
		return xmax, err
	}
	xmaxBefore, err := readXmax(ctx)
	return func(ctx context.Context, inTransaction bool) (bool, error) {
		var hasTransactionID, isOpen bool
		err := db.QueryRowContext(ctx, "SELECT backend_xid IS NOT NULL, xact_start IS NOT NULL FROM pg_stat_get_activity($1)",
			int64(processID)).Scan(&hasTransactionID, &isOpen)
		if err != nil || hasTransactionID || inTransaction && isOpen {
			return hasTransactionID, err
		}
		xmax, err := readXmax(ctx)
		return xmax != xmaxBefore, err
	}, err
}
