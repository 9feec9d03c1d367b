//go:build bench && linux

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/commitgap/commitgap/models/files"
)

// A commandRunner runs the built command in a temporary directory.
type commandRunner struct {
	*testing.T
	dir string
}

func newCommandRunner(t *testing.T) commandRunner {
	runner := commandRunner{t, t.TempDir()}
	if output, err := exec.Command("go", "build", "-o", runner.dir, "../cmd/commitgap").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return runner
}

func (runner commandRunner) writeFile(name, text string) {
	if err := os.WriteFile(filepath.Join(runner.dir, name), []byte(text), 0o600); err != nil {
		runner.Fatal(err)
	}
}

// A resourceUsage is the wall time and peak memory of one command.
type resourceUsage struct {
	seconds float64
	peakMiB int64
}

func (c resourceUsage) String() string { return fmt.Sprintf("%.2f s, %d MiB", c.seconds, c.peakMiB) }

// run measures a command, which must exit with a verdict of pass or fail.
func (runner commandRunner) run(format string, args ...any) resourceUsage {
	cmd := exec.Command(filepath.Join(runner.dir, "commitgap"), strings.Fields(fmt.Sprintf(format, args...))...)
	cmd.Dir = runner.dir
	startTime := time.Now()
	output, err := cmd.CombinedOutput()
	if err != nil && cmd.ProcessState.ExitCode() != 1 {
		runner.Fatalf("%s: %v\n%s", cmd, err, output[max(len(output)-2000, 0):])
	}
	return resourceUsage{time.Since(startTime).Seconds(), cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10}
}

func TestTheGoAPIAgainstTheCommand(t *testing.T) {
	const runs = 50_000
	runner := newCommandRunner(t)
	runner.writeFile("job.yaml", "workload: {operations: 10, keys: 2, clients: 2}")
	api, command := 1e9, 1e9
	for range repeats {
		api = min(api, runFuzzJob(t, "outbox", runs, 1).Stats.Seconds)
		command = min(command, runner.run("fuzz job.yaml --strategy outbox --only kill --faults 1 --jobs 1 --runs %d", runs).seconds)
	}
	fmt.Printf("The Go API takes %.2f times the command's time.\n", api/command)
}

func TestGrowthOfSavedFiles(t *testing.T) {
	runner := newCommandRunner(t)
	var checks, reports string
	for _, operations := range []int{1000, 10_000, 100_000} {
		// The scenario fails, so that its history is kept.
		runner.writeFile("lossy.yaml", job{operations: operations, keys: 100, clients: 16, kills: 1}.marshalYAML())
		runner.run("run lossy.yaml --strategy dual-write --out saved")
		histories, _ := filepath.Glob(filepath.Join(runner.dir, "saved", files.HistoryDir, "*"))
		checks += fmt.Sprintf(" %s |", runner.run("check %s", strings.Join(histories, " ")))
		reports += fmt.Sprintf(" %s |", runner.run("report saved --out again"))
	}
	fmt.Printf("| One failing run of | 1,000 operations | 10,000 | 100,000 |\n|---|--:|--:|--:|\n| `check` |%s\n| `report` |%s\n", checks, reports)
}
