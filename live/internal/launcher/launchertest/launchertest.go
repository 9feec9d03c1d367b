// Package launchertest has helpers for the tests of the launcher and of server definitions.
package launchertest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/live/internal/launcher"
)

// New returns a launcher that logs its progress, and is closed when the test ends.
func New(t *testing.T, options launcher.Options) *launcher.Launcher {
	options.Progress = func(line string) { t.Log(line) }
	l := launcher.New(options)
	t.Cleanup(func() { RequireNoError(t, l.Close()) })
	return l
}

// StartNative starts a native server on a launcher of its own.
func StartNative(t *testing.T, definition *launcher.Definition, durable bool) *launcher.Server {
	t.Helper()
	return Must(New(t, launcher.Options{Mode: launcher.Native, Durable: durable}).Start(t.Context(), definition))(t)
}

// IsolateEnv sets an empty cache, a HOME with a space in its path, and an empty directory as PATH.
func IsolateEnv(t *testing.T) (binDir string) {
	home := filepath.Join(t.TempDir(), "my home")
	binDir = filepath.Join(home, "bin")
	RequireNoError(t, os.MkdirAll(binDir, 0o755))
	for name, value := range map[string]string{"PATH": binDir, "HOME": home, "XDG_CACHE_HOME": "", "JAVA_HOME": ""} {
		t.Setenv(name, value)
	}
	return binDir
}

// WriteScript installs a shell script as a program.
func WriteScript(t *testing.T, binDir, name, script string) {
	RequireNoError(t, os.WriteFile(filepath.Join(binDir, name), []byte("#!/bin/sh\nPATH=/usr/bin:/bin\n"+script+"\n"), 0o755))
}

// ExpectUnavailable checks that Require and Start both fail with every expected text, on a machine that has only the
// programs in scripts.
func ExpectUnavailable(t *testing.T, options launcher.Options, definition launcher.Definition, scripts map[string]string, expected ...string) {
	t.Helper()
	binDir := IsolateEnv(t)
	for name, script := range scripts {
		WriteScript(t, binDir, name, script)
	}
	definition.Executable.SystemDirs = nil
	l := New(t, options)
	ExpectError(t, l.Require(t.Context(), &definition), expected...)
	_, err := l.Start(t.Context(), &definition)
	ExpectError(t, err, expected...)
}

// RerunInChild runs the current test in a child process with env. In that child it does nothing and returns true.
func RerunInChild(t *testing.T, env ...string) (isChild bool) {
	t.Helper()
	if os.Getenv("COMMITGAP_TEST_CHILD") != "" {
		return true
	}
	command := exec.CommandContext(t.Context(), Must(os.Executable())(t), "-test.run=^"+t.Name()+"$")
	command.Env = append([]string{"COMMITGAP_TEST_CHILD=1"}, env...)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return false
}

// Must returns a function that returns value, or ends the test if err is not nil.
func Must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		RequireNoError(t, err)
		return value
	}
}

// RequireNoError ends the test if err is not nil.
func RequireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ExpectError checks that err is not nil and contains every expected text.
func ExpectError(t *testing.T, err error, expected ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, expected %q", expected)
	}
	ExpectText(t, err.Error(), expected...)
}

// ExpectText checks that text contains every expected text.
func ExpectText(t *testing.T, text string, expected ...string) {
	t.Helper()
	for _, substring := range expected {
		if !strings.Contains(text, substring) {
			t.Errorf("no %q in:\n%s", substring, text)
		}
	}
}
