package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

func TestServiceRunsOnSeveralWorkersUnlessItsCopiesCollide(t *testing.T) {
	const jobCount = 3
	for mode, c := range map[string]struct {
		jobs           int
		expectedReason string // of the fallback to one worker, if any
	}{
		"commit-only":           {jobs: jobCount},
		"commit-only-with-log":  {},
		"commit-only-with-port": {jobs: jobCount, expectedReason: "beside another copy"},
		"commit-only-with-file": {expectedReason: "offsets.db"},
	} {
		t.Run(mode, func(t *testing.T) {
			var mu sync.Mutex
			var reports []string
			config := loadFakeService(t, mode).Config
			config.Jobs = c.jobs
			config.Prestarts = true
			config.Progress = func(line string) {
				mu.Lock()
				defer mu.Unlock()
				reports = append(reports, line)
			}
			factory := NewFactory(config)
			defer factory.Stop(context.Background())
			list, err := scenarios.Parse("scenario.yaml", []byte(killAfterCommit))
			requireNoError(t, err)
			list[0].Timers.Deadline = config.File.Deadline
			result, err := runner.Run(t.Context(), slices.Repeat([]runner.Job{{Factory: factory, Scenario: list[0]}}, 2*jobCount), runner.Options{Jobs: jobCount})
			requireNoError(t, err)
			if result.Verdict != models.Pass || len(result.Cases) != 2*jobCount {
				t.Fatalf("%s with %d cases: %s", result.Verdict, len(result.Cases), result.Incomplete)
			}
			report, workerCount := strings.Join(reports, "\n"), len(factory.workers.idle)
			if (workerCount == 1) != (c.expectedReason != "") || !strings.Contains(report, c.expectedReason) {
				t.Errorf("%d workers, expected the reason %q in:\n%s", workerCount, c.expectedReason, report)
			}
		})
	}
}

func TestPrestartsEndWhenTheFirstStartIsCanceled(t *testing.T) {
	config := loadFakeService(t, "commit-only").Config
	config.Jobs = 2
	config.Prestarts = true
	factory := NewFactory(config)
	defer factory.Stop(context.Background())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	factory.workers.shared.onFirstStart = func(first *serviceDeployment, cost startCost) {
		factory.workers.update(factory.workers.cancelStarts)
		factory.chooseWorkerCount(first, cost)
		cancel()
	}
	if _, err := factory.CheckService(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, expected a cancellation", err)
	}
	factory.workers.tasks.Wait() // as drain does after cancelStarts
}

func TestFixedPortAllowsOneWorker(t *testing.T) {
	config := loadFakeService(t, "commit-only").Config
	config.Jobs, config.File.Processes[0].Port = 4, 8080
	if limit, reason := computeInitialLimit(&config); limit != 1 || !strings.Contains(reason, "8080") {
		t.Errorf("limit %d, reason %q", limit, reason)
	}
}

func TestWorkerCountFollowsStartCostAndMemory(t *testing.T) {
	const recoveryTimeout, memory = 5 * time.Second, 16 << 30
	cheap, costly := startCost{50 * time.Millisecond, 20 << 20}, startCost{4 * time.Second, 400 << 20}
	counts := []int{
		computeWorkerCount(cheap, recoveryTimeout, 2, 100<<20), computeWorkerCount(costly, recoveryTimeout, 2, memory),
		computeWorkerCount(costly, recoveryTimeout, 8, memory), computeWorkerCount(cheap, recoveryTimeout, 8, memory),
	}
	if counts[0] != 1 || !slices.IsSorted(counts) || len(slices.Compact(slices.Clone(counts))) != len(counts) {
		t.Errorf("worker counts %v, expected 1 and then rising", counts)
	}
}
