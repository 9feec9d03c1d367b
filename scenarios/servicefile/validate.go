package servicefile

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// A serviceValidator checks a decoded service and completes it.
type serviceValidator struct {
	yamlfile.Validator
	*Service
	serverPlaceholders []string
	saved, savedForKey []string           // the placeholders that earlier setup steps define
	used               map[string]bool    // the placeholders seen since it was last cleared
	addressReferences  []addressReference // checked once it is known which processes listen
}

// An addressReference is a path in the file that needs the address of a process.
type addressReference struct{ path, process string }

var (
	plainName   = regexp.MustCompile(`^[a-z][a-z0-9_-]*$`)
	requiresTLS = regexp.MustCompile(`(?i)ssl[ -]?mode=(require|verify)|requireSSL=true|[?&]tls=true`)
)

func validateService(s *Service, serverPlaceholders []string) error {
	v := serviceValidator{Validator: yamlfile.Validator{Source: s.Source}, Service: s, serverPlaceholders: serverPlaceholders, used: map[string]bool{}}
	v.Require(s.Name != "", "name", "name is empty")
	v.Require(s.Deadline > 0, "deadline", "deadline is required: the recovery timeout, as in deadline: 10s")
	v.CheckDuration("", "deadline", time.Duration(s.Deadline))
	v.loadEnvFile()
	v.checkEnv("env", s.SharedEnv, v.buildScope(false))
	for i := range s.Migrate {
		v.checkMigration(yamlfile.ItemPath("migrate", i), &s.Migrate[i])
	}
	v.checkProcesses()
	for i := range s.Setup {
		v.checkSetupStep(yamlfile.ItemPath("setup", i), &s.Setup[i])
	}
	for i := range s.Operations {
		v.checkOperation(yamlfile.KeyPath("operations", s.Operations[i].Name), &s.Operations[i])
	}
	v.Require(slices.ContainsFunc(s.Operations, func(op Operation) bool { return op.Commits }), "operations",
		"operations needs at least one operation that commits")
	v.checkTopics()
	for _, reference := range v.addressReferences {
		if p := v.findProcess(reference.path, reference.process); p != nil {
			v.Require(p.Listens, reference.path, "%s has no address: pass it ${port}, or set port to the port that it listens on", p.Name)
		}
	}
	for i := range s.Known {
		v.checkKnownFinding(yamlfile.ItemPath("known", i), &s.Known[i])
	}
	return v.Err
}

func (v *serviceValidator) checkName(path, name string) {
	v.Require(plainName.MatchString(name), path, "the name %.80q must start with a letter, and have only letters, digits, - and _", name)
}

// findProcess returns the named process, or records an error and returns nil.
func (v *serviceValidator) findProcess(path, name string) *Process {
	var names []string
	for _, p := range v.Processes {
		names = append(names, p.Name)
	}
	i, err := enum.Find("process", name, names)
	if err != nil {
		v.AddError(path, err)
		return nil
	}
	return &v.Processes[i]
}

func (v *serviceValidator) checkProcesses() {
	v.Require(slices.ContainsFunc(v.Processes, func(p Process) bool { return !p.Helper }), "processes",
		"processes needs at least one process that is not a helper")
	total, instances, ports := 0, map[string]bool{}, map[int]bool{}
	for i := 0; i < len(v.Processes) && v.Err == nil; i++ {
		p := &v.Processes[i]
		path := yamlfile.KeyPath("processes", p.Name)
		total += p.Instances
		v.CheckInstanceCount(path+".instances", p.Instances, total)
		v.checkProcess(path, p)
		v.Require(p.Port == 0 || !ports[p.Port], path+".port", "another process has port %d too", p.Port)
		ports[p.Port] = true
		for n := 1; n <= p.Instances && v.Err == nil; n++ {
			instances[faults.InstanceName(p.Name, n)] = true
		}
	}
	for _, p := range v.Processes {
		v.Require(!instances[p.Name], yamlfile.KeyPath("processes", p.Name), "%s is also the name of an instance of another process; rename it", p.Name)
	}
}

