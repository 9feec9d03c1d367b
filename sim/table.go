package sim

import (
	"cmp"
	"slices"

	"github.com/commitgap/commitgap/strategies"
)

// A table stores its rows in a doubly linked list ordered by Seq, since strategies mostly delete at the head and insert
// at the tail.
type table struct {
	name          string
	head, tail    *record
	lastSeq       int64
	byID          map[string]*record
	insertCommand string
	selectCommand string
	updateCommand string
	deleteCommand string
	matchBuffer   []*record // reused by findRecords
}

// A record is a row together with an open transaction's uncommitted change to it.
type record struct {
	strategies.Row
	table        *table
	prev, next   *record // next stays valid after removal, for a scan that is blocked on this record
	removed      bool
	lastXid      int64 // highest xid assigned at insert time; no earlier row has a higher Xid
	commitNumber int64 // number of the commit that inserted the row; 0 while uncommitted

	lockHolder *transaction
	pending    strategies.Set
	deleted    bool
}

func newTable(name string) table {
	return table{
		name: name, byID: map[string]*record{},
		insertCommand: "INSERT " + name, selectCommand: "SELECT " + name, updateCommand: "UPDATE " + name, deleteCommand: "DELETE " + name,
	}
}

func (tb *table) reset() {
	tb.head, tb.tail, tb.lastSeq = nil, nil, 0
	clear(tb.byID)
}

func (db *postgres) lookupTable(name string) *table {
	for i := range db.tables {
		if db.tables[i].name == name {
			return &db.tables[i]
		}
	}
	panic("table " + name + " is not among the strategy's Tables")
}

// insert assigns the row's Seq immediately, before the commit, and consumes the number even if the insert fails.
func (db *postgres) insert(t *task, tx *transaction, tb *table, row *strategies.Row) error {
	tb.lastSeq++
	seq := tb.lastSeq
	db.assignXid(tx)
	for row.ID != "" {
		existing := tb.byID[row.ID]
		if existing == nil || existing.lockHolder == tx && existing.deleted {
			break
		}
		if existing.lockHolder == nil || existing.lockHolder == tx || existing.commitNumber != 0 && !existing.deleted {
			return strategies.ErrDuplicate
		}
		if err := db.waitForTransaction(t, tx, existing.lockHolder); err != nil {
			return err
		}
	}
	r := db.records.allocate()
	*r = record{}
	r.Row, r.table, r.lockHolder, r.prev, r.lastXid = *row, tb, tx, tb.tail, db.lastXid
	r.Seq, r.Xid = seq, tx.xid
	for r.prev != nil && r.prev.Seq > seq {
		r.prev = r.prev.prev
	}
	r.next = *tb.nextPointer(r.prev)
	*tb.nextPointer(r.prev), *tb.prevPointer(r.next) = r, r
	if r.ID != "" {
		tb.byID[r.ID] = r
	}
	tx.records = append(tx.records, r)
	db.w.costs.RowsWritten++
	return nil
}

// nextPointer returns the address of r.next, or of tb.head if r is nil.
func (tb *table) nextPointer(r *record) **record {
	if r == nil {
		return &tb.head
	}
	return &r.next
}

func (tb *table) prevPointer(r *record) **record {
	if r == nil {
		return &tb.tail
	}
	return &r.prev
}

// releaseLock unlocks the record, and applies or discards the lock holder's change.
func (r *record) releaseLock(commit bool, commitNumber int64) {
	tb := r.table
	switch {
	case commit && r.deleted || !commit && r.commitNumber == 0:
		r.removed = true
		*tb.nextPointer(r.prev), *tb.prevPointer(r.next) = r.next, r.prev
		if r.ID != "" && tb.byID[r.ID] == r {
			delete(tb.byID, r.ID)
		}
	case commit:
		r.State, r.Owner, r.N = r.visibleColumns(r.lockHolder)
		r.commitNumber = cmp.Or(r.commitNumber, commitNumber)
	case r.deleted && r.ID != "":
		tb.byID[r.ID] = r
	}
	r.lockHolder, r.pending, r.deleted = nil, strategies.Set{}, false
}

