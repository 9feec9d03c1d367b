package launcher

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"syscall"

	"github.com/commitgap/commitgap/live/internal/process"
)

// An installation is the provisioner of native servers.
type installation struct {
	definition *Definition
	tempRoot   *tempRoot
	// executable is in the directory of the programs that the definition's commands name.
	executable Prerequisite
	version    string
	classPath  string
	// templateDir, if set, holds the initialized data directory that each server gets a copy of.
	templateDir     string
	archiveAttempts sync.Map // by program name
}

func (l *Launcher) newInstallation(ctx context.Context, definition *Definition, executable Prerequisite) (provisioner, error) {
	tempRoot, err := l.tempRoot.get(newTempRoot)
	if err != nil {
		return nil, err
	}
	n := &installation{definition: definition, tempRoot: tempRoot, executable: executable, version: executable.Version}
	if definition.Artifacts != nil {
		dir, err := l.FetchJars(ctx, definition)
		if err != nil {
			return nil, err
		}
		n.classPath = filepath.Join(dir, "*")
		n.version = l.options.resolveJars(definition).version
	}
	// Initialization opens no port, so FirstPort is arbitrary.
	initConfig := InstanceConfig{FirstPort: lowestPort}
	initPlan := definition.BuildPlan(initConfig)
	switch {
	case initPlan.InitCommand == nil:
	case definition.IsDataCacheable:
		name := buildEntryName(fmt.Sprintf("%s-%s-data", definition.Name, n.version), fmt.Sprint(filepath.Dir(executable.Path), n.classPath, initPlan.InitCommand, initPlan.Files))
		n.templateDir, err = l.ensureCached(ctx, name, func(dir string) error {
			l.reportProgress("Initializing %s %s; this happens once", definition.Title, n.version)
			initializedDir, err := n.initializeData(ctx, initConfig)
			if err != nil {
				return err
			}
			return errors.Join(copyData(initializedDir, dir), os.RemoveAll(initializedDir))
		})
	default:
		initConfig.Password = l.password
		n.templateDir, err = n.initializeData(ctx, initConfig)
	}
	if err != nil {
		return nil, fmt.Errorf("initializing %s: %w", definition.Title, err)
	}
	return n, nil
}

// initializeData returns a new directory that contains an initialized DataDir.
func (n *installation) initializeData(ctx context.Context, config InstanceConfig) (string, error) {
	native, plan, err := n.newRuntime(config)
	if err != nil {
		return "", err
	}
	running, err := native.start(ctx, Program{Command: plan.InitCommand})
	if err != nil {
		return "", err
	}
	return native.dir, process.Wait(ctx, running)
}

func (n *installation) describe() (version, mode string) { return n.version, "native" }

func (n *installation) provision(_ context.Context, config InstanceConfig) (serverRuntime, Plan, error) {
	return n.newRuntime(config)
}

func (n *installation) newRuntime(config InstanceConfig) (*nativeRuntime, Plan, error) {
	definition := n.definition
	if err := checkSpace(n.tempRoot.dir, definition.MaxDiskPercent); err != nil {
		return nil, Plan{}, err
	}
	dir, err := os.MkdirTemp(n.tempRoot.dir, definition.Name+"-")
	if err != nil {
		return nil, Plan{}, err
	}
	config.Dir = dir
	config.BindHost = loopback
	config.IsRoot = n.tempRoot.nobody != nil
	plan := definition.BuildPlan(config)
	r := &nativeRuntime{installation: n, dir: dir, children: map[string]*process.Child{}}
	err = writeFiles(dir, plan.Files)
	if err == nil && n.templateDir != "" {
		err = copyData(n.templateDir, dir)
	}
	if err == nil && config.IsRoot && definition.Privileges != KeepsRoot {
		err = chownTree(dir, n.tempRoot.nobody)
	}
	if definition.Privileges == RefusesRoot {
		r.user = n.tempRoot.nobody
	}
	return r, plan, err
}

// A nativeRuntime runs a server in a temporary directory.
type nativeRuntime struct {
	installation *installation
	dir          string
	user         *syscall.Credential
	children     map[string]*process.Child // by program name
}

// buildOptions returns the options that run p in dir. A program without a Name runs once, and needs no class archive.
func (n *installation) buildOptions(dir string, p Program) process.Options {
	// The class path of an archive must be a prefix of the JVM's.
	env := []string{"CLASSPATH=" + n.classPath + ":" + ClassesDir, "LC_ALL=" + selectLocale()}
	for name, value := range p.Env {
		env = append(env, name+"="+value)
	}
	command := []string{filepath.Join(filepath.Dir(n.executable.Path), p.Command[0])}
	if n.definition.Artifacts != nil && p.Name != "" {
		command = append(command, n.buildArchiveOptions(p.Name)...)
	}
	return process.Options{Command: slices.Concat(command, p.Command[1:]), Dir: dir, Env: env, StopSignal: p.StopSignal}
}

func (r *nativeRuntime) start(_ context.Context, p Program) (process.Process, error) {
	options := r.installation.buildOptions(r.dir, p)
	options.User = r.user
	child, err := process.Start(options)
	if err != nil {
		return nil, err
	}
	r.children[p.Name] = child
	return child, nil
}

// selectLocale gives untranslated messages, and lets Java read a HOME with any name.
func selectLocale() string {
	if runtime.GOOS == "darwin" {
		return "C"
	}
	return "C.UTF-8"
}

func (r *nativeRuntime) crash(p Program) error {
	child := r.children[p.Name]
	child.Kill()
	<-child.Done()
	if p.CleanUp != nil {
		p.CleanUp()
	}
	return nil
}

func (r *nativeRuntime) remove() error {
	for _, child := range r.children {
		child.Stop()
	}
	return os.RemoveAll(r.dir)
}