func (v *serviceValidator) checkProcess(path string, p *Process) {
	v.checkName(path, p.Name)
	v.Require(!slices.Contains([]string{"db", "broker", "env", "row"}, p.Name), path, "the name %s is reserved for placeholders; rename the process", p.Name)
	v.Require((len(p.Run) > 0) != (p.Image != ""), path, "a process needs exactly one of run and image")
	v.Require(p.Image == "" || p.Dir == "", path+".dir", "dir requires run, not image")
	v.CheckRange(path+".port", "port", p.Port, 0, 65535)
	v.Require(p.Port == 0 || p.Instances == 1, path+".port", "several instances cannot share a port; pass each its ${port}")
	p.Dir = v.resolvePath(p.Dir)
	info, err := os.Stat(p.Dir)
	v.Require(err == nil && info.IsDir(), path+".dir", "there is no directory %s", p.Dir)

	clear(v.used)
	scope := v.buildScope(true, "port")
	if len(p.Files) > 0 {
		scope = append(scope, "files")
	}
	if len(p.Run) > 0 {
		v.Require(!startsContainer(p.Run), path+".run", "a kill fault would terminate only the %s client, and leave the container running; use image instead of run", p.Run[0])
		v.checkCommand(path+".run", p.Run, scope, p.Dir)
	}
	v.checkEnv(path+".env", p.Env, scope)
	baseNames := map[string]bool{}
	for i := range p.Files {
		childPath, f := yamlfile.ItemPath(path+".files", i), &p.Files[i]
		f.Path, f.Content = v.loadTemplateFile(childPath, f.Path, scope)
		v.Require(!baseNames[filepath.Base(f.Path)], childPath, "two files are named %s, and ${files} is one directory", filepath.Base(f.Path))
		baseNames[filepath.Base(f.Path)] = true
	}
	p.Listens = p.Port != 0 || v.used["port"] || v.used[p.Name+".address"]
	if p.Ready.HTTP != "" {
		v.checkURLPath(path+".ready.http", p.Ready.HTTP, scope)
		v.addressReferences = append(v.addressReferences, addressReference{path + ".ready.http", p.Name})
	}
}

func startsContainer(run Command) bool {
	return slices.Contains([]string{"docker", "docker-compose", "podman", "podman-compose", "nerdctl"}, filepath.Base(string(run[0])))
}

// checkCommand checks the arguments of a command that runs in dir, and that its program exists.
func (v *serviceValidator) checkCommand(path string, c Command, scope []string, dir string) {
	for i, arg := range c {
		v.checkTemplate(yamlfile.ItemPath(path, i), arg, scope)
	}
	program := string(c[0])
	if v.Err != nil || strings.Contains(program, "${") {
		return
	}
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = filepath.Join(dir, program)
	}
	if _, err := exec.LookPath(program); err != nil {
		fix := "build or install it first"
		if strings.Contains(string(c[0]), " ") {
			fix = "put a comma between the arguments"
		}
		v.Require(false, path, "cannot run %.200q: %w; %s", c[0], cmp.Or(errors.Unwrap(err), err), fix)
	}
}

func (v *serviceValidator) resolvePath(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(v.Dir, path)
}

// resolveFile returns the absolute path of a file that must exist.
func (v *serviceValidator) resolveFile(path, name string) string {
	name = v.resolvePath(name)
	info, err := os.Stat(name)
	v.Require(err == nil && info.Mode().IsRegular(), path, "there is no file %s; paths are relative to the service file", name)
	return name
}

func (v *serviceValidator) checkKnownFinding(path string, k *Known) {
	v.Require(v.Service.Source.Has(path+".kind"), path, "a known finding needs kind, such as lost")
	v.CheckForbidden(path+".kind", k.Kind, v.Contract)
	v.Require(k.Before == 0 || k.After == 0, path, "a known finding has before or after, not both")
	v.Require(k.Before != faults.DBRead, path+".before", yamlfile.BeforeReadMessage)
	k.Process = strings.ToLower(k.Process)
	if k.Process != "" {
		v.findProcess(path+".process", k.Process)
	}
	v.checkKnownOperation(path, k)
}

func (v *serviceValidator) checkKnownOperation(path string, k *Known) {
	var names, committing []string
	for _, op := range v.Operations {
		names = append(names, op.Name)
		if op.Commits {
			committing = append(committing, op.Name)
		}
	}
	if k.Operation == "" {
		v.Require(len(committing) <= 1, path,
			"a known finding needs operation, or it would accept the findings of every operation that commits: %s", strings.Join(committing, ", "))
		return
	}
	k.Operation = strings.ToLower(k.Operation)
	_, err := enum.Find("operation", k.Operation, names)
	v.AddError(path+".operation", err)
}
