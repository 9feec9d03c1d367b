package launcher

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/commitgap/commitgap/live/internal/process"
)

// An Embedding lets the native servers of a definition share one JVM, which then loads and compiles their code once.
// Each keeps its own directory and ports. It applies only to the definition's Version, since another may have static state.
type Embedding struct {
	// Source is the Java class EmbeddedServer. Its constructor takes the server's directory, as a relative path, and starts
	// all of the server's programs. It implements AutoCloseable.
	Source string
	// Resources maps paths on the class path to their content.
	Resources  map[string]string
	JVMOptions []string
}

//go:embed java/SharedJVM.java
var sharedJVMSource string

// embeddedStopTimeout bounds the wait for an embedded server's shutdown. After it, the server ends with its JVM.
const embeddedStopTimeout = 2 * time.Minute

// ErrNotCrashable is returned by [Server.Crash] for a server in a shared JVM.
var ErrNotCrashable = errors.New("the server shares its JVM, since it was not requested as crashable")

// A sharedJVM is the provisioner of an installation's embedded servers.
type sharedJVM struct {
	*installation
	classesDir string

	mutex    sync.Mutex
	jvm      *process.Child // nil before the first start
	isClosed bool
}

// newSharedJVM compiles the embedding, unless the cache has its classes.
func (l *Launcher) newSharedJVM(ctx context.Context, n *installation) (*sharedJVM, error) {
	sources := map[string]string{"SharedJVM.java": sharedJVMSource, "EmbeddedServer.java": n.definition.Embedding.Source}
	maps.Copy(sources, n.definition.Embedding.Resources)
	name := buildEntryName(fmt.Sprintf("%s-%s-embedding", n.definition.Name, n.version), fmt.Sprint(n.executable.Version, n.classPath, sources))
	dir, err := l.ensureCached(ctx, name, func(dir string) error {
		if err := writeFiles(dir, sources); err != nil {
			return err
		}
		_, err := captureOutput(ctx, n.buildOptions(dir, Program{Command: BuildJavaCommand(
			"--module", "jdk.compiler/com.sun.tools.javac.Main", "-proc:none", "SharedJVM.java", "EmbeddedServer.java")}))
		return err
	})
	return &sharedJVM{installation: n, classesDir: dir}, err
}

func (s *sharedJVM) provision(_ context.Context, config InstanceConfig) (serverRuntime, Plan, error) {
	native, plan, err := s.newRuntime(config)
	if err != nil {
		return nil, plan, err
	}
	for i := range plan.Programs {
		plan.Programs[i].Banner = "" // the log is shared
	}
	return &embeddedRuntime{parent: s, dir: native.dir}, plan, nil
}

func (s *sharedJVM) getProgramName() string { return s.definition.Name + "-shared" }

// ensureRunning returns the JVM, which it starts if there is none or the last one has exited.
func (s *sharedJVM) ensureRunning() (_ *process.Child, err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.isClosed {
		return nil, errors.New("the launcher is closed")
	}
	if s.jvm != nil && !hasExited(s.jvm) {
		return s.jvm, nil
	}
	options := s.buildOptions(s.tempRoot.dir, Program{Name: s.getProgramName(), Command: BuildJavaCommand(slices.Concat(
		s.definition.Embedding.JVMOptions, []string{"-Xmx4g", "-Xmn96m", "-Xms192m", "-Dcommitgap.program=" + s.getProgramName(), "SharedJVM"})...)})
	options.Env = append(options.Env, "CLASSPATH="+s.classPath+":"+s.classesDir)
	options.Stdin = true
	s.jvm, err = process.Start(options)
	return s.jvm, err
}

// close ends every embedded server at once.
func (s *sharedJVM) close() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.isClosed = true
	if s.jvm != nil {
		s.jvm.Stop()
	}
}

// An embeddedRuntime runs a server in a shared JVM.
type embeddedRuntime struct {
	parent *sharedJVM
	dir    string
	server *embeddedProcess // nil until it has started
}

// An embeddedProcess has the log of the whole JVM.
type embeddedProcess struct {
	*process.Child
	done chan struct{}
}

func (p *embeddedProcess) Done() <-chan struct{} { return p.done }

func (p *embeddedProcess) Err() error {
	if !hasExited(p) {
		return nil
	}
	return cmp.Or(p.Child.Err(), errors.New("the embedded server has stopped"))
}

// start starts all programs at its first call.
func (r *embeddedRuntime) start(ctx context.Context, _ Program) (process.Process, error) {
	if r.server != nil {
		return r.server, nil
	}
	jvm, err := r.parent.ensureRunning()
	if err != nil {
		return nil, err
	}
	r.server = &embeddedProcess{Child: jvm, done: make(chan struct{})}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		defer close(r.server.done)
		if jvm.Log().Await(context.Background(), filepath.Base(r.dir)+" has stopped") != nil {
			<-jvm.Done()
		}
	}()
	r.sendCommand("start")
	if err := jvm.Log().Await(ctx, filepath.Base(r.dir)+" has started"); err != nil {
		if hasExited(r.server) {
			return r.server, nil // the caller reports the exit, with the whole log
		}
		return nil, process.WithTail(err, jvm)
	}
	return r.server, nil
}

func (r *embeddedRuntime) sendCommand(verb string) {
	_, _ = fmt.Fprintln(r.server.Stdin, verb, filepath.Base(r.dir)) // it fails only if the JVM has exited, which Done reports
}

func (*embeddedRuntime) crash(Program) error { return ErrNotCrashable }

func (r *embeddedRuntime) remove() error {
	if r.server != nil {
		r.sendCommand("stop")
		select {
		case <-r.server.done:
		case <-time.After(embeddedStopTimeout):
			// A server that loses its directory may halt the JVM, so only Close removes it.
			return fmt.Errorf("the embedded server in %s has not stopped within %v", r.dir, embeddedStopTimeout)
		}
	}
	return os.RemoveAll(r.dir)
}

func (r *embeddedRuntime) saveClassArchive(ctx context.Context, _ Program) error {
	return r.parent.saveClassArchive(ctx, r.parent.tempRoot.dir, r.parent.getProgramName())
}

func hasExited(p process.Process) bool {
	select {
	case <-p.Done():
		return true
	default:
		return false
	}
}
