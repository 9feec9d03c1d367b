package launcher_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/launcher/launchertest"
)

// A mockEngine implements enough of Docker's API to pull an image and create a container.
type mockEngine struct {
	host string

	mutex       sync.Mutex
	images      []string
	pulls       []string
	createCount int
}

func startMockEngine(t *testing.T, images ...string) *mockEngine {
	dir := must(os.MkdirTemp("", "engine"))(t) // t.TempDir is too long for a socket's path
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket := filepath.Join(dir, "docker.sock")
	engine := &mockEngine{host: "unix://" + socket, images: images}
	listener, server := must(net.Listen("unix", socket))(t), &http.Server{Handler: engine}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { server.Close() })
	return engine
}

func (m *mockEngine) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	m.mutex.Lock()
	defer m.mutex.Unlock()
	w.Header().Set("Content-Type", "application/json")
	_, image, isImage := strings.Cut(strings.TrimSuffix(r.URL.Path, "/json"), "/images/")
	switch {
	case image == "create":
		name := r.FormValue("fromImage") + ":" + r.FormValue("tag")
		m.pulls = append(m.pulls, name)
		m.images = append(m.images, name)
	case isImage && !slices.Contains(m.images, image):
		w.WriteHeader(http.StatusNotFound)
	case strings.HasSuffix(r.URL.Path, "/containers/create"):
		m.createCount++
	case strings.HasSuffix(r.URL.Path, "/networks"), strings.HasSuffix(r.URL.Path, "/containers/json"):
		fmt.Fprint(w, "[]")
		return
	}
	fmt.Fprint(w, `{"Id": "0123456789abcdef", "Config": {}}`)
}

func TestContainersUseTheCheckedEngineAndTheHubPrefix(t *testing.T) {
	// testcontainers reads its configuration once in a process.
	if !launchertest.RerunInChild(t) {
		return
	}
	writeScript(t, hideInstalled(t), "docker", "exit 0")
	checked, other := startMockEngine(t, "index.docker.io/library/local:dev"), startMockEngine(t)
	t.Setenv("DOCKER_HOST", checked.host)
	properties := "tc.host=" + other.host + "\nhub.image.name.prefix=mirror.example/hub/\n"
	requireNoError(t, os.WriteFile(filepath.Join(os.Getenv("HOME"), ".testcontainers.properties"), []byte(properties), 0o600))

	l := newLauncher(t, launcher.Options{})
	images := []string{"postgres:17", "postgres:17", "local:dev", "registry.example/app:1"}
	for _, image := range images {
		requireNoError(t, l.CreateContainer(t.Context(), image))
	}
	expected := []string{"mirror.example/hub/postgres:17", "registry.example/app:1"}
	if !slices.Equal(checked.pulls, expected) || checked.createCount != len(images) {
		t.Errorf("the checked engine pulled %q and created %d containers; expected %q and %d", checked.pulls, checked.createCount, expected, len(images))
	}
	if len(other.pulls) > 0 || other.createCount > 0 {
		t.Errorf("the engine in tc.host pulled %q and created %d containers", other.pulls, other.createCount)
	}
}

func TestDockerCommandGetsItsContextAndNoSecret(t *testing.T) {
	engine := startMockEngine(t)
	writeScript(t, hideInstalled(t), "docker", `[ "$DOCKER_CONTEXT" = mock ] && [ -z "$DOCKER_PASSWORD" ] && echo `+engine.host)
	t.Setenv("DOCKER_HOST", "")
	t.Setenv("DOCKER_CONTEXT", "mock")
	t.Setenv("DOCKER_PASSWORD", "secret")
	if result := launcher.CheckDocker(t.Context()); result.Path != engine.host {
		t.Errorf("got %+v, expected the engine %s", result, engine.host)
	}
}
