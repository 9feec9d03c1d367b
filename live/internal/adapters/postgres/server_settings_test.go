//go:build servers

package postgres

import (
	"database/sql"
	"os"
	"path/filepath"
	"testing"

	"github.com/commitgap/commitgap/live/internal/launcher/launchertest"
)

func TestServerSettings(t *testing.T) {
	for durable, expected := range map[bool]string{false: "logical off", true: "logical on"} {
		db := launchertest.Must(Adapter{}.Open(launchertest.StartNative(t, definition, durable).Endpoint))(t)
		var settings string
		launchertest.RequireNoError(t, db.QueryRow("SELECT current_setting('wal_level') || ' ' || current_setting('fsync')").Scan(&settings))
		db.Close()
		if settings != expected {
			t.Errorf("durable=%v: got %q, expected %q", durable, settings, expected)
		}
	}
}

// The variables must be set before the program starts, so the test runs again in a child.
func TestConnectionsIgnoreTheEnvironment(t *testing.T) {
	env := append(os.Environ(), "PGSERVICE=absent", "PGSERVICEFILE="+filepath.Join(t.TempDir(), "absent"),
		"PGOPTIONS=-c search_path=other", "PGAPPNAME=other", "PGCONNECT_TIMEOUT=invalid", "PGTARGETSESSIONATTRS=standby")
	if !launchertest.RerunInChild(t, env...) {
		return
	}
	server := launchertest.StartNative(t, definition, false)
	launchertest.RequireNoError(t, server.RunClient(t.Context(), server.Database, []byte("CREATE TABLE t ()")))
	db := launchertest.Must(Adapter{}.Open(server.Endpoint))(t)
	defer db.Close()
	var schema sql.NullString
	var applicationName string
	launchertest.RequireNoError(t, db.QueryRow("SELECT current_schema(), current_setting('application_name')").Scan(&schema, &applicationName))
	if schema.String != "public" || applicationName != "" || os.Getenv("PGAPPNAME") != "other" {
		t.Errorf("schema %q, application_name %q, PGAPPNAME %q", schema.String, applicationName, os.Getenv("PGAPPNAME"))
	}
}
