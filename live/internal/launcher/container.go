package launcher

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/commitgap/commitgap/live/internal/process"
)

// ContainerOptions describe a user's process that runs from an image.
type ContainerOptions struct {
	Image string
	// Command, if set, replaces the image's CMD, as the arguments after the image do in `docker run`.
	Command []string
	// Env holds NAME=value pairs. No variable is inherited.
	Env []string
	// MountDirs are host directories that appear in the container at the same paths, read-only.
	MountDirs []string
}

// RunContainer starts a container on this machine's network, whatever the launcher's Mode, and pulls
// its image if necessary. ctx bounds only the start. The container is removed when it ends, and at Close.
func (l *Launcher) RunContainer(ctx context.Context, options ContainerOptions) (process.Process, error) {
	docker, err := l.connectDocker(ctx)
	if err != nil {
		return nil, err
	}
	image, err := docker.pull(ctx, options.Image)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	for _, pair := range options.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	id, err := docker.create(ctx, testcontainers.ContainerRequest{
		Image: image, Cmd: options.Command, Env: env,
		HostConfigModifier: func(host *container.HostConfig) {
			host.NetworkMode = "host"
			host.AutoRemove = true
			for _, dir := range options.MountDirs {
				host.Mounts = append(host.Mounts, mount.Mount{Type: mount.TypeBind, Source: dir, Target: dir, ReadOnly: true})
			}
		},
	})
	if err != nil {
		return nil, err
	}
	return docker.run(ctx, id)
}

// containerRun is one run of a container, from its start to its end.
type containerRun struct {
	api  client.APIClient
	id   string
	log  *process.Log
	done chan struct{}
	err  error // set before done is closed

	mutex    sync.Mutex
	isPaused bool
}

// run starts a created or ended container. It attaches first, to receive exactly this run's output.
func (e *dockerClient) run(ctx context.Context, id string) (process.Process, error) {
	stream, err := e.api.ContainerAttach(ctx, id, client.ContainerAttachOptions{Stream: true, Stdout: true, Stderr: true})
	if err != nil {
		return nil, fmt.Errorf("attaching to a container: %w", err)
	}
	runCtx, cancelRun := context.WithCancel(context.WithoutCancel(ctx))
	exit := e.api.ContainerWait(runCtx, id, client.ContainerWaitOptions{Condition: container.WaitConditionNextExit})
	r := &containerRun{api: e.api, id: id, log: process.NewLog(), done: make(chan struct{})}
	go func() {
		defer cancelRun()
		defer stream.Close()
		_, _ = stdcopy.StdCopy(r.log, r.log, stream.Reader) // ContainerWait reports any failure
		select {
		case r.err = <-exit.Error:
		case result := <-exit.Result:
			if result.StatusCode != 0 {
				r.err = fmt.Errorf("exit status %d", result.StatusCode)
			}
		}
		r.log.Close()
		close(r.done)
	}()
	// A canceled start request could leave a running container with no handle.
	startCtx, cancel := context.WithTimeout(runCtx, dockerTimeout)
	defer cancel()
	if _, err := e.api.ContainerStart(startCtx, id, client.ContainerStartOptions{}); err != nil {
		stream.Close()
		cancelRun()
		return nil, fmt.Errorf("starting a container: %w", err)
	}
	return r, nil
}

func (r *containerRun) Done() <-chan struct{} { return r.done }
func (r *containerRun) Log() *process.Log     { return r.log }

func (r *containerRun) Err() error {
	select {
	case <-r.done:
		return r.err
	default:
		return nil
	}
}

func (r *containerRun) Kill() {
	go func() {
		if err := killContainer(r.api, r.id); err != nil {
			fmt.Fprintf(r.log, "commitgap could not kill this container: %v\n", err)
		}
	}()
}

func killContainer(api client.APIClient, id string) error {
	return callDocker(func(ctx context.Context) error {
		_, err := api.ContainerKill(ctx, id, client.ContainerKillOptions{Signal: "KILL"})
		return err
	})
}

func (r *containerRun) Pause() error  { return r.setPaused(true) }
func (r *containerRun) Resume() error { return r.setPaused(false) }

func (r *containerRun) setPaused(paused bool) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.isPaused == paused {
		return nil
	}
	err := callDocker(func(ctx context.Context) (err error) {
		if paused {
			_, err = r.api.ContainerPause(ctx, r.id, client.ContainerPauseOptions{})
		} else {
			_, err = r.api.ContainerUnpause(ctx, r.id, client.ContainerUnpauseOptions{})
		}
		return err
	})
	select {
	case <-r.done:
		return nil
	default:
	}
	if err == nil {
		r.isPaused = paused
	}
	return err
}
