//go:build unix

package main

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
)

// runWithOutput runs a failing scenario with its output sent to one end of a terminal or pipe, and reads the other.
func runWithOutput(t *testing.T, reader, writer *os.File) string {
	defer reader.Close()
	go func() {
		defer writer.Close()
		execute(t.Context(), []string{"run", "lossy.yaml"}, writer, writer)
	}()
	output, _ := io.ReadAll(reader) // a terminal ends with an error
	if !strings.Contains(string(output), "FAIL") {
		t.Fatalf("no verdict in:\n%s", output)
	}
	return string(output)
}

func TestColorOnlyOnATerminal(t *testing.T) {
	enterTempDir(t)
	writeFile(t, "lossy.yaml", lossyScenario)
	for _, c := range []struct {
		terminal      bool
		term, noColor string
		expected      bool
	}{
		{true, "xterm", "", true},
		{true, "xterm", "1", false},
		{true, "dumb", "", false},
		{false, "xterm", "", false},
	} {
		t.Setenv("TERM", c.term)
		t.Setenv("NO_COLOR", c.noColor)
		open := os.Pipe
		if c.terminal {
			open = pty.Open
		}
		reader, writer, err := open()
		requireNoError(t, err)
		if c.terminal {
			requireNoError(t, pty.Setsize(writer, &pty.Winsize{Rows: 24, Cols: 80}))
		}
		if output := runWithOutput(t, reader, writer); strings.Contains(output, "\x1b[0m") != c.expected {
			t.Errorf("%+v printed:\n%q", c, output)
		}
	}
}