// visibleColumns returns the updatable columns as tx sees them.
func (r *record) visibleColumns(tx *transaction) (state, owner string, n int64) {
	if r.lockHolder != tx {
		return r.State, r.Owner, r.N
	}
	return cmp.Or(r.pending.State, r.State), cmp.Or(r.pending.Owner, r.Owner), cmp.Or(r.pending.N, r.N)
}

// A scan is one statement's iteration over a table.
type scan struct {
	*strategies.Query
	tx       *transaction
	snapshot int64
	horizon  int64
	seqs     []int64 // Query.Seqs, sorted
}

func (s *scan) matches(r *record) bool {
	if r.lockHolder == s.tx && r.deleted || r.removed || r.lockHolder != s.tx && (r.commitNumber == 0 || r.commitNumber > s.snapshot) {
		return false
	}
	if len(s.seqs) > 0 {
		if _, found := slices.BinarySearch(s.seqs, r.Seq); !found {
			return false
		}
	}
	pastCursor := r.Seq > s.AfterSeq
	if s.ByXid {
		pastCursor = r.Xid > s.AfterXid || r.Xid == s.AfterXid && pastCursor
	}
	state, owner, n := r.visibleColumns(s.tx)
	return pastCursor && (s.ID == "" || r.ID == s.ID) && (s.State == "" || state == s.State) && (s.Owner == "" || owner == s.Owner) &&
		(s.BelowN == 0 || n < s.BelowN) && (!s.BelowHorizon || r.Xid < s.horizon)
}

// findBounds returns the first record and the last Seq that the scan must visit. It models the table's indexes.
func (s *scan) findBounds(tb *table) (first *record, last int64) {
	first, last = tb.head, cmp.Or(s.UpToSeq, tb.lastSeq)
	from := int64(0)
	if !s.ByXid {
		from = s.AfterSeq + 1
	}
	if n := len(s.seqs); n > 0 {
		from, last = max(from, s.seqs[0]), min(last, s.seqs[n-1])
	}
	switch {
	case s.ID != "":
		first = tb.byID[s.ID]
		if first != nil {
			last = min(last, first.Seq)
		}
	case s.ByXid || from-first.Seq > tb.lastSeq-from:
		first = nil
		for r := tb.tail; r != nil && r.Seq >= from && (!s.ByXid || r.lastXid >= s.AfterXid); r = r.prev {
			first = r
		}
	}
	return first, last
}

// findRecords returns the records that match q. The slice is valid until the next statement. If lock is set, it locks
// them, and re-evaluates q on any row whose lock it waited for.
func (db *postgres) findRecords(t *task, tx *transaction, tb *table, q *strategies.Query, lock bool) ([]*record, error) {
	if tb.head == nil {
		return nil, nil
	}
	s := scan{Query: q, tx: tx, snapshot: db.commitCount, seqs: q.Seqs}
	if !slices.IsSorted(s.seqs) {
		s.seqs = slices.Sorted(slices.Values(s.seqs))
	}
	if q.BelowHorizon {
		s.horizon = db.xidHorizon()
	}
	found := tb.matchBuffer[:0]
	tb.matchBuffer = nil // another statement may run while this one is blocked
	limit := q.Limit
	if q.ByXid {
		limit = 0
	}
	first, last := s.findBounds(tb)
	for r := first; r != nil && r.Seq <= last && (limit == 0 || len(found) < limit); r = r.next {
		for lock && !q.SkipLocked && r.lockHolder != nil && r.lockHolder != tx && s.matches(r) {
			if err := db.waitForTransaction(t, tx, r.lockHolder); err != nil {
				return nil, err
			}
		}
		if !s.matches(r) || lock && r.lockHolder != nil && r.lockHolder != tx {
			continue
		}
		if lock && r.lockHolder == nil {
			db.assignXid(tx)
			r.lockHolder, tx.records = tx, append(tx.records, r)
		}
		found = append(found, r)
	}
	tb.matchBuffer = found
	if q.ByXid {
		slices.SortStableFunc(found, func(a, b *record) int { return cmp.Compare(a.Xid, b.Xid) })
		found = found[:min(len(found), cmp.Or(q.Limit, len(found)))]
	}
	return found, nil
}
