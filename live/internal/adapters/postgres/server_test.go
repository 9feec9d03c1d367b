package postgres

import (
	"testing"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/launcher/launchertest"
)

func TestMissingServerErrorIncludesRemedy(t *testing.T) {
	options := launcher.Options{Mode: launcher.Native}
	launchertest.ExpectUnavailable(t, options, *definition, nil, "postgres was not found", "install postgresql")
	options.Overrides = map[string]string{definition.Name: "16.1"}
	scripts := map[string]string{"initdb": "", "postgres": "echo 'postgres (PostgreSQL) 16.10'"}
	launchertest.ExpectUnavailable(t, options, *definition, scripts, "is version 16.10, not 16.1", "--servers docker")
}
