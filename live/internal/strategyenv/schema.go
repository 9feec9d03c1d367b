package strategyenv

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters/mysql"
	"github.com/commitgap/commitgap/live/internal/adapters/postgres"
	"github.com/commitgap/commitgap/live/internal/sqldb"
	"github.com/commitgap/commitgap/models"
)

// A databaseProduct is a database on which strategies can run.
type databaseProduct struct {
	adapter.Database
	quoteIdentifier func(string) string
	// buildSchema returns the statements that create the reserved tables and a strategy's tables.
	buildSchema func(tables []string) []string
	openLog     func(env *clientEnv, slot, table string, stream *changeStream) (logReader, error)
}

var databaseProducts = map[models.Database]databaseProduct{
	models.Postgres: {postgres.Adapter{}, postgres.QuoteIdentifier, buildPostgresSchema, openReplicationSlot},
	models.MySQL:    {mysql.Adapter{}, mysql.QuoteIdentifier, buildMySQLSchema, openBinlog},
}

// businessTable gets one row from each [strategies.Op.Apply].
const businessTable = "ledger"

var reservedTables = []string{businessTable, "ledger_versions", "ledger_slots"}

// rowColumns are the columns of a strategy's table, in order. Strings are stored as bytes, so that any Go string is read
// back unchanged and compares as it does in Go.
const rowColumns = "seq, xid, id, state, owner, n, topic, msg_key, msg_id, body, op"

// maxMySQLLabelSize is the size in bytes of the columns id, state and owner.
const maxMySQLLabelSize = 3072

func createTables(ctx context.Context, kind models.Database, db *sql.DB, keyCount int, tables []string) error {
	// Transactions that race to insert a key's first row can deadlock on MySQL, so the rows exist from the start.
	versions := make([]string, max(keyCount, 1))
	for i := range versions {
		versions[i] = fmt.Sprintf("(%d,0)", i+1)
	}
	statements := append(databaseProducts[kind].buildSchema(tables), "INSERT INTO ledger_versions VALUES "+strings.Join(versions, ","))
	if err := sqldb.ExecAll(ctx, db, statements...); err != nil {
		return fmt.Errorf("creating the tables: %w", err)
	}
	return nil
}

func buildPostgresSchema(tables []string) []string {
	var schema strings.Builder
	schema.WriteString(`
CREATE TABLE ledger (seq bigserial PRIMARY KEY, op int NOT NULL, k int NOT NULL, version bigint NOT NULL);
CREATE TABLE ledger_versions (k int PRIMARY KEY, version bigint NOT NULL) WITH (fillfactor = 50);
CREATE FUNCTION ledger_version() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  INSERT INTO ledger_versions AS v VALUES (NEW.k, 1) ON CONFLICT (k) DO UPDATE SET version = v.version + 1
  RETURNING version INTO NEW.version;
  RETURN NEW;
END $$;
CREATE TRIGGER ledger_version BEFORE INSERT ON ledger FOR EACH ROW EXECUTE FUNCTION ledger_version();`)
	for _, table := range tables {
		fmt.Fprintf(&schema, `
CREATE TABLE %[1]s (seq bigserial PRIMARY KEY, xid bigint NOT NULL DEFAULT pg_current_xact_id()::text::bigint,
  id bytea UNIQUE, state bytea, owner bytea, n bigint, topic bytea, msg_key bytea, msg_id bytea, body bytea, op bytea);
CREATE INDEX ON %[1]s (xid, seq);
CREATE INDEX ON %[1]s (state, seq) WHERE state <> '';
CREATE PUBLICATION %[1]s FOR TABLE %[1]s WITH (publish = 'insert');`, postgres.QuoteIdentifier(table))
	}
	return []string{schema.String()}
}

func buildMySQLSchema(tables []string) []string {
	statements := []string{
		`CREATE TABLE ledger (seq bigint AUTO_INCREMENT PRIMARY KEY, op int NOT NULL, k int NOT NULL, version bigint NOT NULL DEFAULT 0)`,
		`CREATE TABLE ledger_versions (k int PRIMARY KEY, version bigint NOT NULL)`,
		`CREATE TABLE ledger_slots (slot varchar(64) PRIMARY KEY, file varchar(255) NOT NULL, position bigint unsigned NOT NULL)`,
		`CREATE TRIGGER ledger_version BEFORE INSERT ON ledger FOR EACH ROW BEGIN
  INSERT INTO ledger_versions VALUES (NEW.k, 1) ON DUPLICATE KEY UPDATE version = ledger_versions.version + 1;
  SET NEW.version = (SELECT version FROM ledger_versions WHERE k = NEW.k);
END`,
	}
	for _, table := range tables {
		statements = append(statements, `CREATE TABLE `+mysql.QuoteIdentifier(table)+` (seq bigint AUTO_INCREMENT PRIMARY KEY,
  xid bigint NOT NULL DEFAULT 0, id varbinary(3072) UNIQUE, state varbinary(3072), owner varbinary(3072), n bigint,
  topic longblob, msg_key longblob, msg_id longblob, body longblob, op longblob)`)
	}
	return statements
}
