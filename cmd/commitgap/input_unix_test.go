//go:build unix

package main

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/commitgap/commitgap/internal/base/limits"
)

func TestNonRegularFilesAreRejected(t *testing.T) {
	enterTempDir(t)
	disableServers(t)
	requireNoError(t, syscall.Mkfifo("fifo", 0o600))
	for _, command := range []string{"check", "report", "run", "explore --strategy outbox", "run --service"} {
		for _, path := range []string{"fifo", "/dev/zero"} {
			requireExit(t, 2, command+" "+path, path, "not a regular file")
		}
	}
	for file := range serviceFiles {
		dir := "service-" + strings.ReplaceAll(file, "/", "-")
		for name, content := range serviceFiles {
			writeFile(t, dir+"/"+name, content)
		}
		requireNoError(t, os.Remove(dir+"/"+file))
		requireNoError(t, syscall.Mkfifo(dir+"/"+file, 0o600))
		requireExit(t, 2, "run --service "+dir+"/commitgap.yaml", dir)
	}
}

func TestLargeFileOfAnotherTypeIsRejectedEarly(t *testing.T) {
	enterTempDir(t)
	for start, phrase := range map[string]string{"PK": "not a commitgap history", "{": "invalid character"} {
		writeFile(t, "sparse", start)
		requireNoError(t, os.Truncate("sparse", limits.HistoryBytes))
		requireExit(t, 2, "check sparse", phrase)
	}
}
