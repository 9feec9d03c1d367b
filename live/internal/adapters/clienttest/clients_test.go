//go:build servers

package clienttest

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/link"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/proxy/proxytest"
)

func TestMain(m *testing.M) {
	// The launcher waits for the watchdog process until this program exits.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"))
}

// installDirs maps a language to the directory in which its clients have been built.
var installDirs = map[string]string{}

// A client is a program under testdata/clients: its language, then its first arguments.
type client []string

func (c client) newCommand(t *testing.T, arguments ...string) *exec.Cmd {
	t.Helper()
	language := c[0]
	if installDirs[language] == "" {
		install := exec.CommandContext(t.Context(), "sh", "testdata/clients/install.sh", language)
		var stderr strings.Builder
		install.Stderr = &stderr
		output, err := install.Output()
		if err != nil {
			t.Fatalf("installing the %s clients: %v\n%s", language, err, &stderr)
		}
		installDirs[language] = strings.TrimSpace(string(output))
	}
	argv := slices.Concat(map[string][]string{
		"go":     {filepath.Join(installDirs[language], "clients")},
		"java":   {"java", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Duser.home=" + t.TempDir(), "-cp", "classes:lib/*"},
		"python": {"python3"},
		"node":   {"node"},
	}[language], c[1:], arguments)

	ctx, cancel := context.WithTimeout(t.Context(), 2*proxytest.Timeout)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, argv[0], argv[1:]...)
	command.Dir = installDirs[language]
	command.Env = append(os.Environ(), "PYTHONPATH=lib", "HOME="+t.TempDir())
	return command
}

func startServer(t *testing.T, product adapter.Server) *launcher.Server {
	l := launcher.New(launcher.Options{})
	t.Cleanup(func() { l.Close() })
	server, err := l.Start(t.Context(), product.Definition())
	if err != nil {
		t.Fatal(err)
	}
	return server
}

// startProxy puts a proxy and a link in front of config.Upstream, as a run does.
func startProxy(t *testing.T, config proxy.Config, r *proxytest.Recorder) *proxy.Proxy {
	network := proxytest.Must(link.New())
	config.Upstream = proxytest.Must(network.Open(config.Upstream)).Addr()
	config.Interceptor = r.Intercept
	p := proxytest.Must(proxy.Start(config))
	t.Cleanup(func() {
		if warnings := p.Warnings(); len(warnings) > 0 {
			t.Errorf("warnings: %q", warnings)
		}
		p.Close()
		network.Close()
	})
	return p
}

// getUniqueName returns a name for a topic or group that no other test uses.
func getUniqueName(t *testing.T) string {
	return regexp.MustCompile(`[^a-z]`).ReplaceAllString(strings.ToLower(t.Name()), "_")
}
