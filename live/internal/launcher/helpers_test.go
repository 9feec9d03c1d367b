package launcher_test

import (
	"context"
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/launcher/launchertest"
	"github.com/commitgap/commitgap/live/internal/poll"
)

const loopback = "127.0.0.1"

var (
	requireNoError, expectError, expectText = launchertest.RequireNoError, launchertest.ExpectError, launchertest.ExpectText
	newLauncher, writeScript                = launchertest.New, launchertest.WriteScript
)

// These definitions run only the scripts that a test installs.
var (
	jvmDefinition = &launcher.Definition{
		Name: "queue", Title: "Queue", Version: "1.0.0", Artifacts: []string{"example:queue:VERSION"},
		Image: launcher.Image{Repository: "example/queue"}, IsDataCacheable: true,
		BuildPlan: func(launcher.InstanceConfig) launcher.Plan {
			return launcher.Plan{
				InitCommand: launcher.BuildJavaCommand("Format"),
				Programs: []launcher.Program{{
					Name: "queue", Command: launcher.BuildJavaCommand("Main"),
					Probe: func(context.Context) (string, error) { return "", errors.New("not ready") },
				}},
			}
		},
	}
	installedDefinition = &launcher.Definition{
		Name: "store", Title: "Store", Version: "2.0", Image: launcher.Image{Repository: "store"},
		Executable: launcher.Executable{
			Title: "Store", Program: "store", VersionFlag: "--version", VersionPattern: regexp.MustCompile(`(\d[\d.]*)`),
			Install: launcher.InstallCommands{Apt: "install store", Dnf: "install store", Brew: "install store"},
		},
	}
)

func must[T any](value T, err error) func(*testing.T) T { return launchertest.Must(value, err) }

// waitUntil waits until condition returns nil.
func waitUntil(t *testing.T, condition func() error) {
	t.Helper()
	var lastErr error
	_, _ = poll.UntilTimeout(t.Context(), 20*time.Millisecond, time.Minute, func() (bool, error) {
		lastErr = condition()
		return lastErr == nil, nil
	})
	requireNoError(t, lastErr)
}

func hideInstalled(t *testing.T) (binDir string) {
	launcher.HideSystemDirs(t)
	return launchertest.IsolateEnv(t)
}
