//go:build servers

package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// A backgroundCommand is a started command that a test monitors.
type backgroundCommand struct {
	*exec.Cmd
	t       *testing.T
	logPath string // receives its output
	exited  chan struct{}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// createSharedTempDir creates a temporary directory that other users can access, unlike t.TempDir.
func createSharedTempDir(t *testing.T) string {
	dir, err := os.MkdirTemp("", "commitgap-test-")
	requireNoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	requireNoError(t, os.Chmod(dir, 0o755))
	return dir
}

// startCommand starts a command in a process group of its own, as a shell would.
func startCommand(t *testing.T, cmd *exec.Cmd) *backgroundCommand {
	command := &backgroundCommand{Cmd: cmd, t: t, logPath: filepath.Join(t.TempDir(), "output"), exited: make(chan struct{})}
	log, err := os.Create(command.logPath)
	requireNoError(t, err)
	defer log.Close()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Setpgid = log, log, true
	requireNoError(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // the status is read from ProcessState
		close(command.exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have exited
		<-command.exited
	})
	return command
}

func (command *backgroundCommand) readOutput() string {
	data, err := os.ReadFile(command.logPath)
	requireNoError(command.t, err)
	return string(data)
}

// waitUntil waits for a condition, which must become true while the command runs.
func (command *backgroundCommand) waitUntil(description string, condition func() bool) {
	command.t.Helper()
	for timeout := time.After(5 * time.Minute); !condition(); {
		select {
		case <-command.exited:
			command.t.Fatalf("the command exited before %s\n%s", description, command.readOutput())
		case <-timeout:
			command.t.Fatalf("timed out waiting until %s\n%s", description, command.readOutput())
		case <-time.After(300 * time.Millisecond):
		}
	}
}

func (command *backgroundCommand) requireExit(expected int) {
	command.t.Helper()
	<-command.exited
	if command.ProcessState.ExitCode() != expected {
		command.t.Fatalf("%s, expected exit status %d\n%s", command.ProcessState, expected, command.readOutput())
	}
}

// listProcessTree returns the command lines of the command and all its descendants, by process id.
func (command *backgroundCommand) listProcessTree() map[int32]string {
	all, err := process.Processes()
	requireNoError(command.t, err)
	children := map[int32][]*process.Process{}
	for _, p := range all {
		if parent, err := p.Ppid(); err == nil {
			children[parent] = append(children[parent], p)
		}
	}
	tree := map[int32]string{}
	for queue := []*process.Process{{Pid: int32(command.Process.Pid)}}; len(queue) > 0; queue = queue[1:] {
		tree[queue[0].Pid], _ = queue[0].Cmdline()
		queue = append(queue, children[queue[0].Pid]...)
	}
	return tree
}

// requireNoLeaks waits until the processes have exited, along with any that uses tmp, and until tmp is empty.
func requireNoLeaks(t *testing.T, known map[int32]string, tmp string) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		leaks, _ := filepath.Glob(filepath.Join(tmp, "*"))
		all, err := process.Processes()
		requireNoError(t, err)
		for _, p := range all {
			line, _ := p.Cmdline() // empty for a zombie
			dir, _ := p.Cwd()
			env, _ := p.Environ()
			if line != "" && (known[p.Pid] == line || strings.HasPrefix(dir, tmp) || slices.Contains(env, "TMPDIR="+tmp)) {
				leaks = append(leaks, fmt.Sprintf("process %d: %.200s", p.Pid, line))
			}
		}
		if len(leaks) == 0 {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("leaked:\n%s", strings.Join(leaks, "\n"))
		}
	}
}
