//go:build servers

package clienttest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters/mysql"
	"github.com/commitgap/commitgap/live/internal/adapters/postgres"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/proxy/proxytest"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// buildSQLScript returns the script that every SQL client executes, and its steps. It repeats itself often enough for
// drivers to start using named statements.
func buildSQLScript() (script string, steps []string) {
	add := func(lines string, sites ...string) {
		script += lines
		steps = append(steps, sites...)
	}
	write := proxytest.ExpandPhases("db.write INSERT t")
	add("connect\n1 SELECT 1 + ?\n100 INSERT INTO t (id) VALUES (?)\n", proxytest.AutocommitSteps...)
	for id := range 7 {
		add(fmt.Sprintf("begin\n%d INSERT INTO t (id) VALUES (?)\ncommit\n", id), slices.Concat(write, proxytest.CommitSteps)...)
	}
	add("begin\n50 INSERT INTO t (id) VALUES (?)\nrollback\n", write...)
	for range 7 { // a relay that commits on every empty poll
		add("begin\n0 SELECT id FROM t WHERE id < ? FOR UPDATE SKIP LOCKED\n0 DELETE FROM t WHERE id < ?\ncommit\n")
	}
	add("begin\n2 SELECT id FROM t WHERE id < ?\n2 DELETE FROM t WHERE id < ?\ncommit\n",
		"after db.read SELECT t", "after db.write DELETE t", proxytest.CommitSteps[0], proxytest.CommitSteps[1])
	for n := range 3 { // a connection for each request
		add(fmt.Sprintf("connect\n%d UPDATE t SET n = ? WHERE id = 100\n", n), "after db.commit UPDATE t")
	}
	return script, steps
}

// A database is a session whose database has the table t.
type database struct {
	adapter.DatabaseSession
}

func connectDatabase(t *testing.T, product adapter.Database, server *launcher.Server, config adapter.Config) database {
	session := proxytest.Must(product.Connect(t.Context(), server, config))
	t.Cleanup(func() { session.Close() })
	proxytest.Must(session.DB().Exec("CREATE TABLE IF NOT EXISTS t (id int PRIMARY KEY, n int)"))
	return database{session}
}

// startProxy returns the session's endpoint through a new proxy.
func (d database) startProxy(t *testing.T, r *proxytest.Recorder) launcher.Endpoint {
	endpoint := d.Endpoint()
	endpoint.Address = startProxy(t, proxy.Config{Upstream: endpoint.Address, Protocol: d.NewProtocol()}, r).Addr()
	return endpoint
}

// runScript runs c through a new proxy.
func (d database) runScript(t *testing.T, c client, script string, r *proxytest.Recorder) (output []byte, err error) {
	endpoint := d.startProxy(t, r)
	command := c.newCommand(t, endpoint.Address, endpoint.Database)
	command.Stdin = strings.NewReader(script)
	command.Env = append(command.Env, "DB_USER="+endpoint.User, "DB_PASSWORD="+endpoint.Password)
	return command.CombinedOutput()
}

func TestPostgresClients(t *testing.T) {
	server := startServer(t, postgres.Adapter{})
	d := connectDatabase(t, postgres.Adapter{}, server, adapter.Config{})
	testSQLClients(t, d, map[string]client{
		"pgx":           {"go", "pgx"},
		"lib-pq":        {"go", "pq"},
		"pgjdbc":        {"java", "Sql", "postgresql", ""},
		"psycopg":       {"python", "sql.py"},
		"node-postgres": {"node", "sql.js"},
	})
	t.Run("batches, COPY and replication", func(t *testing.T) { testReplication(t, d) })
	t.Run("functions and two-phase commit", func(t *testing.T) { testPostgresCalls(t, server) })
}

func TestMySQLClients(t *testing.T) {
	server := startServer(t, mysql.Adapter{})
	d := connectDatabase(t, mysql.Adapter{}, server, adapter.Config{Namespace: "app"})
	testSQLClients(t, d, map[string]client{
		"go-sql-driver":        {"go", "mysql"},
		"connector-j":          {"java", "Sql", "mysql", ""},
		"connector-j-prepared": {"java", "Sql", "mysql", "useServerPrepStmts=true&useCursorFetch=true&defaultFetchSize=10&useCompression=true"},
		"mysql2":               {"node", "mysql.js"},
		"pymysql":              {"python", "mysql.py"},
	})
	t.Run("functions and two-phase commit", func(t *testing.T) { testMySQLCalls(t, server) })
	t.Run("connector-j after a crash", func(t *testing.T) {
		proxytest.Must(0, server.Crash())
		proxytest.Must(0, server.Restart(t.Context()))
		if output, err := d.runScript(t, client{"java", "Sql", "mysql", ""}, "connect\n", new(proxytest.Recorder)); err != nil {
			t.Errorf("%v\n%s", err, output)
		}
	})
}

