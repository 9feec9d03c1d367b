package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	ps "github.com/shirou/gopsutil/v4/process"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startChild(t *testing.T, options Options) *Child {
	t.Helper()
	child, err := Start(options)
	requireNoError(t, err)
	t.Cleanup(child.Stop)
	return child
}

func buildShellCommand(script string) []string { return []string{"/bin/sh", "-c", script} }

func waitUntil(t *testing.T, description string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until " + description)
		}
	}
}

func hasStatus(pid int, expected string) bool {
	status, _ := (&ps.Process{Pid: int32(pid)}).Status()
	return slices.Contains(status, expected)
}

func hasExited(pid int) bool { return syscall.Kill(pid, 0) != nil || hasStatus(pid, ps.Zombie) }

// startShellWithChild starts a shell that has a child of its own.
func startShellWithChild(t *testing.T, lastCommand string) (child *Child, grandchild int) {
	child = startChild(t, Options{Command: buildShellCommand("sleep 600 & echo $!; " + lastCommand)})
	requireNoError(t, child.Log().Await(t.Context(), "\n"))
	_, err := fmt.Sscan(child.Log().String(), &grandchild)
	requireNoError(t, err)
	return child, grandchild
}

func TestPipesEnvironmentAndExit(t *testing.T) {
	dir := t.TempDir()
	requireNoError(t, os.WriteFile(filepath.Join(dir, "file"), []byte("here\n"), 0o600))
	child := startChild(t, Options{
		Command: buildShellCommand(`read line; echo "$line $WORD"; cat file; echo failure >&2; exit 3`),
		Dir:     dir, Env: []string{"WORD=$x 'y'"}, Stdin: true, Stdout: true,
	})
	defer child.Stdout.Close()
	fmt.Fprintln(child.Stdin, "hello")
	if err := Wait(t.Context(), child); err == nil || err.Error() != "exit status 3; its log ends:\nfailure" {
		t.Errorf("exited with %v", err)
	}
	if output, err := io.ReadAll(child.Stdout); string(output) != "hello $x 'y'\nhere\n" {
		t.Errorf("after its exit, its output is %q, %v", output, err)
	}
}

func TestStartErrorNamesMissingProgram(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "absent")
	if _, err := Start(Options{Command: []string{missing}}); !errors.Is(err, os.ErrNotExist) || !strings.Contains(err.Error(), missing) {
		t.Errorf("got %v", err)
	}
}

func TestSignalsReachTheWholeGroup(t *testing.T) {
	child, grandchild := startShellWithChild(t, "wait")
	if group, _ := syscall.Getpgid(grandchild); group != child.PID() {
		t.Errorf("the group is %d, which the terminal might signal", group)
	}
	requireNoError(t, child.Pause())
	waitUntil(t, "paused", func() bool { return hasStatus(grandchild, ps.Stop) })
	requireNoError(t, child.Resume())
	waitUntil(t, "resumed", func() bool { return hasStatus(grandchild, ps.Sleep) })
	requireNoError(t, child.Pause())
	child.Kill()
	<-child.Done()
	if err := child.Err(); err == nil || !strings.Contains(err.Error(), "killed") {
		t.Errorf("exited with %v", err)
	}
	waitUntil(t, "killed", func() bool { return hasExited(grandchild) })
	requireNoError(t, child.Resume())
}

func TestChildExitKillsItsGroup(t *testing.T) {
	child, grandchild := startShellWithChild(t, "exit")
	requireNoError(t, Wait(t.Context(), child))
	waitUntil(t, "killed", func() bool { return hasExited(grandchild) })
}

func TestWaitKillsWhenItsContextEnds(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := Wait(ctx, startChild(t, Options{Command: []string{"sleep", "600"}})); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestWatchdog(t *testing.T) {
	if retainedPath := os.Getenv("COMMITGAP_TEST_KEPT"); retainedPath != "" {
		dir, _, err := TempDir()
		requireNoError(t, err)
		cancel, err := AtExit("rm", retainedPath)
		requireNoError(t, err)
		child, grandchild := startShellWithChild(t, "wait")
		requireNoError(t, child.Pause())
		cancel()
		fmt.Printf("%d %d %q\n", child.PID(), grandchild, dir)
		time.Sleep(time.Hour)
	}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		tempDir := filepath.Join(t.TempDir(), "it's $(odd) *\n")
		retainedPath := filepath.Join(tempDir, "kept")
		requireNoError(t, errors.Join(os.Mkdir(tempDir, 0o700), os.WriteFile(retainedPath, nil, 0o600)))
		parent, stdout := startTestProcess(t, "COMMITGAP_TEST_KEPT="+retainedPath, "TMPDIR="+tempDir)
		var child, grandchild int
		var dir string
		_, err := fmt.Fscanf(bufio.NewReader(stdout), "%d %d %q\n", &child, &grandchild, &dir)
		requireNoError(t, err)
		_, err = os.Stat(dir)
		requireNoError(t, err)

		requireNoError(t, parent.Signal(signal))
		waitUntil(t, "cleaned up after "+signal.String(), func() bool {
			_, err := os.Stat(dir)
			return hasExited(child) && hasExited(grandchild) && err != nil
		})
		_, err = os.Stat(retainedPath)
		requireNoError(t, err)
	}
}

func BenchmarkStartAndKill(b *testing.B) {
	for b.Loop() {
		child, err := Start(Options{Command: []string{"sleep", "600"}, Stdin: true})
		if err != nil {
			b.Fatal(err)
		}
		child.Stop()
	}
}
