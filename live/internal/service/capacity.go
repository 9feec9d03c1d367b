package service

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/mem"
	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/commitgap/commitgap/internal/base/format"
)

const (
	maxWorkersPerCore, maxDefaultWorkers = 6, 24
	// serverMemory is about what one more database and broker take.
	serverMemory = 300 << 20
	// baseRunCPUTime is about what a run costs in the servers, the proxies and the observer.
	baseRunCPUTime = 250 * time.Millisecond
)

// A startCost is what the processes of the first deployment took to become ready.
type startCost struct {
	duration time.Duration
	memory   uint64 // resident bytes
}

// computeInitialLimit returns the most workers that a service may get before its start cost is known, and the reason
// if its file allows only one.
func computeInitialLimit(config *Config) (limit int, reason string) {
	for _, p := range config.File.Processes {
		if p.Port != 0 {
			return 1, fmt.Sprintf("%s has the fixed port %d", p.Name, p.Port)
		}
	}
	return cmp.Or(config.Jobs, min(maxWorkersPerCore*runtime.GOMAXPROCS(0), maxDefaultWorkers)), ""
}

// computeWorkerCount returns how many workers keep the cores busy without starving a start, in half of the available
// memory. About half of a search's runs restart the service, and its faults last 0.4 recovery timeouts on average.
func computeWorkerCount(cost startCost, recoveryTimeout time.Duration, coreCount int, availableMemory uint64) int {
	runDuration := time.Second + recoveryTimeout*2/5 + cost.duration/2
	runCPUTime := baseRunCPUTime + cost.duration*2/3
	byCPU := int(time.Duration(coreCount) * runDuration / runCPUTime)
	byMemory := int(availableMemory / 2 / (cost.memory + serverMemory))
	return max(min(byCPU, byMemory), 1)
}

// readAvailableMemory returns the memory that new processes can take, within the limit of commitgap's container.
func readAvailableMemory() uint64 {
	available := uint64(math.MaxUint64)
	if memory, err := mem.VirtualMemory(); err == nil {
		available = memory.Available
	}
	text, _ := os.ReadFile("/sys/fs/cgroup/memory.max") // it is absent, or "max", where there is no limit
	if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
		available = min(available, limit)
	}
	return available
}

// measureMemory returns the resident memory of a process and its descendants, as far as they still exist.
func measureMemory(p *ps.Process) (total uint64) {
	if memory, err := p.MemoryInfo(); err == nil {
		total = memory.RSS
	}
	children, _ := p.Children()
	for _, child := range children {
		total += measureMemory(child)
	}
	return total
}

func (s *sharedState) reportWorkerCount(count int, reason string) {
	if s.Progress != nil {
		s.Progress(s.secrets.redact(fmt.Sprintf("Running %s on %s: %s.", s.File.Name, format.Count(count, "worker"), reason)))
	}
}
