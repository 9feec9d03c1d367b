package strategies

import "time"

// A Row is the schema of every table of a strategy. Unused fields stay zero.
type Row struct {
	Seq   int64  // assigned by the database at insert, not at commit; starts at 1 in each table and may have gaps
	Xid   int64  // assigned by the database: the inserting transaction's id; PostgreSQL only
	ID    string // unique in its table, unless empty
	State string
	Owner string
	N     int64 // general-purpose number, such as a cursor, a lease expiry or an attempt count
	Msg   Message
}

// A Query selects rows, ordered by Seq. Zero fields match every row.
type Query struct {
	ID, State, Owner  string
	Seqs              []int64 // if not empty, Seq must be one of these
	AfterSeq, UpToSeq int64   // Seq > AfterSeq; Seq <= UpToSeq
	BelowN            int64   // N < BelowN
	Limit             int

	// ByXid orders by (Xid, Seq), and makes the query match rows after (AfterXid, AfterSeq) in that order.
	ByXid    bool
	AfterXid int64
	// BelowHorizon matches rows whose Xid is lower than that of every open transaction.
	BelowHorizon bool

	Lock       bool // FOR UPDATE: wait for locked rows, and keep the locks until the transaction ends
	SkipLocked bool // FOR UPDATE SKIP LOCKED
}

// A Set holds the new column values of an update. Zero fields leave their columns unchanged.
type Set struct {
	State, Owner string
	N            int64
}

// Tables executes statements under READ COMMITTED. Each is one round trip, with no client-side timeout.
type Tables interface {
	// Insert adds a row. If an open transaction has inserted the same ID, Insert blocks until that transaction ends.
	Insert(table string, row Row) error
	Select(table string, q Query) ([]Row, error)
	// Update and Delete return the number of affected rows. They wait for row locks, and accept no Limit or SkipLocked.
	Update(table string, q Query, set Set) (int, error)
	Delete(table string, q Query) (int, error)
}

// DB is a connection pool. Statements executed directly on it use autocommit.
type DB interface {
	Tables
	Begin() (Tx, error)
}

// A Tx is a transaction on a dedicated connection. After an error other than [ErrDuplicate], it can only roll back.
type Tx interface {
	Tables
	// Commit returns an error that wraps [ErrAborted] if the transaction is known not to have committed.
	Commit() error
	// Rollback does nothing once the transaction has ended, so it can be deferred.
	Rollback()
}

// Transact runs work in a transaction, and commits it unless work fails.
func Transact(db DB, work func(Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	if err := work(tx); err != nil {
		tx.Rollback()
		return err
	}
	return tx.Commit()
}

// A Position is an offset in the database's log. Later commits have higher positions.
type Position uint64

// A Change holds the rows that one committed transaction inserted into a table.
type Change struct {
	Rows []Row
	End  Position // once it is confirmed, the slot never resends this transaction or an earlier one
}

// A ChangeStream reads the database's log. After an error it is unusable: close it and open another.
type ChangeStream interface {
	// Read returns the received changes in commit order, waiting up to timeout for the first. It returns at most 1,000
	// changes per call.
	Read(timeout time.Duration) ([]Change, error)
	// Confirm sends a position to the database as a one-way request.
	Confirm(Position) error
	Close()
}
