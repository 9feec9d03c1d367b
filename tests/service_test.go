//go:build servers

package tests

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// buildOrders returns a copy of the test service's directory, with the service built.
func buildOrders(t *testing.T) (dir string) {
	dir = t.TempDir()
	requireNoError(t, os.CopyFS(dir, os.DirFS("testdata/verdicts")))
	requireExit(t, exec.Command("go", "build", "-C", "testdata/verdicts", "-o", filepath.Join(dir, "orders"), "."), 0)
	return dir
}

func newCommandIn(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), binary, args...)
	cmd.Dir = dir
	return cmd
}

func appendToFile(t *testing.T, path, text string) {
	old, _ := os.ReadFile(path) // it need not exist
	requireNoError(t, os.WriteFile(path, append(old, text...), 0o644))
}

// The suite expects dual-write to lose this message. That expectation must not apply to a service of the same name.
func TestServiceInheritsNeitherExpectationsNorExportedSecrets(t *testing.T) {
	t.Parallel()
	const secret = "sk-exported-secret"
	dir := buildOrders(t)
	appendToFile(t, filepath.Join(dir, "secret-in-log.yaml"), "name: dual-write\n")
	cmd := newCommandIn(t, dir, "run", "core/crash-after-commit", "--service", "secret-in-log.yaml", "--out", "out")
	cmd.Env = append(os.Environ(), "STRIPE_SECRET_KEY="+secret)
	written := requireExit(t, cmd, 1, "[lost]", "Message content was")
	requireNoError(t, filepath.WalkDir(filepath.Join(dir, "out"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		written += string(data)
		return err
	}))
	if strings.Contains(written, secret) || !strings.Contains(written, "config STRIPE_SECRET_KEY=") {
		t.Error("the secret is in the output, or the log that would hold it is not")
	}
}

// The relay's lease expires within the deadline, but only after commitgap has been stopped for longer than that.
func TestSuspensionCausesNoFalsePositive(t *testing.T) {
	t.Parallel()
	dir := buildOrders(t)
	text, err := os.ReadFile(filepath.Join(dir, "slow-lease.yaml"))
	requireNoError(t, err)
	edited := strings.NewReplacer(`"15s"`, `"700ms"`, "[./orders]", "[sh, -c, 'echo >>starts; exec ./orders']").Replace(string(text))
	appendToFile(t, filepath.Join(dir, "lease.yaml"), edited)
	appendToFile(t, filepath.Join(dir, "kill.yaml"), "workload: {operations: 1}\nfaults: [{do: kill, before: broker.send}]\n")
	cmd := newCommandIn(t, dir, "run", "kill.yaml", "--service", "lease.yaml")
	var output strings.Builder
	cmd.Stdout, cmd.Stderr = &output, &output
	requireNoError(t, cmd.Start())
	for timeout := time.Now().Add(3 * time.Minute); time.Now().Before(timeout); time.Sleep(10 * time.Millisecond) {
		if starts, _ := os.ReadFile(filepath.Join(dir, "starts")); len(starts) > 1 {
			break
		}
	}
	time.Sleep(250 * time.Millisecond) // the restarted process is ready, so the recovery timeout runs
	requireNoError(t, cmd.Process.Signal(syscall.SIGSTOP))
	time.Sleep(5 * time.Second)
	requireNoError(t, cmd.Process.Signal(syscall.SIGCONT))
	if err := cmd.Wait(); err != nil {
		t.Errorf("%v\n%s", err, &output)
	}
}