func testSQLClients(t *testing.T, d database, clients map[string]client) {
	script, steps := buildSQLScript()
	for name, c := range clients {
		runClient := func(t *testing.T, r *proxytest.Recorder) (rowCount int, output []byte, err error) {
			proxytest.Must(d.DB().Exec("DELETE FROM t"))
			output, err = d.runScript(t, c, script, r)
			if err := d.DB().QueryRow("SELECT count(*) FROM t WHERE id < 100").Scan(&rowCount); err != nil {
				t.Fatal(err)
			}
			return rowCount, output, err
		}
		t.Run(name, func(t *testing.T) {
			r := new(proxytest.Recorder)
			if _, output, err := runClient(t, r); err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			r.ExpectSteps(t, steps...)

			for site, expected := range map[string]int{proxytest.CommitSteps[0]: 6, proxytest.CommitSteps[1]: 7} {
				if rowCount, output, err := runClient(t, proxytest.CloseAt(site, 7)); err == nil || rowCount != expected {
					t.Errorf("a close %s #7 left %d rows, expected %d; the client ended with %v\n%s", site, rowCount, expected, err, output)
				}
			}
		})
	}
}

func testReplication(t *testing.T, d database) {
	ctx, r := t.Context(), new(proxytest.Recorder)
	endpoint := d.startProxy(t, r)
	url := fmt.Sprintf("postgres://%s:%s@%s/%s?sslmode=disable", endpoint.User, endpoint.Password, endpoint.Address, endpoint.Database)
	proxytest.Must(d.DB().Exec("CREATE TABLE log (body bytea); CREATE PUBLICATION p FOR TABLE log"))
	reader, writer := proxytest.Must(pgconn.Connect(ctx, url+"&replication=database")), proxytest.Must(pgx.Connect(ctx, url))
	defer reader.Close(ctx)
	defer writer.Close(ctx)
	proxytest.Must(pglogrepl.CreateReplicationSlot(ctx, reader, "s", "pgoutput", pglogrepl.CreateReplicationSlotOptions{Temporary: true}))
	proxytest.Must(0, pglogrepl.StartReplication(ctx, reader, "s", 0, pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names 'p'"}}))

	proxytest.Must(writer.CopyFrom(ctx, pgx.Identifier{"log"}, []string{"body"}, pgx.CopyFromRows([][]any{{proxytest.LargeValue}})))
	var batch pgx.Batch
	batch.Queue("SELECT body FROM log")
	batch.Queue("INSERT INTO log VALUES ($1)", proxytest.LargeValue)
	proxytest.Must(0, writer.SendBatch(ctx, &batch).Close())
	expected := slices.Concat(proxytest.ExpandPhases("db.commit COPY log"), proxytest.ExpandPhases("db.commit INSERT log"))
	r.ExpectSteps(t, expected...)

	var commitLSNs []pglogrepl.LSN
	for len(commitLSNs) < 2 {
		if data, ok := proxytest.Must(reader.ReceiveMessage(ctx)).(*pgproto3.CopyData); ok && data.Data[0] == pglogrepl.XLogDataByteID {
			if commit, ok := proxytest.Must(pglogrepl.Parse(proxytest.Must(pglogrepl.ParseXLogData(data.Data[1:])).WALData)).(*pglogrepl.CommitMessage); ok {
				commitLSNs = append(commitLSNs, commit.TransactionEndLSN)
			}
		}
	}
	idleLSN := commitLSNs[1] + 1
	for _, position := range []pglogrepl.LSN{commitLSNs[0], commitLSNs[0], commitLSNs[1], idleLSN} {
		proxytest.Must(0, pglogrepl.SendStandbyStatusUpdate(ctx, reader, pglogrepl.StandbyStatusUpdate{WALWritePosition: position}))
	}
	proxytest.WaitUntil(t, "the slot advances", func() bool {
		var position pglogrepl.LSN
		proxytest.Must(0, d.DB().QueryRow("SELECT confirmed_flush_lsn::text FROM pg_replication_slots").Scan(&position))
		return position == idleLSN
	})
	r.ExpectSteps(t, append(expected, slices.Repeat(proxytest.ExpandPhases("cdc.confirm status update"), 2)...)...)
}
