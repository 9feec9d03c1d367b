//go:build servers

package tests

import (
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/shirou/gopsutil/v4/net"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
)

// serverCommandPatterns are in the command lines of PostgreSQL, Kafka and RocketMQ.
var serverCommandPatterns = []string{"postgres", "program=kafka-shared", "program=rocketmq-shared"}

// startCore starts a long run that needs all three servers, and returns it with its temporary directory.
func startCore(t *testing.T, extraArgs ...string) (command *backgroundCommand, tmp string) {
	tmp = createSharedTempDir(t)
	cmd := exec.Command(binary, append(strings.Fields("run core --world live --servers native --strategy half-message,outbox --jobs 4"), extraArgs...)...)
	cmd.Env = append(os.Environ(), "TMPDIR="+tmp)
	return startCommand(t, cmd), tmp
}

func containsAll(lines []string, words ...string) bool {
	text := strings.Join(lines, "\n")
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}

// listListeners returns the addresses on which the processes accept connections or datagrams, with each one's command line.
func listListeners(t *testing.T, tree map[int32]string) map[listener]string {
	sockets, err := net.ConnectionsWithoutUids("inet")
	requireNoError(t, err)
	found := map[listener]string{}
	for _, s := range sockets {
		if line, isOwned := tree[s.Pid]; isOwned && (s.Status == "LISTEN" || s.Type == syscall.SOCK_DGRAM && s.Raddr.Port == 0) {
			found[listener{s.Laddr, s.Pid}] = line
		}
	}
	return found
}

type listener struct {
	net.Addr
	pid int32
}

func TestALiveRunStaysOnLoopbackAndStopsCleanlyAtCtrlC(t *testing.T) {
	out := t.TempDir()
	command, tmp := startCore(t, "--out", out)
	processes, listening := map[int32]string{}, map[listener]string{}
	command.waitUntil("a case was done and all servers listened", func() bool {
		tree := command.listProcessTree()
		maps.Copy(processes, tree)
		maps.Copy(listening, listListeners(t, tree))
		return strings.Contains(command.readOutput(), "cases: ") && containsAll(slices.Collect(maps.Values(listening)), append(serverCommandPatterns, binary)...)
	})
	for l, line := range listening {
		if address, _ := netip.ParseAddr(l.IP); !address.IsLoopback() {
			t.Errorf("port %d is open on %s, by %.200s", l.Port, l.IP, line)
		}
	}

	requireNoError(t, syscall.Kill(-command.Process.Pid, syscall.SIGINT))
	command.requireExit(3)
	requireNoLeaks(t, processes, tmp)
	result, err := files.ReadResult(filepath.Join(out, "result.json"))
	requireNoError(t, err)
	if result.Verdict != models.Inconclusive || !strings.Contains(result.Incomplete, "interrupted") || len(result.Cases) == 0 {
		t.Errorf("the report has the verdict %s, %d cases, and incomplete %q", result.Verdict, len(result.Cases), result.Incomplete)
	}
	for _, c := range result.Cases {
		if !c.AsExpected {
			t.Errorf("the interrupt made %s on %s fail", c.Scenario, c.Subject)
		}
	}
}

func TestNoLeaksAfterSIGKILL(t *testing.T) {
	command, tmp := startCore(t)
	var processes map[int32]string
	command.waitUntil("servers and a strategy ran", func() bool {
		processes = command.listProcessTree()
		delete(processes, int32(command.Process.Pid))
		return containsAll(slices.Collect(maps.Values(processes)), append(serverCommandPatterns, binary)...)
	})
	requireNoError(t, command.Process.Kill())
	command.requireExit(-1)
	requireNoLeaks(t, processes, tmp)
}

func TestServiceOnSeveralWorkersLeaksNothing(t *testing.T) {
	const workerCount = 4
	dir := buildOrders(t)
	for signal, status := range map[syscall.Signal]int{syscall.SIGINT: 3, syscall.SIGKILL: -1} {
		tmp := createSharedTempDir(t)
		cmd := exec.Command(binary, "explore", "--service", filepath.Join(dir, "baseline.yaml"), "--servers", "native", "--jobs", strconv.Itoa(workerCount))
		cmd.Env = append(os.Environ(), "TMPDIR="+tmp)
		command := startCommand(t, cmd)
		var processes map[int32]string
		command.waitUntil("every worker's copy of the service ran", func() bool {
			processes = command.listProcessTree()
			delete(processes, int32(command.Process.Pid))
			return len(slices.DeleteFunc(slices.Collect(maps.Values(processes)), func(line string) bool { return !strings.HasSuffix(line, "/orders") })) == workerCount
		})
		requireNoError(t, command.Process.Signal(signal))
		command.requireExit(status)
		requireNoLeaks(t, processes, tmp)
	}
}

func TestConcurrentLiveCommandsAreIsolated(t *testing.T) {
	// A record or a row that leaked from one to the other would be a phantom, or hide the expected loss.
	args := strings.Fields("run core/crash-after-commit --world live --servers native --strategy cdc,kafka-sync")
	for _, command := range []*backgroundCommand{startCommand(t, exec.Command(binary, args...)), startCommand(t, exec.Command(binary, args...))} {
		command.requireExit(0)
	}
}
