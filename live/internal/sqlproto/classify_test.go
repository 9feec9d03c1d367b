package sqlproto

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/commitgap/commitgap/models"
)

var (
	postgresDialect = &Dialect{
		SQLDialect:    models.SQLDialect{DollarQuotes: true},
		EscapeStrings: true, NestedComments: true, PrepareTransaction: true, OpaqueFunctions: true,
	}
	mysqlDialect = &Dialect{
		SQLDialect:            models.SQLDialect{BackslashEscapes: true, BacktickQuotes: true, HashComments: true},
		DashCommentsNeedSpace: true, ImplicitCommits: true, AutocommitVariable: true, DoTakesExpressions: true,
		ConfirmComment: "/* cdc.confirm */",
	}
)

func TestClassify(t *testing.T) {
	none := Statement{}
	newExpected := func(kind Kind, wire string) Statement { return Statement{Kind: kind, Wire: wire} }
	for _, c := range []struct {
		dialect  *Dialect
		sql      string
		expected []Statement
	}{
		{postgresDialect, " ;; -- ping", nil},
		{postgresDialect, "SELECT 1; SHOW ALL; SET a = 1; SELECT pg_try_advisory_lock(1)", []Statement{none, none, none, none}},
		{postgresDialect, "SELECT t.oid FROM x JOIN pg_catalog.pg_type t ON true", []Statement{none}},
		{postgresDialect, "select * from information_schema.tables", []Statement{none}},
		{postgresDialect, "SELECT 1 WHERE 1 IS DISTINCT FROM (EXTRACT(epoch FROM x))", []Statement{{functions: "extract"}}},
		{postgresDialect, "SELECT app.place_order(1)", []Statement{{IsOpaque: true, functions: "place_order"}}},
		{postgresDialect, "SELECT * FROM claim(1)", []Statement{{Kind: Read, Wire: "SELECT claim", IsOpaque: true, functions: "claim"}}},
		{postgresDialect, `/* a /* b */ ; */ (SELECT * FROM (SELECT 1 FROM "App"."Out box") s)`, []Statement{newExpected(Read, "SELECT Out box")}},
		{postgresDialect, "WITH a AS (SELECT * FROM t FOR UPDATE) SELECT replace(x), (1) FROM a FOR UPDATE", []Statement{{Kind: Read, Wire: "SELECT t", functions: "replace"}}},
		{postgresDialect, "WITH a AS (DELETE FROM t RETURNING *) SELECT * FROM a", []Statement{newExpected(Modify, "DELETE t")}},
		{postgresDialect, "WITH a AS (UPDATE t SET x = 1) INSERT INTO u VALUES (1) ON CONFLICT (a) DO UPDATE SET b = 1", []Statement{newExpected(Insert, "INSERT u")}},
		{postgresDialect, `UPDATE ONLY t SET a = '\'; SELECT E'\'; COMMIT', $x$;$$;COMMIT$x$, $1, 'it''s;'`, []Statement{newExpected(Modify, "UPDATE t"), none}},
		{postgresDialect, "MERGE INTO t USING u ON true WHEN NOT MATCHED THEN INSERT VALUES (1)", []Statement{newExpected(Modify, "MERGE t")}},
		{postgresDialect, "COPY t (a) FROM STDIN; COPY t TO STDOUT; COPY (SELECT * FROM u) TO STDOUT",
			[]Statement{newExpected(Insert, "COPY t"), newExpected(Read, "COPY t"), newExpected(Read, "SELECT u")}},
		{postgresDialect, "start transaction; rollback to a; abort; end; commit prepared 'x'",
			[]Statement{newExpected(Begin, ""), none, newExpected(Rollback, ""), newExpected(Commit, "COMMIT"), newExpected(CommitPrepared, "COMMIT PREPARED")}},
		{postgresDialect, "PREPARE TRANSACTION 'x'; PREPARE transaction AS SELECT 1", []Statement{newExpected(Prepare, "PREPARE TRANSACTION"), none}},
		{postgresDialect, "CREATE FUNCTION f() BEGIN ATOMIC INSERT INTO t VALUES (1); END", []Statement{none}},
		{postgresDialect, "INSERT INTO \"\x1b[2J" + strings.Repeat("a", 100) + `"`, []Statement{newExpected(Insert, "INSERT [2J"+strings.Repeat("a", 60))}},
		{mysqlDialect, "/* mysql-connector-j */SELECT @@session.autocommit; SELECT 1 FROM DUAL; SELECT * FROM mysql.user", []Statement{none, none, none}},
		{mysqlDialect, "# note\r\nINSERT IGNORE INTO `a`.`t` VALUES ('\\';', \";\", 1--1); REPLACE t SET a = 1", []Statement{newExpected(Insert, "INSERT t"), newExpected(Insert, "REPLACE t")}},
		{mysqlDialect, "SET autocommit=0; SET @@session.autocommit = ON; START REPLICA", []Statement{newExpected(AutocommitOff, ""), newExpected(AutocommitOn, "SET autocommit"), none}},
		{mysqlDialect, "XA START 'a'; XA END 'a'; XA COMMIT 'a' ONE PHASE", []Statement{newExpected(Begin, ""), none, newExpected(Commit, "COMMIT")}},
		{mysqlDialect, "XA PREPARE 'a'; XA COMMIT 'a'; XA RECOVER", []Statement{newExpected(Prepare, "XA PREPARE"), newExpected(CommitPrepared, "XA COMMIT"), none}},
		{mysqlDialect, "/* cdc.confirm */ UPDATE slots SET position = ?", []Statement{newExpected(Confirm, "UPDATE slots")}},
		{mysqlDialect, "LOAD DATA LOCAL INFILE 'f' INTO TABLE t; CALL p()", []Statement{newExpected(Insert, "LOAD t"), {Kind: Call, Wire: "CALL", functions: "p"}}},
	} {
		if actual := c.dialect.Classify(c.sql); !slices.Equal(actual, c.expected) {
			t.Errorf("%q:\n  actual %+v\nexpected %+v", c.sql, actual, c.expected)
		}
	}
}

func FuzzClassify(f *testing.F) {
	f.Add("WITH a AS (DELETE FROM \"t\" RETURNING *) SELECT $x$;$x$, E'\\'' FROM a; /* c */ COMMIT -- d")
	f.Add("SET autocommit=0; # c\nINSERT IGNORE INTO `s`.`t` VALUES ('\\'')")
	f.Fuzz(func(t *testing.T, sql string) {
		for _, d := range []*Dialect{postgresDialect, mysqlDialect} {
			statements := d.Classify(sql)
			if len(statements) > strings.Count(sql, ";")+1 {
				t.Errorf("%d statements", len(statements))
			}
			for _, s := range statements {
				if utf8.RuneCountInString(s.Wire) > 80 || !utf8.ValidString(s.Wire) || strings.ContainsAny(s.Wire, "\x00\n\x1b") {
					t.Errorf("wire %q", s.Wire)
				}
			}
		}
	})
}
