package launcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// maxStartAttempts limits the retries when another process binds a port between its reservation and the server's start.
const maxStartAttempts = 4

// Launcher starts servers. Create one per command, and Close it. It is safe for concurrent use.
type Launcher struct {
	options      Options
	password     string
	checks       lazyMap[Readiness]
	provisioners lazyMap[provisioner]
	embedders    lazyMap[provisioner]
	tempRoot     lazy[*tempRoot]
	docker       lazy[*dockerClient]
	// reservePorts is a field so that a test can bind a port just after its reservation.
	reservePorts func() (first int, release func(), err error)

	progressMutex sync.Mutex
	mutex         sync.Mutex
	servers       map[*Server]struct{}
	sharedJVMs    []*sharedJVM
}

// A provisioner creates the servers of one definition, either natively or in Docker.
type provisioner interface {
	// provision creates the runtime of a new server. It sets the config's Dir, BindHost and IsRoot.
	provision(context.Context, InstanceConfig) (serverRuntime, Plan, error)
	// describe returns the version, if it is known before the start, and a description of the mode.
	describe() (version, mode string)
}

// New returns a launcher. Prerequisites are checked on first use.
func New(options Options) *Launcher {
	return &Launcher{options: options, password: rand.Text(), reservePorts: reservePorts, servers: map[*Server]struct{}{}}
}

// Start starts a new, empty server, and returns once its probes succeed.
// ctx bounds only the start; the server runs until Stop or Close.
func (l *Launcher) Start(ctx context.Context, definition *Definition) (*Server, error) {
	provisioner, err := l.getProvisioner(ctx, definition)
	if err != nil {
		return nil, err
	}
	return l.startWithRetries(ctx, definition, provisioner)
}

// StartEmbedded is Start for a server that will not be crashed. A native one with an [Embedding] runs in a shared JVM.
func (l *Launcher) StartEmbedded(ctx context.Context, definition *Definition) (*Server, error) {
	provisioner, err := l.embedders.get(definition, func() (provisioner, error) { return l.newEmbedder(ctx, definition) })
	if err != nil {
		return nil, err
	}
	return l.startWithRetries(ctx, definition, provisioner)
}

func (l *Launcher) getProvisioner(ctx context.Context, definition *Definition) (provisioner, error) {
	return l.provisioners.get(definition, func() (provisioner, error) { return l.newProvisioner(ctx, definition) })
}

// newEmbedder returns the definition's usual provisioner if its servers cannot share a JVM.
func (l *Launcher) newEmbedder(ctx context.Context, definition *Definition) (provisioner, error) {
	standalone, err := l.getProvisioner(ctx, definition)
	native, isNative := standalone.(*installation)
	if !isNative || definition.Embedding == nil || native.version != definition.Version {
		return standalone, err
	}
	shared, err := l.newSharedJVM(ctx, native)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		l.reportProgress("Each %s gets a JVM of its own, which is slower: %s could not compile the launcher of a shared one", definition.Title, native.executable.Path)
		return standalone, nil
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.sharedJVMs = append(l.sharedJVMs, shared)
	return shared, nil
}

func (l *Launcher) startWithRetries(ctx context.Context, definition *Definition, provisioner provisioner) (*Server, error) {
	for attempt := 1; ; attempt++ {
		server, err := l.startOnce(ctx, definition, provisioner)
		if !errors.Is(err, errPortTaken) || attempt == maxStartAttempts {
			return server, err
		}
	}
}

func (l *Launcher) newProvisioner(ctx context.Context, definition *Definition) (provisioner, error) {
	readiness := l.checkCached(ctx, definition)
	if err := readiness.Err(); err != nil {
		return nil, err
	}
	if l.options.Mode == Auto {
		l.reportProgress("%s", readiness.summarize())
	}
	if readiness.Mode == Docker {
		return l.newImageProvisioner(ctx, definition)
	}
	return l.newInstallation(ctx, definition, readiness.Prerequisites[0])
}

func (l *Launcher) startOnce(ctx context.Context, definition *Definition, provisioner provisioner) (*Server, error) {
	firstPort, releasePorts, err := l.reservePorts()
	if err != nil {
		return nil, err
	}
	runtime, plan, err := provisioner.provision(ctx, InstanceConfig{FirstPort: firstPort, Password: l.password, Durable: l.options.Durable})
	if err != nil {
		releasePorts()
		return nil, fmt.Errorf("setting up %s: %w", definition.Title, err)
	}
	server := &Server{Endpoint: plan.Endpoint, definition: definition, programs: plan.Programs, runtime: runtime}
	server.release = func() {
		releasePorts()
		l.mutex.Lock()
		defer l.mutex.Unlock()
		delete(l.servers, server)
	}
	probedVersion, err := server.startPrograms(ctx, 0)
	if err != nil {
		return nil, errors.Join(err, server.Stop())
	}
	version, mode := provisioner.describe()
	server.Version = cmp.Or(probedVersion, version)
	server.Description = fmt.Sprintf("%s (%s)", strings.TrimSpace(definition.Title+" "+server.Version), mode)
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.servers[server] = struct{}{}
	return server, nil
}

// KillSharedJVMs ends every embedded server for good, so that its Stop, or a canceled start, need not wait for a shutdown.
func (l *Launcher) KillSharedJVMs() {
	l.mutex.Lock()
	sharedJVMs := slices.Clone(l.sharedJVMs)
	l.mutex.Unlock()
	for _, shared := range sharedJVMs {
		shared.close()
	}
}

// Close stops every server and container, and removes all temporary files.
// Call it once every Start has returned.
func (l *Launcher) Close() error {
	l.KillSharedJVMs()
	l.mutex.Lock()
	servers := slices.Collect(maps.Keys(l.servers))
	l.mutex.Unlock()
	errs := make([]error, len(servers))
	var group sync.WaitGroup
	for i, server := range servers {
		group.Go(func() { errs[i] = server.Stop() })
	}
	group.Wait()
	if docker, ok := l.docker.take(); ok {
		errs = append(errs, docker.close())
	}
	if tempRoot, ok := l.tempRoot.take(); ok {
		errs = append(errs, tempRoot.remove())
	}
	return errors.Join(errs...)
}

func (l *Launcher) reportProgress(format string, arguments ...any) {
	if l.options.Progress != nil {
		l.progressMutex.Lock()
		defer l.progressMutex.Unlock()
		l.options.Progress(fmt.Sprintf(format, arguments...))
	}
}
