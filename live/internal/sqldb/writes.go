package sqldb

import (
	"context"
	"database/sql"
	"strings"
	"time"
)

// detectionTimeout bounds the queries before a statement, and separately those after it.
const detectionTimeout = 5 * time.Second

// A WriteCheck reports whether a client's session has written since the check was created.
type WriteCheck func(ctx context.Context, inTransaction bool) (bool, error)

// NewWriteDetector returns the write detector of a SQL protocol. functionQuery selects whether a user's function that is
// able to write is in its parameter, a comma-separated list of lower-case names. newCheck is called before the statement
// is forwarded. If a query fails, the statement counts as a write.
func NewWriteDetector(
	getDB func() *sql.DB, functionQuery string, newCheck func(ctx context.Context, db *sql.DB, sessionID uint32) (WriteCheck, error),
) func(sessionID uint32, functions []string) func(inTransaction bool) bool {
	return func(sessionID uint32, functions []string) func(bool) bool {
		ctx, cancel := context.WithTimeout(context.Background(), detectionTimeout)
		defer cancel()
		if len(functions) > 0 {
			var canWrite bool
			if err := getDB().QueryRowContext(ctx, functionQuery, strings.Join(functions, ",")).Scan(&canWrite); err == nil && !canWrite {
				return nil
			}
		}
		check, err := newCheck(ctx, getDB(), sessionID)
		if err != nil {
			return func(bool) bool { return true }
		}
		return func(inTransaction bool) bool {
			ctx, cancel := context.WithTimeout(context.Background(), detectionTimeout)
			defer cancel()
			hasWritten, err := check(ctx, inTransaction)
			return hasWritten || err != nil
		}
	}
}
