package mysql

import (
	"testing"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/launcher/launchertest"
)

func TestMissingServerErrorIncludesRemedy(t *testing.T) {
	options := launcher.Options{Mode: launcher.Native}
	launchertest.ExpectUnavailable(t, options, *definition, nil, "mysqld was not found", "install mysql")
	scripts := map[string]string{"mysqld": "echo 'mysqld  Ver 10.11.6-MariaDB-0+deb12u1'"}
	launchertest.ExpectUnavailable(t, options, *definition, scripts, "is MariaDB")
}
