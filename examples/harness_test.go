//go:build servers

// Package examples_test runs the command on the example services, as their READMEs describe.
package examples_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
)

const (
	servicesDir     = "../live/testdata/services"
	shopServiceFile = servicesDir + "/commitgap.yaml"
	binary          = "target/commitgap"
)

func TestMain(m *testing.M) {
	for outputPath, packagePath := range map[string]string{binary: "../cmd/commitgap", servicesDir + "/target/shop": servicesDir + "/shop"} {
		if output, err := exec.Command("go", "build", "-o", outputPath, packagePath).CombinedOutput(); err != nil {
			fmt.Fprintf(os.Stderr, "building %s: %v\n%s", packagePath, err, output)
			os.Exit(1)
		}
	}
	os.Exit(m.Run())
}

// buildMutex prevents two tests from building the same target concurrently.
var buildMutex sync.Mutex

// buildExample builds the example that contains the service file.
func buildExample(t *testing.T, file string) {
	t.Helper()
	buildMutex.Lock()
	defer buildMutex.Unlock()
	if output, err := exec.Command("make", filepath.Dir(file)).CombinedOutput(); err != nil {
		t.Fatalf("make %s: %v\n%s", filepath.Dir(file), err, output)
	}
}

// A commandResult is one command's terminal output and saved result.
type commandResult struct {
	*models.Result
	outputDir, output string
}

// newCommand returns a commitgap command and its output directory. shopFlags selects the shop's flaw or fix, if any.
func newCommand(t *testing.T, shopFlags string, args ...string) (cmd *exec.Cmd, outputDir string) {
	if args[0] != "doctor" {
		outputDir = t.TempDir()
		args = append(args, "--out", outputDir)
	}
	cmd = exec.Command(binary, args...)
	cmd.Env = append(os.Environ(), "SHOP="+shopFlags)
	return cmd, outputDir
}

// runExpectingStatus runs a command, and fails the test unless it exits with status.
func runExpectingStatus(t *testing.T, status int, shopFlags string, args ...string) commandResult {
	t.Helper()
	cmd, outputDir := newCommand(t, shopFlags, args...)
	output, err := cmd.CombinedOutput()
	return checkExitStatus(t, status, cmd, err, outputDir, string(output))
}

func checkExitStatus(t *testing.T, status int, cmd *exec.Cmd, err error, outputDir, output string) commandResult {
	t.Helper()
	if err != nil && !errors.As(err, new(*exec.ExitError)) || cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%s: %v, expected exit status %d\n%s", cmd, err, status, output)
	}
	result := commandResult{outputDir: outputDir, output: output}
	if outputDir != "" {
		if result.Result, err = files.ReadResult(filepath.Join(outputDir, "result.json")); err != nil {
			t.Fatalf("%v\n%s", err, output)
		}
	}
	return result
}

// assertOutputContains asserts that the output contains each phrase, ignoring line wrapping.
func (result commandResult) assertOutputContains(t *testing.T, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(result.output), " "), phrase) {
			t.Errorf("%q is not in:\n%s", phrase, result.output)
		}
	}
}
