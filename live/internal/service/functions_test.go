//go:build servers

package service_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

const orderTables = `CREATE TABLE orders (note varchar(64) PRIMARY KEY);
CREATE TABLE outbox (note varchar(64) PRIMARY KEY);
`

const postgresFunctions = orderTables + `
CREATE FUNCTION place_order(text) RETURNS void LANGUAGE sql AS 'INSERT INTO orders VALUES ($1); INSERT INTO outbox VALUES ($1)';
CREATE FUNCTION peek_outbox() RETURNS SETOF text LANGUAGE sql AS 'SELECT note FROM outbox LIMIT 1';
CREATE FUNCTION claim_outbox() RETURNS SETOF text LANGUAGE sql AS 'DELETE FROM outbox WHERE note = (SELECT min(note) FROM outbox) RETURNING note';
CREATE PROCEDURE mark_sent(text) LANGUAGE sql AS 'DELETE FROM outbox WHERE note = $1';
`

// This has no DELIMITER, so only the server can split it.
const mysqlFunctions = orderTables + `
CREATE FUNCTION place_order(n varchar(64)) RETURNS int BEGIN INSERT INTO orders VALUES (n); RETURN 1; END;
`

const statementsService = `format: 1
database: %s
deadline: 2s
migrate:
  - sql: schema.sql
processes:
  app:
    run: [%q]
    env: {%s, KAFKA: "${broker.address}", PORT: "${port}", WRITE: %q, CLAIM: %q, DELETE: %q}
    ready: {http: /health}
operations:
  place-order:
    http: {to: app, path: "/orders/${id}"}
    committed: SELECT note FROM orders WHERE note = ${id}
    messages:
      - topic: orders
`

func TestWritesThroughFunctionsAndTwoPhaseCommit(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "statements")
	if output, err := exec.Command("go", "build", "-o", program, "../../testdata/services/statements").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	schemas := map[string]string{"postgres": postgresFunctions, "mysql": mysqlFunctions}
	connections := map[string]string{
		"postgres": `DRIVER: pgx, DATABASE: "${db.url}"`,
		"mysql":    `DRIVER: mysql, DATABASE: "${db.user}:${db.password}@tcp(${db.host}:${db.port})/${db.name}"`,
	}
	const callFunction = "SELECT place_order('NOTE')"
	lost := []models.Kind{models.Lost}
	for _, c := range []struct {
		name, database, write, claim, delete string
		nth                                  int // the commit after which the process is killed
		expected                             []models.Kind
	}{
		{"dual write by a function", "postgres", callFunction, "", "", 1, lost},
		{"dual write by two-phase commit", "postgres", "BEGIN\nINSERT INTO orders VALUES ('NOTE')\nPREPARE TRANSACTION 'NOTE'\nCOMMIT PREPARED 'NOTE'", "", "", 1, lost},
		{"outbox by functions", "postgres", callFunction, "SELECT * FROM peek_outbox()", "CALL mark_sent('NOTE')", 1, nil},
		{"relay that deletes first in a function", "postgres", callFunction, "SELECT * FROM claim_outbox()", "", 2, lost},
		{"dual write by a MySQL function", "mysql", callFunction, "", "", 1, lost},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			directory := t.TempDir()
			path := filepath.Join(directory, "commitgap.yaml")
			text := fmt.Sprintf(statementsService, c.database, program, connections[c.database], c.write, c.claim, c.delete)
			requireNoError(t, os.WriteFile(path, []byte(text), 0o644))
			requireNoError(t, os.WriteFile(filepath.Join(directory, "schema.sql"), []byte(schemas[c.database]), 0o644))
			file, err := servicefile.Load(path, live.Products())
			requireNoError(t, err)
			s := shop{newFactory(t, file, longTimeout, longTimeout), file}
			s.requireViolations(t, fmt.Sprintf(killAfterCommit, c.nth), c.expected...)
		})
	}
}

const killAfterCommit = `format: 1
workload: {operations: 1}
faults:
  - {do: kill, after: db.commit, nth: %d}
`
