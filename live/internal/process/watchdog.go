package process

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
)

// watchdogScript opens the input of a shell in a session of its own. The rest of that input keeps
// $pending up to date: the names of the variables that hold the cleanup commands, newest first.
// The input reaches EOF once this process and all supervisors have exited, SIGKILL included, and the shell then runs its trap.
const watchdogScript = `
trap '' HUP INT TERM
trap 'for name in $pending; do eval "task=\$$name"; eval "$task"; done' EXIT
remove_directory() {
	rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
}
`

// watchdog removes the directories and containers that this process leaves. One serves the whole program.
type watchdog struct {
	mutex     sync.Mutex
	input     *os.File
	taskCount int
	pending   []string
}

var sharedWatchdog watchdog

func (w *watchdog) start() error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.input != nil {
		return nil
	}
	shell := exec.Command("/bin/sh", "-s", "commitgap-watchdog")
	shell.Dir = "/"
	shell.Env = append(SelectEnv(allowlist...), "PATH=/usr/bin:/bin:"+os.Getenv("PATH"))
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	stdin, input, err := os.Pipe()
	if err == nil {
		defer stdin.Close()
		shell.Stdin = stdin
		err = shell.Start()
	}
	if err == nil {
		_, err = input.WriteString(watchdogScript)
	}
	if err != nil {
		input.Close()
		return fmt.Errorf("starting the watchdog: %w", err)
	}
	w.input = input
	return nil
}

// add has the started watchdog run a shell command once this process has exited, unless cancel is called first.
func (w *watchdog) add(command string) (cancel func(), err error) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.taskCount++
	name := fmt.Sprint("task_", w.taskCount)
	w.pending = slices.Insert(w.pending, 0, name)
	if err := w.send(name + "=" + quoteArgument(command)); err != nil {
		return nil, fmt.Errorf("writing to the watchdog: %w", err)
	}
	return func() {
		w.mutex.Lock()
		defer w.mutex.Unlock()
		w.pending = slices.DeleteFunc(w.pending, func(other string) bool { return other == name })
		_ = w.send("unset " + name) // a watchdog that has exited runs no command
	}, nil
}

func (w *watchdog) send(command string) error {
	_, err := fmt.Fprintf(w.input, "%s; pending='%s'\n", command, strings.Join(w.pending, " "))
	return err
}

// AtExit has the watchdog run a command once this program has ended, however it ends, unless
// cancel is called first. The latest command runs first.
func AtExit(command ...string) (cancel func(), err error) {
	if err := sharedWatchdog.start(); err != nil {
		return nil, err
	}
	return sharedWatchdog.add(ShellLine(command...))
}

// TempDir creates a private temporary directory, which the watchdog removes unless remove has.
func TempDir() (path string, remove func() error, err error) {
	parent, err := filepath.Abs(os.TempDir())
	if err == nil {
		path, err = os.MkdirTemp(parent, "commitgap-")
	}
	if err != nil {
		return "", nil, fmt.Errorf("creating a temporary directory: %w", err)
	}
	cancel, err := AtExit("remove_directory", path)
	if err != nil {
		os.Remove(path)
		return "", nil, err
	}
	return path, func() error {
		err := os.RemoveAll(path)
		if err == nil {
			cancel()
		}
		return err
	}, nil
}

// ShellLine returns the line that makes a POSIX shell run exactly these arguments.
func ShellLine(arguments ...string) string {
	quoted := make([]string, len(arguments))
	for i, argument := range arguments {
		quoted[i] = quoteArgument(argument)
	}
	return strings.Join(quoted, " ")
}

func quoteArgument(argument string) string {
	return "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
}
