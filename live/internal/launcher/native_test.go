//go:build servers

package launcher_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	psnet "github.com/shirou/gopsutil/v4/net"
	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/process"
)

func TestNativeServersListenOnLoopbackAndRecoverFromCrash(t *testing.T) {
	l := newLauncher(t, launcher.Options{Mode: launcher.Native})
	for definition := range storeFunctions {
		t.Run(definition.Name, func(t *testing.T) {
			t.Parallel()
			startTime := time.Now()
			server := must(l.Start(t.Context(), definition))(t)
			t.Logf("%s started in %v", server.Description, time.Since(startTime))
			if server.Version == "" {
				t.Error("no version")
			}
			checkCrashRecovery(t, definition, server)
			for _, running := range server.Processes() {
				checkLoopbackOnly(t, running.(*process.Child).PID())
			}
			requireNoError(t, server.Stop())
		})
	}
}

func checkLoopbackOnly(t *testing.T, pid int) {
	listenerCount := 0
	for _, socket := range must(psnet.ConnectionsPid("tcp", int32(pid)))(t) {
		if socket.Status == "LISTEN" {
			listenerCount++
			if socket.Laddr.IP != loopback {
				t.Errorf("listens on %v", socket.Laddr)
			}
		}
	}
	if listenerCount == 0 {
		t.Error("no listener was found")
	}
}

// A database that lost an acknowledged commit in a crash would make a correct strategy fail.
func TestDatabasesKeepEveryAcknowledgedCommit(t *testing.T) {
	l := newLauncher(t, launcher.Options{Mode: launcher.Native})
	for _, definition := range []*launcher.Definition{postgresDefinition, mysqlDefinition} {
		t.Run(definition.Name, func(t *testing.T) {
			t.Parallel()
			server := must(l.Start(t.Context(), definition))(t)
			storeRow(t.Context(), t, server, "first")
			db := openDatabase(t, server)
			defer db.Close()
			var acknowledged atomic.Int64
			var writers sync.WaitGroup
			for range 4 {
				writers.Go(func() {
					for {
						if _, err := db.Exec("INSERT INTO test.items (item) VALUES ('more')"); err != nil {
							return
						}
						acknowledged.Add(1)
					}
				})
			}
			waitUntil(t, func() error { return checkRowCount(acknowledged.Load(), 500) })
			requireNoError(t, server.Crash())
			writers.Wait()
			requireNoError(t, server.Restart(t.Context()))
			stored := storeRow(t.Context(), t, server, "last")
			requireNoError(t, checkRowCount(int64(len(stored)-2), acknowledged.Load()))
		})
	}
}

func checkRowCount(rowCount, minCount int64) error {
	if rowCount < minCount {
		return fmt.Errorf("%d rows, expected %d or more", rowCount, minCount)
	}
	return nil
}

// startBusyPostgres returns a server and all its processes, among them a backend too busy to notice its postmaster's death.
func startBusyPostgres(t *testing.T, l *launcher.Launcher) (*launcher.Server, []int32) {
	server := must(l.Start(t.Context(), postgresDefinition))(t)
	db := openDatabase(t, server)
	t.Cleanup(func() { db.Close() })
	go db.Exec("DO $$ BEGIN LOOP END LOOP; END $$") //nolint:errcheck // it can only fail
	waitUntil(t, func() error {
		return db.QueryRow("SELECT pid FROM pg_stat_activity WHERE query LIKE 'DO%'").Scan(new(int))
	})
	pids := []int32{int32(server.Processes()[0].(*process.Child).PID())}
	for _, child := range must((&ps.Process{Pid: pids[0]}).Children())(t) {
		pids = append(pids, child.Pid)
	}
	return server, pids
}

func waitUntilExited(t *testing.T, pids []int32) {
	t.Helper()
	waitUntil(t, func() error {
		for _, pid := range pids {
			if status, err := (&ps.Process{Pid: pid}).Status(); err == nil && !slices.Contains(status, ps.Zombie) {
				return fmt.Errorf("process %d is still running", pid)
			}
		}
		return nil
	})
}

func TestCrashKillsBusyBackend(t *testing.T) {
	server, pids := startBusyPostgres(t, newLauncher(t, launcher.Options{Mode: launcher.Native}))
	requireNoError(t, server.Crash())
	waitUntilExited(t, pids)
	requireNoError(t, server.Restart(t.Context()))
}

func TestNothingIsLeftAfterSIGKILL(t *testing.T) {
	if isChildProcess() {
		l := launcher.New(launcher.Options{Mode: launcher.Native})
		broker := must(l.Start(t.Context(), rocketMQDefinition))(t)
		server, pids := startBusyPostgres(t, l)
		for _, running := range broker.Processes() {
			pids = append(pids, int32(running.(*process.Child).PID()))
		}
		requireNoError(t, server.Processes()[0].Pause())
		waitForKill(strings.Trim(fmt.Sprint(pids), "[]"))
	}
	tempDir, remove, err := process.TempDir()
	requireNoError(t, err)
	defer func() { requireNoError(t, remove()) }()
	requireNoError(t, os.Chmod(tempDir, 0o755))
	dirWithSpace := filepath.Join(tempDir, "it's spaced")
	requireNoError(t, os.Mkdir(dirWithSpace, 0o755))

	childProcess, line := startChildProcess(t, "TMPDIR="+dirWithSpace)
	var pids []int32
	for _, field := range strings.Fields(line) {
		pids = append(pids, int32(must(strconv.Atoi(field))(t)))
	}
	if len(pids) < 4 || len(must(os.ReadDir(dirWithSpace))(t)) != 1 {
		t.Fatalf("the child process has processes %v, or its TMPDIR does not have exactly one entry", pids)
	}
	requireNoError(t, childProcess.Kill())
	waitUntilExited(t, pids)
	waitUntil(t, func() error { return os.Remove(dirWithSpace) })
}

func TestStartRetriesWhenPortIsInUse(t *testing.T) {
	l := newLauncher(t, launcher.Options{Mode: launcher.Native})
	occupyNextPort(t, l)
	storeRow(t.Context(), t, must(l.Start(t.Context(), postgresDefinition))(t), "word")
}

func TestErrReportsUnexpectedExit(t *testing.T) {
	server := must(newLauncher(t, launcher.Options{Mode: launcher.Native}).Start(t.Context(), postgresDefinition))(t)
	requireNoError(t, syscall.Kill(server.Processes()[0].(*process.Child).PID(), syscall.SIGQUIT))
	<-server.Processes()[0].Done()
	expectError(t, server.Err(), "postgres failed", "immediate shutdown")
	expectText(t, server.LogTail(5), "shut down")
}
