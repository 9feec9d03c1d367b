//go:build servers

package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
)

// sendHangup starts a fuzz, closes the reader of its output, sends it SIGHUP until it exits, and returns its result.
func sendHangup(t *testing.T, openOutput func() (reader, writer *os.File, err error), shellPrefix, duration string) *models.Result {
	reader, writer, err := openOutput()
	requireNoError(t, err)
	out := filepath.Join(t.TempDir(), "out")
	cmd := exec.CommandContext(t.Context(), "sh", "-c", shellPrefix+`exec "$0" fuzz --strategy outbox --jobs 1 --time "$1" --out "$2"`, binary, duration, out)
	cmd.Stdout, cmd.Stderr = writer, writer
	requireNoError(t, cmd.Start())
	requireNoError(t, writer.Close())
	exited := make(chan error, 1)
	go func() { exited <- cmd.Wait() }()
	for {
		select {
		case exitErr := <-exited:
			result, err := files.ReadResult(filepath.Join(out, "result.json"))
			if err != nil || cmd.ProcessState.ExitCode() != 3 {
				t.Fatalf("%v, expected exit status 3 and a result: %v", exitErr, err)
			}
			return result
		case <-time.After(time.Millisecond):
		}
		// The signal handlers are installed before the directory is created.
		if _, err := os.Stat(out); err == nil {
			_ = reader.Close()                     // it is closed after the first iteration
			_ = cmd.Process.Signal(syscall.SIGHUP) // the process may have exited
		}
	}
}

func TestSIGHUPSavesTheReportWithoutATerminal(t *testing.T) {
	for name, openOutput := range map[string]func() (*os.File, *os.File, error){"terminal": pty.Open, "pipe": os.Pipe} {
		if result := sendHangup(t, openOutput, "", "1m"); !strings.Contains(result.Incomplete, "interrupted") {
			t.Errorf("%s: the result is %s, with incomplete %q", name, result.Verdict, result.Incomplete)
		}
	}
}

func TestSIGHUPStaysIgnoredUnderNohup(t *testing.T) {
	if result := sendHangup(t, os.Pipe, `trap "" HUP; `, "500ms"); strings.Contains(result.Incomplete, "interrupted") {
		t.Errorf("the result is incomplete: %s", result.Incomplete)
	}
}
