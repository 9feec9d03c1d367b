//go:build servers && docker

package adaptertest_test

import (
	"testing"

	"github.com/commitgap/commitgap/live/internal/launcher"
)

func TestDockerMigrationScripts(t *testing.T) { checkDatabases(t, launcher.Docker) }
