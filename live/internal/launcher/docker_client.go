package launcher

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/log"

	"github.com/commitgap/commitgap/live/internal/process"
)

// ownerLabel marks each container with the launcher that created it.
const ownerLabel = "commitgap.owner"

// cleanupScript removes the containers that match a filter, with their volumes. It takes the docker
// command, the engine and the filter. The second pass removes one that was still being created.
const cleanupScript = `for pause in 1 0; do
	"$0" -H "$1" rm --force --volumes $("$0" -H "$1" ps --all --quiet --filter "$2")
	sleep $pause
done`

// dockerTimeout bounds one request to the engine, other than a pull.
const dockerTimeout = time.Minute

// selectDockerEnv returns the variables by which the docker command, or Podman under that name, finds its engine.
func selectDockerEnv() []string {
	return process.SelectEnv("DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_API_VERSION", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR")
}

func runDocker(ctx context.Context, arguments ...string) (output string, err error) {
	return captureOutput(ctx, process.Options{Command: append([]string{"docker"}, arguments...), Env: selectDockerEnv()})
}

// CheckDocker looks for the engine that the docker command would use, and for no other.
// The result's Path is the engine's address.
func CheckDocker(ctx context.Context) Prerequisite {
	result := Prerequisite{Name: "Docker", Remedy: "Start Docker, or set DOCKER_HOST to the socket of a running engine."}
	if _, err := exec.LookPath("docker"); err != nil {
		result.Problem = "docker was not found on PATH"
		result.Remedy = "Install it: " + InstallCommands{
			Apt: "sudo apt-get install docker.io", Dnf: "sudo dnf install moby-engine", Brew: "brew install --cask docker",
		}.selectCommand()
		return result
	}
	host, origin := os.Getenv("DOCKER_HOST"), "DOCKER_HOST"
	var err error
	if host == "" {
		origin = "docker's current context"
		host, err = runDocker(ctx, "context", "inspect", "--format", "{{.Endpoints.docker.Host}}")
		host = strings.TrimSpace(host)
	}
	if err == nil {
		result.Version, err = queryDockerVersion(ctx, host)
	}
	if err != nil {
		result.Problem = fmt.Sprintf("tried %.200q, from %s: %v", host, origin, err)
		return result
	}
	return Prerequisite{Name: result.Name, Found: true, Version: result.Version, Path: host}
}

func queryDockerVersion(ctx context.Context, host string) (string, error) {
	if !strings.HasPrefix(host, "unix://") {
		return "", errors.New("the engine must be on this machine, behind a unix:// socket, since ports are bound to loopback")
	}
	api, err := client.New(client.WithHost(host))
	if err != nil {
		return "", err
	}
	defer api.Close()
	ctx, cancel := context.WithTimeout(ctx, dockerTimeout)
	defer cancel()
	version, err := api.ServerVersion(ctx, client.ServerVersionOptions{})
	return version.Version, err
}

// A dockerClient is a launcher's connection to the Docker engine.
type dockerClient struct {
	provider       *testcontainers.DockerProvider
	api            client.APIClient
	owner          string
	reportProgress func(format string, arguments ...any)
	// cancelCleanup tells the watchdog that no container is left.
	cancelCleanup func()
}

func (l *Launcher) connectDocker(ctx context.Context) (*dockerClient, error) {
	return l.docker.get(func() (*dockerClient, error) {
		prerequisite := CheckDocker(ctx)
		if !prerequisite.Found {
			return nil, fmt.Errorf("no Docker engine: %s\n  %s", prerequisite.Problem, prerequisite.Remedy)
		}
		provider, err := newProvider(prerequisite.Path)
		if err != nil {
			return nil, fmt.Errorf("connecting to Docker at %s: %w", prerequisite.Path, err)
		}
		d := &dockerClient{provider: provider, api: provider.Client(), owner: rand.Text(), reportProgress: l.reportProgress}
		docker, err := exec.LookPath("docker")
		if err == nil {
			cleanup := []string{"/bin/sh", "-c", cleanupScript, docker, prerequisite.Path, "label=" + d.label()}
			d.cancelCleanup, err = process.AtExit(slices.Concat([]string{"env"}, selectDockerEnv(), cleanup)...)
		}
		return d, err
	})
}

// newProvider configures testcontainers for one engine. Its reaper is turned off:
// it needs one more image and listens on all interfaces, and the watchdog does its job.
func newProvider(host string) (*testcontainers.DockerProvider, error) {
	if err := errors.Join(os.Setenv("DOCKER_HOST", host), os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")); err != nil {
		return nil, err
	}
	log.SetDefault(log.NewNoopLogger())
	provider, err := testcontainers.NewDockerProvider(testcontainers.WithDefaultBridgeNetwork(testcontainers.Bridge))
	if err != nil {
		return nil, err
	}
	// The provider's own client prefers tc.host, in ~/.testcontainers.properties, to the engine that was checked.
	provider.Close()
	api, err := client.New(client.WithHost(host))
	if err != nil {
		return nil, err
	}
	provider.SetClient(api)
	return provider, nil
}

func (d *dockerClient) label() string { return ownerLabel + "=" + d.owner }

// pull fetches an image unless the engine has it, and returns the name to create containers from.
// A Docker Hub image comes from the mirror in testcontainers' hub.image.name.prefix, if that is set.
func (d *dockerClient) pull(ctx context.Context, image string) (string, error) {
	names := []string{image}
	if prefix := d.provider.Config().Config.HubImageNamePrefix; prefix != "" {
		var err error
		if names, err = listImageNames(image, prefix); err != nil {
			return "", fmt.Errorf("the image %s with hub.image.name.prefix %s: %w", image, prefix, err)
		}
	}
	for _, name := range names {
		if _, err := d.api.ImageInspect(ctx, name); err == nil {
			return name, nil
		}
	}
	name := names[len(names)-1]
	d.reportProgress("Pulling %s; this happens once", name)
	if err := d.provider.PullImage(ctx, name); err != nil {
		return "", fmt.Errorf("pulling %s: %w", name, err)
	}
	return name, nil
}

// listImageNames returns the name of image, then its name in the mirror if it is a Docker Hub image.
func listImageNames(image, prefix string) ([]string, error) {
	original, err := reference.ParseNormalizedNamed(image)
	if err != nil || reference.Domain(original) != "docker.io" {
		return []string{image}, err
	}
	mirrored, err := reference.ParseNormalizedNamed(path.Join(prefix, reference.FamiliarString(original)))
	if err != nil {
		return nil, err
	}
	return []string{qualifyImage(original), qualifyImage(mirrored)}, nil
}

// qualifyImage returns a name to which testcontainers adds no prefix, as that would hide an image that was built locally.
func qualifyImage(image reference.Named) string {
	if reference.Domain(image) == "docker.io" {
		return "index." + image.String()
	}
	return image.String()
}

// create creates a container with the label that the watchdog filters on, and returns its id.
func (d *dockerClient) create(ctx context.Context, request testcontainers.ContainerRequest) (string, error) {
	if err := ctx.Err(); err != nil {
		return "", err
	}
	// A canceled create request could finish after the last cleanup.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dockerTimeout)
	defer cancel()
	request.Labels = map[string]string{ownerLabel: d.owner}
	created, err := d.provider.CreateContainer(ctx, request)
	if err != nil {
		return "", fmt.Errorf("creating a container of %s: %w", request.Image, err)
	}
	return created.GetContainerID(), nil
}

func (d *dockerClient) remove(id string) error {
	return callDocker(func(ctx context.Context) error {
		_, err := d.api.ContainerRemove(ctx, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
		return err
	})
}

// close removes all of the launcher's containers.
func (d *dockerClient) close() error {
	defer d.provider.Close()
	ctx, cancel := context.WithTimeout(context.Background(), dockerTimeout)
	defer cancel()
	remaining, err := d.api.ContainerList(ctx, client.ContainerListOptions{All: true, Filters: client.Filters{}.Add("label", d.label())})
	for _, container := range remaining.Items {
		err = errors.Join(err, d.remove(container.ID))
	}
	if err != nil {
		return fmt.Errorf("removing containers: %w", err)
	}
	d.cancelCleanup()
	return nil
}

// callDocker sends a request about a container. It is no error if the container is missing or in a conflicting state.
func callDocker(request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), dockerTimeout)
	defer cancel()
	if err := request(ctx); !errdefs.IsNotFound(err) && !errdefs.IsConflict(err) {
		return err
	}
	return nil
}
