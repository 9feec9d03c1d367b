package strategyenv

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/commitgap/commitgap/live/internal/sqldb"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// A statement is SQL for either database, and its parameters.
type statement struct {
	kind models.Database
	text strings.Builder
	args []any
	err  error // if set, the statement must not be sent
}

func newStatement(kind models.Database) *statement { return &statement{kind: kind} }

// add appends SQL in which each question mark stands for one of the values.
func (s *statement) add(sql string, values ...any) *statement {
	for _, value := range values {
		before, after, _ := strings.Cut(sql, "?")
		if text, ok := value.(string); ok {
			value = []byte(text)
		}
		s.args = append(s.args, value)
		sql = after
		s.text.WriteString(before)
		if s.kind == models.MySQL {
			s.text.WriteByte('?')
		} else {
			s.text.WriteString("$" + strconv.Itoa(len(s.args)))
		}
	}
	s.text.WriteString(sql)
	return s
}

func (s *statement) addTable(name string) *statement {
	return s.add(databaseProducts[s.kind].quoteIdentifier(name))
}

func (s *statement) insertBusinessRow(op, key int) *statement {
	return s.add("INSERT INTO "+businessTable+" (op, k) VALUES (?, ?)", op, key)
}

// insert affects no row if r.ID exists, which is no error and so leaves a transaction usable.
// MySQL's IGNORE would also truncate a long value, so that is rejected here.
func (s *statement) insert(table string, r strategies.Row) *statement {
	var id any
	if r.ID != "" {
		id = r.ID
	}
	s.add("INSERT ")
	if s.kind == models.MySQL {
		s.add("IGNORE ")
		if size := max(len(r.ID), len(r.State), len(r.Owner)); size > maxMySQLLabelSize {
			s.err = fmt.Errorf("a row's ID, State and Owner may have at most %d bytes, got %d", maxMySQLLabelSize, size)
		}
	}
	s.add("INTO ").addTable(table).add(" (id, state, owner, n, topic, msg_key, msg_id, body, op) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
		id, r.State, r.Owner, r.N, r.Msg.Topic, r.Msg.Key, r.Msg.ID, r.Msg.Body, r.Msg.Op)
	if s.kind == models.Postgres && id != nil {
		s.add(" ON CONFLICT (id) DO NOTHING")
	}
	return s
}

func (s *statement) selectRows(table string, q strategies.Query) *statement {
	s.add("SELECT " + rowColumns + " FROM ").addTable(table).addWhere(q)
	if q.ByXid {
		s.add(" ORDER BY xid, seq")
	} else {
		s.add(" ORDER BY seq")
	}
	if q.Limit > 0 {
		s.add(" LIMIT ?", q.Limit)
	}
	if q.SkipLocked {
		return s.add(" FOR UPDATE SKIP LOCKED")
	} else if q.Lock {
		return s.add(" FOR UPDATE")
	}
	return s
}

func (s *statement) update(table string, q strategies.Query, set strategies.Set) *statement {
	s.add("UPDATE ").addTable(table).add(" SET xid = xid") // so that an empty Set is valid too
	if set.State != "" {
		s.add(", state = ?", set.State)
	}
	if set.Owner != "" {
		s.add(", owner = ?", set.Owner)
	}
	if set.N != 0 {
		s.add(", n = ?", set.N)
	}
	return s.addUnlimitedWhere(q)
}

func (s *statement) delete(table string, q strategies.Query) *statement {
	return s.add("DELETE FROM ").addTable(table).addUnlimitedWhere(q)
}

// addUnlimitedWhere is addWhere for a statement that affects every matching row.
func (s *statement) addUnlimitedWhere(q strategies.Query) *statement {
	if q.Limit != 0 || q.SkipLocked {
		panic("Update and Delete take no Limit or SkipLocked: select the rows first, and name them by Seqs")
	}
	return s.addWhere(q)
}

func (s *statement) addWhere(q strategies.Query) *statement {
	if s.kind == models.MySQL && (q.ByXid || q.BelowHorizon) {
		s.err = errors.New("MySQL does not expose transaction ids: mark the strategy PostgresOnly")
	}
	separator := " WHERE "
	addCondition := func(isSet bool, condition string, values ...any) {
		if isSet {
			s.add(separator+condition, values...)
			separator = " AND "
		}
	}
	addCondition(q.ID != "", "id = ?", q.ID)
	addCondition(q.State != "", "state = ?", q.State)
	addCondition(q.Owner != "", "owner = ?", q.Owner)
	addCondition(q.ByXid, "(xid, seq) > (?, ?)", q.AfterXid, q.AfterSeq)
	addCondition(!q.ByXid && q.AfterSeq != 0, "seq > ?", q.AfterSeq)
	addCondition(q.UpToSeq != 0, "seq <= ?", q.UpToSeq)
	addCondition(q.BelowN != 0, "n < ?", q.BelowN)
	addCondition(q.BelowHorizon, "xid < pg_snapshot_xmin(pg_current_snapshot())::text::bigint")
	addCondition(len(q.Seqs) > 0, "seq IN ("+sqldb.FormatList(q.Seqs)+")")
	return s
}
