//go:build servers

package strategyenv

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/sqldb"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

func TestReleaseRemovesAllObjects(t *testing.T) {
	ctx := t.Context()
	for kind, remainingObjectsQuery := range map[models.Database]string{
		models.Postgres: `SELECT slot_name FROM pg_replication_slots UNION ALL SELECT pubname FROM pg_publication
UNION ALL SELECT tablename FROM pg_tables WHERE schemaname = 'public' UNION ALL SELECT proname FROM pg_proc WHERE oid >= 16384
UNION ALL SELECT 'no grant on public' WHERE NOT has_schema_privilege('public', 'public', 'USAGE')`,
		models.MySQL: "SHOW DATABASES LIKE 'run%'",
	} {
		var database, broker launcher.Endpoint
		var prefix string
		t.Run(kind.String(), func(t *testing.T) { // the lease is released when it returns
			f := newFixture(t, kind, models.Kafka)
			database = f.lease.Server(faults.DB).Endpoint
			broker = f.lease.Server(faults.Broker).Endpoint
			prefix = f.lease.Namespace
			f.runTask(func(env strategies.Env) {
				mustGet(env.Changes("slot", table))
				must(errors.Join(mustGet(env.Consume("group")).Commit(strategies.Offset{Group: "group"}), newOperation(1, false).Apply(mustGet(env.DB().Begin()))))
			})
		})
		db := mustGet(databaseProducts[kind].Open(database))
		defer db.Close()
		if names := mustGet(sqldb.CollectValues[string](ctx, db, remainingObjectsQuery)); len(names) > 0 {
			t.Errorf("%s still has %q", kind, names)
		}

		admin := mustGet(kadm.NewOptClient(kgo.SeedBrokers(broker.Address)))
		defer admin.Close()
		var names string
		// The broker applies a deletion shortly after the controller has responded.
		if !mustGet(poll.UntilTimeout(ctx, 50*time.Millisecond, longTimeout, func() (bool, error) {
			names = strings.Join(append(mustGet(admin.ListTopics(ctx)).Names(), mustGet(admin.ListGroups(ctx)).Groups()...), " ")
			return !strings.Contains(names, prefix), nil
		})) {
			t.Errorf("the broker still has %s, expected no name with the prefix %q", names, prefix)
		}
	}
}

// A strategy must not run on a server that a service has changed.
func TestServiceChangesDoNotOutliveLease(t *testing.T) {
	for kind, c := range map[models.Database]struct{ changes, changeCountQuery string }{
		models.Postgres: {`CREATE ROLE leftover; CREATE DATABASE leftover; ALTER SYSTEM SET work_mem = '7MB'; SELECT pg_reload_conf(), lo_create(0);
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO leftover; ALTER ROLE commitgap SET lock_timeout = 1234;`,
			`SELECT (SELECT count(*) FROM pg_roles WHERE rolname = 'leftover') + (SELECT count(*) FROM pg_database WHERE datname = 'leftover')
+ (SELECT count(*) FROM pg_largeobject_metadata) + (SELECT count(*) FROM pg_default_acl) + (SELECT count(*) FROM pg_db_role_setting)
+ (current_setting('work_mem') = '7MB')::int + (NOT has_schema_privilege('public', 'public', 'USAGE'))::int`},
		models.MySQL: {"CREATE USER leftover; CREATE DATABASE leftover; SET GLOBAL max_connections = 77;",
			`SELECT (SELECT count(*) FROM mysql.user WHERE user = 'leftover') + (@@global.max_connections = 77)
+ (SELECT count(*) FROM information_schema.schemata WHERE schema_name = 'leftover')`},
	} {
		t.Run(kind.String(), func(t *testing.T) {
			ctx := t.Context()
			lease := mustGet(serverPool.Lease(ctx, databaseProducts[kind].Database, brokerAdapters[models.Kafka], adapter.Config{IsService: true}, adapter.Config{}))
			must(lease.Server(faults.DB).RunClient(ctx, lease.Database.Endpoint().Database, []byte(c.changes)))
			lease.Release(ctx)
			f := newFixture(t, kind, models.Kafka)
			f.assertEqual("changes after the release", mustGet(sqldb.CollectValues[int](ctx, f.lease.Database.DB(), c.changeCountQuery)), []int{0})
		})
	}
}
