package launcher

import (
	"context"
	"testing"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/commitgap/commitgap/live/internal/process"
)

var RunDocker, FindCacheDir, PathExists = runDocker, findCacheDir, pathExists

func HideSystemDirs(t *testing.T) {
	systemRoot = t.TempDir()
	t.Cleanup(func() { systemRoot = "/" })
}

func CheckDiskUsage(used, available, maxPercent uint64) error {
	return diskUsage{used, available}.check(maxPercent)
}

func (o Options) BuildPOM(definition *Definition) string { return o.resolveJars(definition).pom }

func (o Options) BuildCacheEntryName(definition *Definition) string {
	return o.resolveJars(definition).cacheEntry
}

func (l *Launcher) SetReservePorts(reserve func() (int, func(), error)) { l.reservePorts = reserve }

func (l *Launcher) CreateContainer(ctx context.Context, image string) error {
	docker, err := l.connectDocker(ctx)
	if err != nil {
		return err
	}
	name, err := docker.pull(ctx, image)
	if err == nil {
		_, err = docker.create(ctx, testcontainers.ContainerRequest{Image: name})
	}
	return err
}

// ContainerLabel requires an earlier use of Docker.
func (l *Launcher) ContainerLabel() string { return l.docker.value.label() }

func (s *Server) Processes() []process.Process { return s.processes }

func (s *Server) Programs() []Program { return s.programs }

func (s *Server) DescribeContainers() (api client.APIClient, ids map[string]string, publishedPorts []string) {
	runtime := s.runtime.(*containerRuntime)
	return runtime.image.docker.api, runtime.containerIDs, runtime.plan.PublishedPorts
}

func (s *Server) GetArchivePath() string {
	return s.runtime.(*nativeRuntime).installation.buildArchivePath(s.programs[0].Name)
}
