//go:build servers && docker

package launcher_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/process"
)

func TestDockerServersBindLoopbackAndRecoverFromCrash(t *testing.T) {
	l := newLauncher(t, launcher.Options{Mode: launcher.Docker})
	for definition := range storeFunctions {
		t.Run(definition.Name, func(t *testing.T) {
			t.Parallel()
			startTime := time.Now()
			server := must(l.Start(t.Context(), definition))(t)
			t.Logf("%s started in %v", server.Description, time.Since(startTime))
			if !strings.Contains(server.Description, resolveDefaultImage(definition)) || server.Version == "" {
				t.Errorf("described as %q", server.Description)
			}
			checkCrashRecovery(t, definition, server)
			api, containerIDs, publishedPorts := server.DescribeContainers()
			bindingCount := 0
			for _, id := range containerIDs {
				for port, bound := range must(api.ContainerInspect(t.Context(), id, client.ContainerInspectOptions{}))(t).Container.NetworkSettings.Ports {
					for _, binding := range bound {
						bindingCount++
						if !binding.HostIP.IsLoopback() {
							t.Errorf("port %v is bound to %v", port, binding.HostIP)
						}
					}
				}
			}
			if bindingCount != len(publishedPorts) {
				t.Errorf("%d ports are bound, for %v", bindingCount, publishedPorts)
			}
			requireNoError(t, server.Stop())
			for _, id := range containerIDs {
				if _, err := api.ContainerInspect(t.Context(), id, client.ContainerInspectOptions{}); err == nil {
					t.Error("a container is left after Stop")
				}
			}
		})
	}
}

func resolveDefaultImage(definition *launcher.Definition) string {
	image, _ := launcher.Options{}.ResolveImage(definition)
	return image
}

func TestDockerIsChosenWhenTheNativeServerIsMissing(t *testing.T) {
	docker := must(exec.LookPath("docker"))(t)
	binDir := hideInstalled(t)
	requireNoError(t, os.Symlink(docker, filepath.Join(binDir, "docker")))
	var progressLines []string
	l := launcher.New(launcher.Options{Progress: func(line string) { progressLines = append(progressLines, line) }})
	defer func() { requireNoError(t, l.Close()) }()
	// Docker reports a port in use differently, so this start also covers that case.
	occupyNextPort(t, l)
	server := must(l.Start(t.Context(), postgresDefinition))(t)
	expectText(t, server.Description, "Docker image postgres:")
	expectText(t, strings.Join(progressLines, "\n"), "PostgreSQL runs in Docker", "postgres was not found")
}

func TestDockerImageOfTheWrongServerFailsWithItsLog(t *testing.T) {
	l := newLauncher(t, launcher.Options{Overrides: map[string]string{"kafka": resolveDefaultImage(postgresDefinition)}})
	_, err := l.Start(t.Context(), kafkaDefinition)
	expectError(t, err, "kafka did not start", "java", "not found")
}

func TestDockerRunsAUsersProcess(t *testing.T) {
	l := newLauncher(t, launcher.Options{Mode: launcher.Native})
	dir := t.TempDir()
	requireNoError(t, os.WriteFile(filepath.Join(dir, "file"), []byte("from a file\n"), 0o644))
	start := func(script string) process.Process {
		return must(l.RunContainer(t.Context(), launcher.ContainerOptions{
			Image: resolveDefaultImage(postgresDefinition), Command: []string{"sh", "-c", script},
			Env: []string{"VALUE=a=$b 'c'", "DIR=" + dir}, MountDirs: []string{dir},
		}))(t)
	}

	err := process.Wait(t.Context(), start(`echo "$VALUE" >&2; cat "$DIR/file"; exit 3`))
	expectError(t, err, "exit status 3", "a=$b 'c'", "from a file")

	// The kernel lists a listener only in its own network namespace.
	listener := must(net.Listen("tcp", loopback+":0"))(t)
	defer listener.Close()
	sockets := start("cat /proc/net/tcp")
	requireNoError(t, process.Wait(t.Context(), sockets))
	expectText(t, sockets.Log().String(), fmt.Sprintf("0100007F:%04X", listener.Addr().(*net.TCPAddr).Port))

	waiting := start(`echo up; until [ -e "$DIR/go" ]; do sleep 0.02; done; echo resumed; exec sleep 600`)
	requireNoError(t, waiting.Log().Await(t.Context(), "up"))
	requireNoError(t, waiting.Pause())
	requireNoError(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o644))
	time.Sleep(300 * time.Millisecond)
	if strings.Contains(waiting.Log().String(), "resumed") {
		t.Error("a paused container kept running")
	}
	requireNoError(t, waiting.Resume())
	requireNoError(t, waiting.Log().Await(t.Context(), "resumed"))
	requireNoError(t, waiting.Pause())
	waiting.Kill()
	<-waiting.Done()
	expectError(t, waiting.Err(), "exit status 137")
	requireNoError(t, waiting.Resume())
	waitForContainerCount(t, l.ContainerLabel(), 0)
}

func TestDockerLeavesNothingAfterSIGKILL(t *testing.T) {
	if isChildProcess() {
		l := launcher.New(launcher.Options{Mode: launcher.Docker})
		must(l.Start(t.Context(), postgresDefinition))(t)
		paused := must(l.RunContainer(t.Context(), launcher.ContainerOptions{Image: resolveDefaultImage(postgresDefinition), Command: []string{"sleep", "600"}}))(t)
		requireNoError(t, paused.Pause())
		waitForKill(l.ContainerLabel())
	}
	childProcess, label := startChildProcess(t)
	waitForContainerCount(t, label, 2)
	requireNoError(t, childProcess.Kill())
	waitForContainerCount(t, label, 0)
}

func waitForContainerCount(t *testing.T, label string, expectedCount int) {
	t.Helper()
	waitUntil(t, func() error {
		ids := strings.Fields(must(launcher.RunDocker(t.Context(), "ps", "--all", "--quiet", "--filter", "label="+label))(t))
		if len(ids) != expectedCount {
			return fmt.Errorf("containers %v, expected %d", ids, expectedCount)
		}
		return nil
	})
}
