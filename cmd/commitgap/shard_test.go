package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/commitgap/commitgap/models/files"
)

// readNormalizedResult returns a saved result as JSON, without its duration and its directory name.
func readNormalizedResult(t *testing.T, dir string) string {
	result := readResult(t, dir)
	result.Stats.Seconds = 0
	text, err := json.MarshalIndent(result, "", " ")
	requireNoError(t, err)
	return strings.ReplaceAll(string(text), dir+"/"+files.WitnessDir, files.WitnessDir)
}

func expectEqualResults(t *testing.T, a, b string) {
	t.Helper()
	if diff := cmp.Diff(readNormalizedResult(t, a), readNormalizedResult(t, b)); diff != "" {
		t.Errorf("%s and %s differ:\n%s", a, b, diff)
	}
}

func TestHistoriesDependOnTheSeedAndNotOnJobs(t *testing.T) {
	enterTempDir(t)
	histories := func(flags string) map[string]string {
		executeArgs(t, strings.Fields("run core outages --out out "+flags)...) // another schedule may miss an expectation
		return readTree(t, "out/histories")
	}
	one := histories("--seed 7 --jobs 1")
	if len(one) < 100 || !maps.Equal(one, histories("--seed 7 --jobs 5")) {
		t.Errorf("the %d histories depend on --jobs", len(one))
	}
	const sample = "outbox--concurrent--sim.json"
	_, events, _ := strings.Cut(one[sample], `"events"`)
	if strings.HasSuffix(histories("--seed 8")[sample], events) {
		t.Error("another seed gives the same events")
	}
}

func TestSearchesDoNotDependOnJobs(t *testing.T) {
	for _, commandLine := range []string{"fuzz --runs 600 --seed 5", "explore"} {
		enterTempDir(t)
		commandLine += " --strategy kafka-sync,outbox/id-cursor,cdc"
		requireExit(t, 1, commandLine+" --jobs 1 --out one")
		requireExit(t, 1, commandLine+" --jobs 2 --out two")
		expectEqualResults(t, "one", "two")
	}
}

// runShards writes the results of four shards to the directories 1 to 4.
func runShards(t *testing.T, line string) {
	for i := 1; i <= 4; i++ {
		if status, output := executeArgs(t, strings.Fields(fmt.Sprintf("%s --shard %d/4 --out %[2]d", line, i))...); status == exitInvalidInput {
			t.Fatal(output)
		}
	}
}

func TestMergedShardsEqualOneRun(t *testing.T) {
	for line, status := range map[string]int{
		"run":                              0,
		"run lossy.yaml core/no-fault":     1,
		"run core/no-fault --strategy cdc": 0, // three shards have nothing to do
		"explore --strategy kafka-sync,half-message,outbox/id-cursor":      1,
		"explore --strategy outbox,cdc":                                    0,
		"explore small.yaml --faults 2 --strategy kafka-sync,dual-write":   1,
		"explore small.yaml --faults 2 --strategy outbox --only kill,drop": 0,
		"fuzz --runs 500 --seed 2 --strategy kafka-sync,outbox/id-cursor":  1,
		"fuzz --runs 500 --seed 2 --strategy outbox,cdc":                   0,
		"fuzz --runs 2 --seed 2 --strategy outbox":                         0,
		"fuzz --runs 1 --seed 3 --strategy outbox":                         3, // no fault fires
	} {
		t.Run(line, func(t *testing.T) {
			enterTempDir(t)
			writeFile(t, "lossy.yaml", lossyScenario)
			writeFile(t, "small.yaml", "format: 1\nname: small\nworkload: {operations: 1}\n")
			requireExit(t, status, line+" --out whole")
			runShards(t, line)
			requireExit(t, status, "report 3 1 4 2 --out merged")
			expectEqualResults(t, "whole", "merged")
		})
	}
}

func TestInvalidShardSetDoesNotPass(t *testing.T) {
	const fuzz = "fuzz --strategy outbox --runs 100 --seed 1"
	for line, others := range map[string][]string{
		"run":                       {"--seed 2", "--order per-key", "--strategy outbox", "outages"},
		"explore --strategy outbox": {"--only kill", "--outage 1s", "--order per-key", "--strategy cdc"},
		fuzz:                        {"--seed 2", "--runs 99", "--faults 2", "--only kill"},
	} {
		t.Run(line, func(t *testing.T) {
			enterTempDir(t)
			runShards(t, line)
			requireExit(t, 0, "report 1 2 3 4")
			requireExit(t, 3, "report 1", "3 shards missing")
			requireExit(t, 3, "report 1 2 4", "missing", "3/4")
			requireExit(t, 3, "report 1 2 3 4 4", "more than once")
			requireExit(t, 3, "report 1 2 --out half")
			requireExit(t, 3, "report half")
			requireExit(t, 0, line+" --shard 4/5 --out fifth")
			requireExit(t, 3, "report 1 2 3 fifth", "different plans")
			for _, other := range others {
				executeArgs(t, strings.Fields(line+" "+other+" --shard 4/4 --out other")...)
				if status, output := executeArgs(t, "report", "1", "2", "3", "other"); status == 0 || !strings.Contains(output, "different") {
					t.Errorf("with a shard of %q: exit status %d\n%s", other, status, output)
				}
			}
		})
	}
}
