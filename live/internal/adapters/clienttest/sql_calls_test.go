//go:build servers

package clienttest

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters/mysql"
	"github.com/commitgap/commitgap/live/internal/adapters/postgres"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/proxy/proxytest"
)

// A callCase is statements, separated by " / ", with their steps and the number of open writers afterwards.
type callCase struct {
	statements  string
	steps       []string
	writerCount int
}

func checkCalls(t *testing.T, product adapter.Database, server *launcher.Server, schema []string, cases []callCase) {
	d := connectDatabase(t, product, server, adapter.Config{Namespace: "calls", IsService: true})
	for _, statement := range schema {
		proxytest.Must(d.DB().Exec(statement))
	}
	r := new(proxytest.Recorder)
	pool := proxytest.Must(product.Open(d.startProxy(t, r)))
	defer pool.Close()
	conn := proxytest.Must(pool.Conn(t.Context()))
	defer conn.Close()
	for _, c := range cases {
		previousCount := len(r.Steps())
		for statement := range strings.SplitSeq(c.statements, " / ") {
			if _, err := conn.ExecContext(t.Context(), statement); err != nil {
				t.Fatalf("%s: %v", statement, err)
			}
		}
		if steps := r.Steps()[previousCount:]; !slices.Equal(steps, c.steps) {
			t.Errorf("%s:\n  actual %q\nexpected %q", c.statements, steps, c.steps)
		}
		if strings.Contains(c.statements, "PREPARE") {
			time.Sleep(120 * time.Millisecond) // MySQL caches its list of transactions for 100 ms
			if writers := proxytest.Must(d.ListOpenWriters(t.Context())); len(writers) != c.writerCount {
				t.Errorf("%s: the open writers are %q, expected %d", c.statements, writers, c.writerCount)
			}
		}
	}
}

func testPostgresCalls(t *testing.T, server *launcher.Server) {
	checkCalls(t, postgres.Adapter{}, server, []string{`CREATE TABLE queue (n int) WITH (autovacuum_enabled = off);
CREATE FUNCTION enqueue(n int) RETURNS void LANGUAGE sql AS 'INSERT INTO queue VALUES (n)';
CREATE FUNCTION claim() RETURNS SETOF int LANGUAGE sql AS 'DELETE FROM queue RETURNING n';
CREATE FUNCTION drain() RETURNS void LANGUAGE sql AS 'DELETE FROM queue';
CREATE FUNCTION enqueue_silently() RETURNS SETOF int LANGUAGE plpgsql AS 'BEGIN INSERT INTO queue VALUES (1); END';
CREATE PROCEDURE drain_all() LANGUAGE sql AS 'DELETE FROM queue'`}, []callCase{
		{statements: "SELECT * FROM claim() / SELECT drain() / CALL drain_all()", steps: []string{"before db.commit SELECT claim", "before db.commit SELECT drain", "before db.commit CALL"}},
		{statements: "SELECT * FROM claim() / SELECT drain() / CALL drain_all() / BEGIN / SELECT drain() / COMMIT / SELECT lower('A')"},
		{statements: "SELECT enqueue(1)", steps: proxytest.ExpandPhases("db.commit SELECT enqueue")},
		{statements: "SELECT lower('A'), public.enqueue(n) FROM queue", steps: proxytest.ExpandPhases("db.commit SELECT queue")},
		{statements: "SELECT * FROM claim()", steps: []string{"after db.commit SELECT claim"}},
		{statements: "BEGIN / SELECT enqueue(1) / COMMIT", steps: slices.Concat(proxytest.ExpandPhases("db.write SELECT enqueue"), proxytest.CommitSteps)},
		{statements: "CALL drain_all()", steps: []string{"after db.commit CALL"}},
		{statements: "SELECT * FROM enqueue_silently()", steps: proxytest.ExpandPhases("db.commit SELECT enqueue_silently")},
		{statements: "PREPARE poll AS DELETE FROM t WHERE id < 0 / EXECUTE poll / EXECUTE poll / EXECUTE poll", steps: []string{"before db.commit EXECUTE"}},
		{statements: "DO 'BEGIN INSERT INTO queue VALUES (1); END'", steps: proxytest.ExpandPhases("db.commit DO")},
		{statements: "BEGIN / INSERT INTO t VALUES (900) / PREPARE TRANSACTION 'a'", steps: slices.Concat(proxytest.WriteSteps, proxytest.ExpandPhases("db.write PREPARE TRANSACTION")), writerCount: 1},
		{statements: "COMMIT PREPARED 'a'", steps: proxytest.ExpandPhases("db.commit COMMIT PREPARED")},
		{statements: "BEGIN / DELETE FROM t WHERE id < 0 / PREPARE TRANSACTION 'b' / COMMIT PREPARED 'b'"},
	})
}

func testMySQLCalls(t *testing.T, server *launcher.Server) {
	checkCalls(t, mysql.Adapter{}, server, []string{
		"CREATE TABLE queue (n int)",
		"CREATE FUNCTION enqueue(n int) RETURNS int BEGIN INSERT INTO queue VALUES (n); RETURN n; END",
		"CREATE FUNCTION drain() RETURNS int BEGIN DELETE FROM queue WHERE n > 0; RETURN ROW_COUNT(); END",
		"CREATE PROCEDURE claim() BEGIN SELECT n FROM queue GROUP BY n; DELETE FROM queue WHERE n > 0; END",
	}, []callCase{
		{statements: "SELECT drain() / CALL claim()", steps: []string{"before db.commit SELECT drain", "before db.commit CALL"}},
		{statements: "SELECT drain() / CALL claim() / BEGIN / SELECT drain() / COMMIT / SELECT LOWER('A')"},
		{statements: "SELECT enqueue(1)", steps: proxytest.ExpandPhases("db.commit SELECT enqueue")},
		{statements: "CALL claim()", steps: []string{"after db.commit CALL"}},
		{statements: "BEGIN / SELECT enqueue(1) / COMMIT", steps: slices.Concat(proxytest.ExpandPhases("db.write SELECT enqueue"), proxytest.CommitSteps)},
		{statements: "DO enqueue(1) / SET @n = enqueue(2)", steps: slices.Concat(proxytest.ExpandPhases("db.commit DO"), proxytest.ExpandPhases("db.commit SELECT enqueue"))},
		{statements: "XA START 'a' / INSERT INTO t (id) VALUES (900) / XA END 'a' / XA PREPARE 'a'", steps: slices.Concat(proxytest.WriteSteps, proxytest.ExpandPhases("db.write XA PREPARE")), writerCount: 1},
		{statements: "XA COMMIT 'a'", steps: proxytest.ExpandPhases("db.commit XA COMMIT")},
		{statements: "XA START 'b' / DELETE FROM t WHERE id < 0 / XA END 'b' / XA PREPARE 'b' / XA COMMIT 'b'"},
	})
}
