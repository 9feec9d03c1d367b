package process

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"
)

// treeScript prints the pids of descendants in its own group, in another group, in another session, and of a
// double-forked daemon with no environment and no inherited file.
const treeScript = `
sleep 600 & a=$!
b=$(perl -e 'if ($p = fork) { print $p; exit } setpgrp; close STDOUT; sleep 600')
perl -MPOSIX -e 'setsid; sleep 600' & c=$!
d=$($CLEAR_ENV perl -MPOSIX -e 'exit if fork; setsid; if ($p = fork) { print $p; exit } POSIX::close($_) for 0..2; sleep 600')
echo $$ $a $b $c $d
read line`

func startTree(t *testing.T) (child *Child, pids []int) {
	options := Options{Command: buildShellCommand(treeScript), Stdin: true, Stdout: true}
	if runtime.GOOS == "linux" {
		options.Env = []string{"CLEAR_ENV=env -i"}
	}
	child = startChild(t, options)
	t.Cleanup(func() { child.Stdout.Close() })
	return child, readPIDs(t, child.Stdout)
}

func readPIDs(t *testing.T, output io.Reader) (pids []int) {
	line, err := bufio.NewReader(output).ReadString('\n')
	requireNoError(t, err)
	for field := range strings.FieldsSeq(line) {
		pid, err := strconv.Atoi(field)
		requireNoError(t, err)
		pids = append(pids, pid)
	}
	if len(pids) != 5 || slices.ContainsFunc(pids, hasExited) {
		t.Fatalf("expected 5 running processes, got %v", pids)
	}
	return pids
}

func listAlive(pids []int) []int { return slices.DeleteFunc(slices.Clone(pids), hasExited) }

func TestTerminationKillsAllDescendantsAndNoOtherProcess(t *testing.T) {
	_, siblingPIDs := startTree(t)
	unrelated := exec.CommandContext(t.Context(), "sleep", "600")
	requireNoError(t, unrelated.Start())
	t.Cleanup(func() { _ = unrelated.Wait() })
	for name, terminate := range map[string]func(*Child){
		"kill": (*Child).Kill,
		"stop": (*Child).Stop,
		"exit": func(c *Child) { c.Stdin.Close() },
		"kill while paused": func(c *Child) {
			requireNoError(t, c.Pause())
			c.Kill()
		},
	} {
		child, pids := startTree(t)
		terminate(child)
		<-child.Done()
		if alive := listAlive(pids); len(alive) > 0 {
			t.Errorf("%s: %v of %v survived", name, alive, pids)
		}
	}
	for _, pid := range append(siblingPIDs, unrelated.Process.Pid) {
		if hasExited(pid) || hasStatus(pid, ps.Stop) {
			t.Errorf("the unrelated process %d was signalled", pid)
		}
	}
}

func TestPauseAndResumeReachAllDescendants(t *testing.T) {
	child, pids := startTree(t)
	requireNoError(t, child.Pause())
	for _, pid := range pids {
		waitUntil(t, "paused", func() bool { return hasStatus(pid, ps.Stop) })
	}
	requireNoError(t, child.Resume())
	for _, pid := range pids {
		waitUntil(t, "resumed", func() bool { return hasStatus(pid, ps.Sleep) })
	}
}

func TestDescendantsDoNotOutliveSIGKILLOfTheParent(t *testing.T) {
	if os.Getenv("COMMITGAP_TEST_PARENT") != "" {
		child, pids := startTree(t)
		requireNoError(t, child.Pause())
		fmt.Println(strings.Trim(fmt.Sprint(pids), "[]"))
		time.Sleep(time.Hour)
	}
	parent, stdout := startTestProcess(t, "COMMITGAP_TEST_PARENT=1")
	pids := readPIDs(t, stdout)
	requireNoError(t, parent.Kill())
	waitUntil(t, "all killed", func() bool { return len(listAlive(pids)) == 0 })
}

// startTestProcess runs the current test in a process with no supervisor, which would do the cleanup under test.
func startTestProcess(t *testing.T, env ...string) (*os.Process, io.Reader) {
	command := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	command.Env = append(os.Environ(), env...)
	stdout, err := command.StdoutPipe()
	requireNoError(t, err)
	requireNoError(t, command.Start())
	t.Cleanup(func() { _ = command.Wait() })
	return command.Process, stdout
}

func TestNoDescendantObservesAnotherOnesExit(t *testing.T) {
	// Each of two sessions creates a file as soon as the other's end of a socket closes.
	const script = `use POSIX; use Socket; $| = 1; socketpair(A, B, AF_UNIX, SOCK_STREAM, 0);
if (fork) { close B; sysread(A, $x, 1) } else { setsid; close A; print "ready\n"; sysread(B, $x, 1) }
open(F, ">observed")`
	dir := t.TempDir()
	for range 10 {
		child := startChild(t, Options{Command: []string{"perl", "-e", script}, Dir: dir})
		requireNoError(t, child.Log().Await(t.Context(), "ready"))
		child.Kill()
		<-child.Done()
	}
	if _, err := os.Stat(filepath.Join(dir, "observed")); err == nil {
		t.Error("a process kept running after the other one's exit")
	}
}

func TestKillCatchesDaemonsThatAreBeingForked(t *testing.T) {
	const script = `use POSIX; $| = 1; for (1..200) { if (fork) { wait; next } setsid; _exit(0) if fork; print "$$\n"; sleep 600; exit } sleep 600`
	child := startChild(t, Options{Command: []string{"perl", "-e", script}})
	requireNoError(t, child.Log().Await(t.Context(), "\n"))
	child.Kill()
	<-child.Done()
	for field := range strings.FieldsSeq(child.Log().String()) {
		if pid, err := strconv.Atoi(field); err != nil || !hasExited(pid) {
			t.Errorf("process %s survived", field)
		}
	}
}

func TestStopTriesTheStopSignalFirst(t *testing.T) {
	child := startChild(t, Options{Command: buildShellCommand(`trap 'exit 7' TERM; echo ready; sleep 600 & wait`), StopSignal: syscall.SIGTERM})
	requireNoError(t, child.Log().Await(t.Context(), "ready"))
	requireNoError(t, child.Pause())
	child.Stop()
	if err := child.Err(); err == nil || err.Error() != "exit status 7" {
		t.Errorf("got %v, expected exit status 7", err)
	}
}
