package service

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/commitgap/commitgap/internal/driver"

	"github.com/commitgap/commitgap/live/internal/deployment"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/live/internal/process"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

const (
	readinessInterval = 25 * time.Millisecond
	// maxStartSlotTime keeps a start that waits, as on a held step, from blocking those of other deployments.
	maxStartSlotTime = 5 * time.Second
)

// An instance is one copy of a process, across its restarts.
type instance struct {
	*servicefile.Process
	index    int
	name     string
	port     int
	filesDir string
	pid      atomic.Int32 // of its latest start; 0 for a container
}

func (in *instance) address() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(in.port)) }

// planInstances lists the history's processes, and then the helpers.
func (d *serviceDeployment) planInstances() error {
	add := func(p *servicefile.Process, name string) {
		d.instances = append(d.instances, &instance{Process: p, index: len(d.instances), name: name, port: p.Port})
	}
	for _, named := range d.processes {
		i := slices.IndexFunc(d.File.Processes, func(p servicefile.Process) bool { return p.Name == named.Role })
		add(&d.File.Processes[i], named.Name)
	}
	for i, p := range d.File.Processes {
		if p.Helper {
			for _, helper := range (driver.Role{Name: p.Name}).ListProcesses(p.Instances) {
				add(&d.File.Processes[i], helper.Name)
			}
		}
	}
	for _, in := range d.instances {
		if in.port == 0 {
			port, release, err := launcher.ReservePort()
			if err != nil {
				return err
			}
			in.port = port
			d.cleanups = append(d.cleanups, release)
		}
	}
	return nil
}

func (d *serviceDeployment) listInstances(name string) []*instance {
	return slices.DeleteFunc(slices.Clone(d.instances), func(in *instance) bool { return in.Name != name })
}

// startInstances starts the instances in the file's order, each once the previous one is ready, since two may create the same tables.
func (d *serviceDeployment) startInstances(ctx context.Context) error {
	if !d.isFirst {
		select {
		case <-d.evidence.verified:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	d.startedAt = time.Now()
	for _, p := range d.File.Processes {
		for _, in := range d.listInstances(p.Name) {
			if err := d.prepareInstance(in); err != nil {
				return fmt.Errorf("%s: %w", in.name, err)
			}
			select {
			case <-d.StartBeforeRun(in.index):
			case <-time.After(d.StartTimeout):
				return fmt.Errorf("%s %w %s after its start: %s", in.name, ErrNotReady, d.StartTimeout, in.describeReadinessCheck())
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	if d.isFirst {
		d.onFirstStart(d, d.measureStartCost())
	}
	return nil
}

func (d *serviceDeployment) measureStartCost() startCost {
	cost := startCost{duration: time.Since(d.startedAt)}
	for _, in := range d.instances {
		if pid := in.pid.Load(); pid != 0 {
			cost.memory += measureMemory(&ps.Process{Pid: pid})
		}
	}
	return cost
}

// prepareInstance writes an instance's files, and verifies that no other program listens on its port.
func (d *serviceDeployment) prepareInstance(in *instance) error {
	listener, err := net.Listen("tcp", in.address())
	if err != nil {
		return fmt.Errorf("its port is in use: %w", err)
	}
	listener.Close()
	if len(in.Files) == 0 {
		return nil
	}
	tempDir, err := d.createTempDir()
	if err != nil {
		return err
	}
	// The subdirectory is world-readable, because a container runs as another user.
	in.filesDir = filepath.Join(tempDir, in.name)
	if err := os.Mkdir(in.filesDir, 0o755); err != nil {
		return err
	}
	for _, f := range in.Files {
		text, err := f.Content.Text(d.buildInstanceValues(in))
		if err != nil {
			return err
		}
		info, err := os.Stat(f.Path)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(in.filesDir, filepath.Base(f.Path)), []byte(text), info.Mode().Perm()|0o644); err != nil {
			return err
		}
	}
	return nil
}

func (d *serviceDeployment) launch(incarnation *deployment.Incarnation) (process.Process, error) {
	in := d.instances[incarnation.Process]
	if in.Listens {
		incarnation.ListenAddress = in.address()
	}
	if err := d.startSlots.Acquire(incarnation.Context, 1); err != nil {
		return nil, err
	}
	releaseSlot := sync.OnceFunc(func() { d.startSlots.Release(1) })
	running, err := d.startProcess(incarnation.Context, in)
	if err != nil {
		releaseSlot()
		return nil, err
	}
	if child, ok := running.(*process.Child); ok {
		in.pid.Store(int32(child.PID()))
	}
	d.Go(func(context.Context) error {
		defer releaseSlot()
		defer time.AfterFunc(maxStartSlotTime, releaseSlot).Stop()
		if d.awaitReady(incarnation.Context, in, running.Log()) == nil {
			incarnation.Ready()
		}
		return nil
	})
	return running, nil
}

func (d *serviceDeployment) startProcess(ctx context.Context, in *instance) (process.Process, error) {
	values := d.buildInstanceValues(in)
	env, err := buildEnv(d.File, in.Env, values)
	if err != nil {
		return nil, err
	}
	if in.Image != "" {
		options := launcher.ContainerOptions{Image: in.Image, Env: env}
		if in.filesDir != "" {
			options.MountDirs = []string{in.filesDir}
		}
		container, err := d.Pool.Launcher().RunContainer(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("image %s: %w", in.Image, err)
		}
		return container, nil
	}
	argv, err := in.Run.Argv(values)
	if err != nil {
		return nil, err
	}
	return process.Start(process.Options{Command: argv, Dir: in.Dir, Env: env})
}

// describeReadinessCheck describes the readiness check that has not passed.
func (in *instance) describeReadinessCheck() string {
	switch {
	case in.Ready.Log != "" && in.Ready.HTTP != "":
		return fmt.Sprintf("it never printed %q, or GET %s never returned a 2xx status", in.Ready.Log, in.Ready.HTTP)
	case in.Ready.Log != "":
		return fmt.Sprintf("it never printed %q", in.Ready.Log)
	case in.Ready.HTTP != "":
		return fmt.Sprintf("GET %s at %s never returned a 2xx status", in.Ready.HTTP, in.address())
	}
	return "nothing listens at " + in.address()
}

func (d *serviceDeployment) awaitReady(ctx context.Context, in *instance, log *process.Log) error {
	if in.Ready.Log != "" {
		if err := log.Await(ctx, in.Ready.Log); err != nil {
			return err
		}
	}
	if in.Ready.HTTP == "" && (in.Ready.Log != "" || !in.Listens) {
		return nil
	}
	return poll.Until(ctx, readinessInterval, func() (bool, error) { return d.probeReadiness(ctx, in), nil })
}

func (d *serviceDeployment) probeReadiness(ctx context.Context, in *instance) bool {
	const timeout = 5 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if in.Ready.HTTP != "" {
		result, err := sendRequest(ctx, &servicefile.Request{Method: http.MethodGet, Path: in.Ready.HTTP}, in, d.buildInstanceValues(in))
		return err == nil && result.failure == nil && result.status/100 == 2
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", in.address())
	if err == nil {
		conn.Close()
	}
	return err == nil
}
