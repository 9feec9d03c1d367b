package launcher

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"

	"github.com/commitgap/commitgap/live/internal/process"
)

// A plan's files are copied into a container as root, and from there by the server's user to its directory.
const (
	containerFilesDir = "/commitgap"
	containerDir      = "/tmp/commitgap"
)

// An imageProvisioner is the provisioner of servers in Docker.
type imageProvisioner struct {
	docker     *dockerClient
	definition *Definition
	name       string
	version    string // empty if the user named the image
}

func (l *Launcher) newImageProvisioner(ctx context.Context, definition *Definition) (provisioner, error) {
	docker, err := l.connectDocker(ctx)
	if err != nil {
		return nil, err
	}
	image, version := l.options.ResolveImage(definition)
	name, err := docker.pull(ctx, image)
	if err != nil {
		return nil, err
	}
	return &imageProvisioner{docker: docker, definition: definition, name: name, version: version}, nil
}

func (i *imageProvisioner) describe() (version, mode string) {
	return i.version, "Docker image " + i.name
}

func (i *imageProvisioner) provision(_ context.Context, config InstanceConfig) (serverRuntime, Plan, error) {
	config.Dir = containerDir
	config.BindHost = "0.0.0.0"
	plan := i.definition.BuildPlan(config)
	return &containerRuntime{image: i, plan: plan, containerIDs: map[string]string{}}, plan, nil
}

// A containerRuntime runs a server in Docker, with a container for each program, all on the first one's network.
// The data is in the container's own file system, which survives a kill.
type containerRuntime struct {
	image        *imageProvisioner
	plan         Plan
	containerIDs map[string]string // by program name
}

func (r *containerRuntime) start(ctx context.Context, program Program) (process.Process, error) {
	if r.containerIDs[program.Name] == "" {
		id, err := r.image.docker.create(ctx, r.buildRequest(program))
		if err != nil {
			return nil, err
		}
		r.containerIDs[program.Name] = id
	}
	return r.image.docker.run(ctx, r.containerIDs[program.Name])
}

func (r *containerRuntime) buildRequest(program Program) testcontainers.ContainerRequest {
	request := testcontainers.ContainerRequest{
		Image:          r.image.name,
		Env:            program.Env,
		Entrypoint:     []string{"/bin/sh", "-ec", r.buildScript(program)},
		ConfigModifier: func(config *container.Config) { config.User = r.image.definition.Image.User },
	}
	for name, content := range r.plan.Files {
		request.Files = append(request.Files, testcontainers.ContainerFile{
			Reader: strings.NewReader(content), ContainerFilePath: path.Join(containerFilesDir, name), FileMode: 0o644,
		})
	}
	if first := r.plan.Programs[0]; program.Name != first.Name {
		request.HostConfigModifier = func(host *container.HostConfig) {
			host.NetworkMode = container.NetworkMode("container:" + r.containerIDs[first.Name])
		}
		return request
	}
	bindings := network.PortMap{}
	for _, port := range r.plan.PublishedPorts {
		request.ExposedPorts = append(request.ExposedPorts, port+"/tcp")
		bindings[network.MustParsePort(port+"/tcp")] = []network.PortBinding{{HostIP: netip.MustParseAddr(loopback), HostPort: port}}
	}
	request.HostConfigModifier = func(host *container.HostConfig) { host.PortBindings = bindings }
	return request
}

// buildScript returns the replacement for the image's entry point. It initializes the directory on the first run only.
func (r *containerRuntime) buildScript(program Program) string {
	return fmt.Sprintf(`export CLASSPATH="%s:%s"
mkdir -p %[3]s
cd %[3]s
if [ ! -e .initialized ]; then
	cp -R %s/. .
	%s
	: >.initialized
fi
exec %s`, ClassesDir, r.image.definition.Image.ClassPath, containerDir, containerFilesDir,
		process.ShellLine(r.plan.InitCommand...), process.ShellLine(program.Command...))
}

// crash also kills the program's descendants, since the kernel kills every process of a container with its PID 1.
func (r *containerRuntime) crash(program Program) error {
	return killContainer(r.image.docker.api, r.containerIDs[program.Name])
}

func (r *containerRuntime) remove() (err error) {
	for _, program := range slices.Backward(r.plan.Programs) {
		if id := r.containerIDs[program.Name]; id != "" {
			err = errors.Join(err, r.image.docker.remove(id))
		}
	}
	return err
}
