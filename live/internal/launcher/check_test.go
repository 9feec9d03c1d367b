package launcher_test

import (
	"net"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/launcher/launchertest"
)

const (
	fakeJava  = `[ "$1" = -version ] && echo 'openjdk version "21.0.2" 2024-01-16' >&2 && exit; `
	fakeMaven = `[ "$1" = --version ] && echo 'Apache Maven 3.9.9' && exit; `
)

func TestMissingPrerequisiteErrorIncludesRemedy(t *testing.T) {
	for name, test := range map[string]struct {
		definition *launcher.Definition
		mode       launcher.Mode
		override   string
		scripts    map[string]string
		expected   []string
	}{
		"no Java":  {jvmDefinition, launcher.Native, "", nil, []string{"java was not found", "openjdk", "install maven"}},
		"no Maven": {jvmDefinition, launcher.Native, "", map[string]string{"java": fakeJava}, []string{"mvn was not found", "install maven"}},
		"old Java": {jvmDefinition, launcher.Native, "", map[string]string{"java": `echo 'java version "1.8.0_402"'`},
			[]string{"is version 1.8.0; 17 or later"}},
		"image in native mode": {jvmDefinition, launcher.Native, "example/queue:1", nil, []string{"is an image", "--servers docker"}},
		"no mode available": {installedDefinition, launcher.Auto, "", nil,
			[]string{"natively or in Docker", "install store", "docker was not found"}},
	} {
		t.Run(name, func(t *testing.T) {
			launcher.HideSystemDirs(t)
			options := launcher.Options{Mode: test.mode, Overrides: map[string]string{test.definition.Name: test.override}}
			launchertest.ExpectUnavailable(t, options, *test.definition, test.scripts, test.expected...)
		})
	}
}

func TestMissingEngineErrorNamesTheHost(t *testing.T) {
	binDir := hideInstalled(t)
	fromContext, fromVariable := "unix://"+filepath.Join(t.TempDir(), "a"), "unix://"+filepath.Join(t.TempDir(), "b")
	writeScript(t, binDir, "docker", "echo "+fromContext)
	l := newLauncher(t, launcher.Options{Mode: launcher.Docker})
	t.Setenv("DOCKER_HOST", "")
	expectError(t, l.Require(t.Context(), jvmDefinition), fromContext, "current context", "Start Docker")
	t.Setenv("DOCKER_HOST", fromVariable)
	expectError(t, l.Require(t.Context(), jvmDefinition), fromVariable, "from DOCKER_HOST")

	listener := must(net.Listen("tcp", loopback+":0"))(t)
	defer listener.Close()
	t.Setenv("DOCKER_HOST", "tcp://"+listener.Addr().String())
	expectError(t, l.Require(t.Context(), jvmDefinition), "must be on this machine")
}

func TestStartErrorIncludesTheLog(t *testing.T) {
	binDir := hideInstalled(t)
	writeScript(t, binDir, "mvn", fakeMaven+"mkdir lib")
	writeScript(t, binDir, "java", fakeJava+`case "$*" in *Format*) mkdir data ;; *) echo 'invalid config' >&2; exit 7 ;; esac`)
	l := newLauncher(t, launcher.Options{Mode: launcher.Native})
	_, err := l.Start(t.Context(), jvmDefinition)
	expectError(t, err, "queue did not start", "exit status 7", "invalid config")
}

func TestFullDiskIsRejected(t *testing.T) {
	const gib = 1 << 30
	requireNoError(t, launcher.CheckDiskUsage(90*gib, 10*gib, 90))
	requireNoError(t, launcher.CheckDiskUsage(99*gib, gib, 0))
	expectError(t, launcher.CheckDiskUsage(90*gib+1, 10*gib, 90), "91% full", "above 90%")
	expectError(t, launcher.CheckDiskUsage(gib, 5<<20, 0), "is full: 5 MiB")
}

func TestParseOverrides(t *testing.T) {
	for value, expected := range map[string]string{
		"Queue=3.9.1": "example/queue:3.9.1", "queue=9-oracle": "example/queue:9-oracle",
		"queue=mirror.example:5000/q:16": "mirror.example:5000/q:16", "store=3": "example/queue:1.0.0",
	} {
		options := launcher.Options{Overrides: must(launcher.ParseOverrides([]string{value}, installedDefinition, jvmDefinition))(t)}
		if image, _ := options.ResolveImage(jvmDefinition); image != expected {
			t.Errorf("%s: got %s, expected %s", value, image, expected)
		}
	}
	expectText(t, launcher.Options{Overrides: map[string]string{"queue": "3.9.1"}}.BuildPOM(jvmDefinition), "<version>3.9.1</version>")
	for value, expected := range map[string]string{"qeueu=1": `did you mean "queue"`, "queue": "names no version", "queue=1</version>": "names no version"} {
		_, err := launcher.ParseOverrides([]string{value}, installedDefinition, jvmDefinition)
		expectError(t, err, expected)
	}
}

func TestReservedPortsAreLockedUntilReleased(t *testing.T) {
	first, release, err := launcher.ReservePort()
	requireNoError(t, err)
	defer release()
	if lock, err := net.ListenPacket("udp", net.JoinHostPort(loopback, strconv.Itoa(first))); err == nil {
		lock.Close()
		t.Error("another commitgap could lock the same block")
	}
}
