package launcher_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/commitgap/commitgap/live/internal/launcher"
)

func TestConcurrentLaunchersDownloadOnce(t *testing.T) {
	binDir := hideInstalled(t)
	writeScript(t, binDir, "mvn", `echo "$*" >>"$HOME/calls"; mkdir lib; touch lib/first.jar; sleep 0.3; touch lib/last.jar`)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			dir, err := launcher.New(launcher.Options{}).FetchJars(t.Context(), jvmDefinition)
			if err != nil || !launcher.PathExists(filepath.Join(dir, "last.jar")) {
				t.Errorf("got an incomplete %s, %v", dir, err)
			}
		})
	}
	group.Wait()
	calls := string(must(os.ReadFile(filepath.Join(os.Getenv("HOME"), "calls")))(t))
	if strings.Count(calls, "\n") != 1 || !strings.Contains(calls, "--strict-checksums") {
		t.Errorf("Maven calls:\n%s", calls)
	}
}

func TestInterruptedDownloadLeavesNoCacheEntry(t *testing.T) {
	binDir := hideInstalled(t)
	l := newLauncher(t, launcher.Options{})
	const partialDownload = "mkdir lib; touch lib/partial.jar; "

	writeScript(t, binDir, "mvn", partialDownload+"echo 'Connection reset'; exit 1")
	_, err := l.FetchJars(t.Context(), jvmDefinition)
	expectError(t, err, "fetching Queue", "Connection reset")

	writeScript(t, binDir, "mvn", partialDownload+`touch "$HOME/started"; exec sleep 600`)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		_, err := l.FetchJars(ctx, jvmDefinition)
		result <- err
	}()
	waitUntil(t, func() error { return os.Remove(filepath.Join(os.Getenv("HOME"), "started")) })
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Fatalf("a canceled download returned %v", err)
	}

	// SIGKILL leaves a partial entry.
	partialDir := filepath.Join(must(launcher.FindCacheDir())(t), launcher.Options{}.BuildCacheEntryName(jvmDefinition)+".partial")
	requireNoError(t, os.MkdirAll(filepath.Join(partialDir, "attempt", "lib"), 0o755))

	writeScript(t, binDir, "mvn", "mkdir lib; touch lib/complete.jar")
	jars := must(os.ReadDir(must(l.FetchJars(t.Context(), jvmDefinition))(t)))(t)
	if len(jars) != 1 || jars[0].Name() != "complete.jar" || launcher.PathExists(partialDir) {
		t.Errorf("the cache holds %v; the partial entry remains: %v", jars, launcher.PathExists(partialDir))
	}
}

func TestMavenIsNotNeededOnceTheJarsAreCached(t *testing.T) {
	binDir := hideInstalled(t)
	writeScript(t, binDir, "java", fakeJava)
	writeScript(t, binDir, "mvn", "mkdir lib")
	l := newLauncher(t, launcher.Options{Mode: launcher.Native})
	must(l.FetchJars(t.Context(), jvmDefinition))(t)
	requireNoError(t, os.Remove(filepath.Join(binDir, "mvn")))
	requireNoError(t, l.Require(t.Context(), jvmDefinition))
}
