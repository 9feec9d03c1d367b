//go:build servers

package adaptertest_test

import (
	"testing"

	"github.com/commitgap/commitgap/live/internal/adapters"
	"github.com/commitgap/commitgap/live/internal/adaptertest"
	"github.com/commitgap/commitgap/live/internal/launcher"
)

func TestDatabases(t *testing.T) { checkDatabases(t, launcher.Native) }

func checkDatabases(t *testing.T, mode launcher.Mode) {
	serverLauncher := launcher.New(launcher.Options{Mode: mode})
	t.Cleanup(func() { serverLauncher.Close() })
	for _, database := range adapters.Databases() {
		t.Run(database.Name(), func(t *testing.T) {
			t.Parallel()
			server, err := serverLauncher.Start(t.Context(), database.Definition())
			requireNoError(t, err)
			if mode == launcher.Native { // only the client of migration scripts differs in Docker
				adaptertest.CheckDatabase(t, database, server)
			}
			checkMigrations(t, database, server)
		})
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
