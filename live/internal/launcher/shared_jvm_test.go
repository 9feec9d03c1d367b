//go:build servers

package launcher_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters/kafka"
	"github.com/commitgap/commitgap/live/internal/adapters/rocketmq"
	"github.com/commitgap/commitgap/live/internal/launcher"
)

func getPID(server *launcher.Server) int { return server.Processes()[0].(interface{ PID() int }).PID() }

func TestEmbeddedServersAreIndependent(t *testing.T) {
	t.Parallel()
	t.Run("kafka", func(t *testing.T) { checkEmbeddedServers(t, kafkaDefinition, kafka.Adapter{}) })
	t.Run("rocketmq", func(t *testing.T) { checkEmbeddedServers(t, rocketMQDefinition, rocketmq.Adapter{}) })
}

func checkEmbeddedServers(t *testing.T, definition *launcher.Definition, warmer adapter.Warmer) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	expectRecords := func(server *launcher.Server, value string, expected ...string) {
		t.Helper()
		if stored := storeFunctions[definition](ctx, t, server, value); !slices.Equal(stored, expected) {
			t.Errorf("%s stores %q, expected %q", server.Address, stored, expected)
		}
	}
	l := newLauncher(t, launcher.Options{Mode: launcher.Native})
	first := must(l.StartEmbedded(t.Context(), definition))(t)
	expectRecords(first, "before", "before")

	var second *launcher.Server
	t.Run("port in use", func(t *testing.T) {
		occupyNextPort(t, l)
		second = must(l.StartEmbedded(t.Context(), definition))(t)
	})
	l.SetReservePorts(launcher.ReservePort)
	if second == nil || getPID(first) != getPID(second) {
		t.Fatal("expected two servers in one JVM")
	}
	checkLoopbackOnly(t, getPID(first))
	expectRecords(first, "first", "before", "first")
	expectRecords(second, "before", "before")
	if err := first.Crash(); !errors.Is(err, launcher.ErrNotCrashable) {
		t.Errorf("Crash returned %v", err)
	}

	requireNoError(t, first.Stop())
	if _, err := first.Programs()[0].Probe(t.Context()); err == nil {
		t.Error("the server responds after Stop")
	}
	expectRecords(second, "second", "before", "second")
	requireNoError(t, warmer.WarmUp(ctx, second)) // which needs transactions and check-backs
	requireNoError(t, second.Err())

	requireNoError(t, syscall.Kill(getPID(second), syscall.SIGKILL))
	<-second.Processes()[0].Done()
	expectError(t, second.Err(), " failed", "signal: killed")
	expectRecords(must(l.StartEmbedded(t.Context(), definition))(t), "before", "before")
}

func TestServerGetsItsOwnJVMIfTheEmbeddingDoesNotCompile(t *testing.T) {
	t.Parallel()
	definition := *kafkaDefinition
	definition.Embedding = &launcher.Embedding{Source: "not Java"}
	server := must(newLauncher(t, launcher.Options{Mode: launcher.Native}).StartEmbedded(t.Context(), &definition))(t)
	requireNoError(t, server.Crash())
}

func TestClassArchiveIsUsedUnlessCorrupt(t *testing.T) {
	t.Parallel()
	var dir string
	definition := *rocketMQDefinition
	definition.BuildPlan = func(config launcher.InstanceConfig) launcher.Plan {
		dir = config.Dir
		plan := rocketMQDefinition.BuildPlan(config)
		plan.Programs = plan.Programs[:1]
		plan.Programs[0].Name = "test-" + config.Password // which gives this test a cache entry of its own
		plan.Programs[0].Command = slices.Insert(plan.Programs[0].Command, 1, "-Xlog:class+load:file=classes.log")
		return plan
	}
	l := newLauncher(t, launcher.Options{Mode: launcher.Native})
	server := must(l.Start(t.Context(), &definition))(t)
	archivePath := server.GetArchivePath()
	t.Cleanup(func() {
		entryDir := filepath.Dir(archivePath)
		requireNoError(t, errors.Join(os.RemoveAll(entryDir), os.Remove(entryDir+".lock")))
	})
	requireNoError(t, server.SaveClassArchives(t.Context()))
	expectSource := func(expected string) {
		t.Helper()
		requireNoError(t, server.Crash())
		requireNoError(t, server.Restart(t.Context()))
		if !bytes.Contains(must(os.ReadFile(filepath.Join(dir, "classes.log")))(t), []byte("NamesrvController source: "+expected)) {
			t.Errorf("NamesrvController was not loaded from %q", expected)
		}
	}
	expectSource("shared objects file")

	requireNoError(t, server.Crash())
	archive := must(os.ReadFile(archivePath))(t)
	clear(archive[len(archive)/4:][:1<<16])
	requireNoError(t, os.Remove(archivePath))
	requireNoError(t, os.WriteFile(archivePath, archive, 0o600))
	expectSource("file:")
}
