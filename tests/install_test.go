//go:build servers && thorough

package tests

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// liveCoreArgs runs the core suite on real servers. COMMITGAP_TEST_LIVE selects fewer cases.
var liveCoreArgs = "run --world live --servers native " + cmp.Or(os.Getenv("COMMITGAP_TEST_LIVE"), "core")

const oneLiveCaseArgs = "run core/no-fault --strategy outbox --world live --servers native"

// A freshUser is a non-root user with an empty cache, and a space in the path of the home directory.
type freshUser struct {
	t          *testing.T
	home       string
	credential *syscall.Credential // nil unless the tests run as root
}

func newFreshUser(t *testing.T) *freshUser {
	user := &freshUser{t: t, home: filepath.Join(createSharedTempDir(t), "new user")}
	if os.Geteuid() == 0 {
		user.credential = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	for _, dir := range []string{user.home, filepath.Join(user.home, ".m2"), filepath.Join(user.home, "tmp")} {
		requireNoError(t, os.Mkdir(dir, 0o700))
		if user.credential != nil {
			requireNoError(t, os.Chown(dir, int(user.credential.Uid), int(user.credential.Gid)))
		}
	}
	user.copyHostMavenSettings()
	return user
}

func (user *freshUser) setMavenSettings(settings []byte) {
	requireNoError(user.t, os.WriteFile(filepath.Join(user.home, ".m2", "settings.xml"), settings, 0o644))
}

func (user *freshUser) copyHostMavenSettings() {
	settings, err := os.ReadFile(filepath.Join(os.Getenv("HOME"), ".m2", "settings.xml"))
	if err != nil {
		settings = []byte("<settings/>")
	}
	user.setMavenSettings(settings)
}

func (user *freshUser) newCommand(program, line string) *exec.Cmd {
	cmd := exec.CommandContext(user.t.Context(), program, strings.Fields(line)...)
	cmd.Dir, cmd.SysProcAttr = user.home, &syscall.SysProcAttr{Credential: user.credential}
	cmd.Env = append(os.Environ(), "HOME="+user.home, "XDG_CACHE_HOME=", "TMPDIR="+filepath.Join(user.home, "tmp"),
		fmt.Sprintf("JAVA_TOOL_OPTIONS=-Duser.home=%q", user.home)) // Java does not read HOME
	return cmd
}

func (user *freshUser) runCoreSuite(program string) {
	requireExit(user.t, user.newCommand(program, "run --out sim"), 0, "PASS")
	requireExit(user.t, user.newCommand(program, liveCoreArgs+" --out live"), 0, "Fetching Kafka", "Fetching RocketMQ", "PASS")
}

func TestThoroughADistBinaryRunsCore(t *testing.T) {
	dist := createSharedTempDir(t)
	requireExit(t, exec.Command("make", "-C", "..", "dist", "DIST="+dist, "VERSION=v9.8.7"), 0)
	sums, err := os.ReadFile(filepath.Join(dist, "SHA256SUMS"))
	requireNoError(t, err)
	for _, platform := range []string{"linux-amd64", "linux-arm64", "darwin-amd64", "darwin-arm64", "windows-amd64.exe"} {
		data, err := os.ReadFile(filepath.Join(dist, "commitgap-"+platform))
		requireNoError(t, err)
		if line := fmt.Sprintf("%x  commitgap-%s\n", sha256.Sum256(data), platform); !strings.Contains(string(sums), line) {
			t.Errorf("SHA256SUMS lacks %s", line)
		}
	}
	program := filepath.Join(dist, "commitgap-"+runtime.GOOS+"-"+runtime.GOARCH)
	requireExit(t, exec.Command("go", "version", "-m", program), 0, "CGO_ENABLED=0", "-trimpath=true")
	requireExit(t, exec.Command(program, "version"), 0, "commitgap v9.8.7")
	newFreshUser(t).runCoreSuite(program)
}

// What is installed is the last commit, not the working tree.
func TestThoroughGoInstallFromGitRunsCore(t *testing.T) {
	const module = "github.com/commitgap/commitgap"
	dir := createSharedTempDir(t)
	clone := filepath.Join(dir, "commitgap.git")
	requireExit(t, exec.Command("git", "clone", "--quiet", "--bare", "..", clone), 0)
	commit := strings.TrimSpace(requireExit(t, exec.Command("git", "-C", clone, "rev-parse", "HEAD"), 0))

	install := exec.Command("go", "install", "-trimpath", "-modcacherw", module+"/cmd/commitgap@"+commit)
	install.Dir = dir
	install.Env = append(os.Environ(), "GOBIN="+dir, "GOMODCACHE="+filepath.Join(dir, "modules"), "GONOPROXY="+module, "GONOSUMDB="+module,
		"CGO_ENABLED=0", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+clone+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	requireExit(t, install, 0)
	program := filepath.Join(dir, "commitgap")
	requireExit(t, exec.Command(program, "version"), 0, commit[:12])
	newFreshUser(t).runCoreSuite(program)
}

func TestThoroughTwoCommandsStartOnAnEmptyCache(t *testing.T) {
	user := newFreshUser(t)
	a, b := startCommand(t, user.newCommand(binary, oneLiveCaseArgs)), startCommand(t, user.newCommand(binary, oneLiveCaseArgs))
	a.requireExit(0)
	b.requireExit(0)
	if output := a.readOutput() + b.readOutput(); strings.Count(output, "Fetching Kafka") != 1 || !strings.Contains(output, "Waiting for another") {
		t.Errorf("one should fetch Kafka while the other waits:\n%s", output)
	}
}

func TestThoroughInterruptedDownload(t *testing.T) {
	var requests atomic.Int32
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Content-Length", "100000")
		fmt.Fprint(w, "<project>")
	}))
	defer mirror.Close()
	user := newFreshUser(t)
	user.setMavenSettings(fmt.Appendf(nil, "<settings><mirrors><mirror><id>cut</id><mirrorOf>*</mirrorOf><url>%s</url></mirror></mirrors></settings>", mirror.URL))
	requireExit(t, user.newCommand(binary, oneLiveCaseArgs), 3, "fetching Kafka", "through Maven")
	if requests.Load() == 0 {
		t.Fatal("Maven failed before it asked the mirror")
	}

	user.copyHostMavenSettings()
	killed := startCommand(t, user.newCommand(binary, oneLiveCaseArgs))
	killed.waitUntil("a jar download started", func() bool {
		jars, _ := filepath.Glob(filepath.Join(user.home, ".m2", "repository", "org", "*", "*", "*", "*", "*.jar*"))
		return len(jars) > 0
	})
	requireNoError(t, killed.Process.Kill())
	killed.requireExit(-1)

	requireExit(t, user.newCommand(binary, oneLiveCaseArgs), 0, "Fetching Kafka")
}
