package strategyenv

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"

	"github.com/commitgap/commitgap/live/internal/adapters/mysql"
	"github.com/commitgap/commitgap/live/internal/adapters/postgres"
	"github.com/commitgap/commitgap/live/internal/sqldb"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

func (e *clientEnv) DB() strategies.DB {
	db := &autocommit{env: e}
	db.tables = tables{e.config.DatabaseKind, db.sendRequest}
	return db
}

// A request is one statement's round trip. It gets a connection, not the pool, because the pool would retry it.
type request func(context.Context, *sql.Conn) error

// tables implements [strategies.Tables] in a transaction or in autocommit.
type tables struct {
	kind        models.Database
	sendRequest func(request) error
}

func (t tables) Insert(table string, row strategies.Row) error {
	rowCount, err := t.exec(newStatement(t.kind).insert(table, row))
	if err == nil && rowCount == 0 {
		return strategies.ErrDuplicate
	}
	return err
}

func (t tables) Update(table string, q strategies.Query, set strategies.Set) (int, error) {
	return t.exec(newStatement(t.kind).update(table, q, set))
}

func (t tables) Delete(table string, q strategies.Query) (int, error) {
	return t.exec(newStatement(t.kind).delete(table, q))
}

func (t tables) Select(table string, q strategies.Query) (rows []strategies.Row, err error) {
	s := newStatement(t.kind).selectRows(table, q)
	if s.err != nil {
		return nil, s.err
	}
	err = t.sendRequest(func(ctx context.Context, conn *sql.Conn) (err error) {
		rows, err = sqldb.CollectRows(ctx, conn, scanRow, s.text.String(), s.args...)
		return err
	})
	return rows, err
}

func (t tables) exec(s *statement) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	var rowCount int64
	err := t.sendRequest(func(ctx context.Context, conn *sql.Conn) error {
		result, err := conn.ExecContext(ctx, s.text.String(), s.args...)
		if err == nil {
			rowCount, err = result.RowsAffected()
		}
		return err
	})
	return int(rowCount), err
}

// listRowFields returns a pointer to the field of each of rowColumns.
func listRowFields(r *strategies.Row) []any {
	return []any{&r.Seq, &r.Xid, &r.ID, &r.State, &r.Owner, &r.N, &r.Msg.Topic, &r.Msg.Key, &r.Msg.ID, &r.Msg.Body, &r.Msg.Op}
}

func scanRow(rows *sql.Rows, r *strategies.Row) error {
	const idColumn = 2
	var id sql.NullString
	destinations := listRowFields(r)
	destinations[idColumn] = &id
	err := rows.Scan(destinations...)
	r.ID = id.String
	return err
}

// execRequest adds ErrAborted to an error that means that the database has rolled the transaction back.
func execRequest(conn *sql.Conn, r request) error {
	const serializationFailure, postgresDeadlock, mysqlDeadlock = "40001", "40P01", "1213"
	err := r(context.Background(), conn)
	switch cmp.Or(postgres.ErrorCode(err), mysql.ErrorCode(err)) {
	case serializationFailure, postgresDeadlock, mysqlDeadlock:
		return fmt.Errorf("%w: %w", strategies.ErrAborted, err)
	}
	return err
}

func newRequest(text string) request {
	return func(ctx context.Context, conn *sql.Conn) error {
		_, err := conn.ExecContext(ctx, text)
		return err
	}
}

// releaseConn returns conn to the pool, or closes it if its last request failed.
func releaseConn(conn *sql.Conn, lastErr error) {
	if lastErr != nil {
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // the pool's only way to discard one
	}
	conn.Close()
}

type autocommit struct {
	tables
	env *clientEnv
}

func (db *autocommit) sendRequest(r request) error {
	return db.env.scheduler.yieldWithError(func() error {
		conn, err := db.env.db.Conn(db.env.ctx)
		if err != nil {
			return err
		}
		err = execRequest(conn, r)
		releaseConn(conn, err)
		return err
	})
}

func (db *autocommit) Begin() (strategies.Tx, error) {
	tx := &transaction{scheduler: &db.env.scheduler}
	tx.tables = tables{db.kind, tx.sendRequest}
	err := tx.scheduler.yieldWithError(func() (err error) {
		if tx.conn, err = db.env.db.Conn(db.env.ctx); err != nil {
			return err
		}
		if err = execRequest(tx.conn, newRequest("BEGIN")); err != nil {
			releaseConn(tx.conn, err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return tx, nil
}

var errTransactionEnded = errors.New("the transaction has ended")

type transaction struct {
	tables
	scheduler *taskScheduler
	conn      *sql.Conn // nil once it has ended
	firstErr  error     // MySQL would continue after it, in autocommit if it was a deadlock
}

func (tx *transaction) sendRequest(r request) error {
	conn := tx.conn
	switch {
	case conn == nil:
		return tx.scheduler.yieldWithError(func() error { return errTransactionEnded })
	case tx.firstErr != nil:
		return tx.scheduler.yieldWithError(tx.newAbortError)
	}
	tx.firstErr = tx.scheduler.yieldWithError(func() error { return execRequest(conn, r) })
	return tx.firstErr
}

func (tx *transaction) newAbortError() error {
	return fmt.Errorf("%w by an earlier error: %w", strategies.ErrAborted, tx.firstErr)
}

func (tx *transaction) Commit() error {
	switch {
	case tx.conn == nil:
		return errTransactionEnded
	case tx.firstErr != nil:
		tx.Rollback()
		return tx.newAbortError()
	}
	return tx.finish("COMMIT")
}

func (tx *transaction) Rollback() {
	if tx.conn != nil {
		_ = tx.finish("ROLLBACK") // if it fails the connection is closed, which rolls back too
	}
}

func (tx *transaction) finish(command string) error {
	conn := tx.conn
	tx.conn = nil
	return tx.scheduler.yieldWithError(func() error {
		err := execRequest(conn, newRequest(command))
		releaseConn(conn, err)
		return err
	})
}
