package main

import (
	"bytes"
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/models"
)

func TestExitStatusAndVerdictAgree(t *testing.T) {
	enterTempDir(t)
	writeFile(t, "lossy.yaml", lossyScenario)
	writeFile(t, "known.yaml", lossyScenario+"expect: {kafka-sync: [lost]}\n")
	writeFile(t, "fixed.yaml", strings.Replace(lossyScenario, "kafka-sync", "outbox", 1)+"expect: {outbox: [lost]}\n")
	writeFile(t, "unfired.yaml", strings.Replace(lossyScenario, "operation: 2", "operation: 2, nth: 9", 1))
	verdicts := map[int]models.Verdict{0: models.Pass, 1: models.Fail, 3: models.Inconclusive}
	for line, status := range map[string]int{
		"run":                              0,
		"run outages stock":                0,
		"run known.yaml":                   0,
		"run lossy.yaml --strategy outbox": 0,
		"run lossy.yaml":                   1,
		"run fixed.yaml":                   1,
		"run unfired.yaml":                 3,
		"run unfired.yaml lossy.yaml":      1,
		"run core/relay-crash-after-send --strategy outbox":                         0,
		"run core/relay-crash-after-send --strategy outbox --delivery exactly-once": 1,
		"explore --strategy outbox":                                                 0,
		"explore --strategy kafka-sync":                                             1,
		"fuzz --strategy outbox --runs 200 --seed 1":                                0,
		"fuzz --strategy dual-write --runs 200 --seed 1":                            1,
	} {
		t.Run(line, func(t *testing.T) {
			requireExit(t, status, line+" --out out", strings.ToUpper(string(verdicts[status])))
			if verdict := readResult(t, "out").Verdict; verdict != verdicts[status] {
				t.Errorf("result.json says %s", verdict)
			}
		})
	}
}

func TestAFaultThatNeverFiresListsTheStepsThatOccurred(t *testing.T) {
	enterTempDir(t)
	writeFile(t, "s.yaml", strings.Replace(lossyScenario, "db.commit", "cdc.confirm", 1))
	requireExit(t, 3, "run s.yaml", "never fired", "db.write of app", "db.commit of app", "broker.send of app", "broker.commit of app")
}

func TestInterruptedRunIsInconclusive(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	for _, line := range []string{"run", "explore --strategy outbox", "fuzz --strategy outbox", "fuzz --strategy outbox --runs 9"} {
		var output bytes.Buffer
		if status := execute(ctx, strings.Fields(line), &output, &output); status != 3 || !strings.Contains(output.String(), "interrupted") {
			t.Errorf("%s, interrupted: exit status %d\n%s", line, status, &output)
		}
	}
	requireExit(t, 3, "explore --strategy outbox --faults 2 --time 1ms", "out of time")
	requireExit(t, 3, "fuzz --strategy outbox --runs 100000000 --time 20ms", "out of time")
	requireExit(t, 3, "fuzz --strategy outbox --time 1ns")
}

// disableServers makes any attempt to start a server end with exit status 3.
func disableServers(t *testing.T) {
	absent := filepath.Join(t.TempDir(), "absent")
	t.Setenv("TMPDIR", absent)
	t.Setenv("DOCKER_HOST", "unix://"+absent)
}

func TestFileErrorsHaveLineAndClosestName(t *testing.T) {
	enterTempDir(t)
	disableServers(t)
	for _, c := range []struct{ valid, invalid, location, hint string }{
		{"workload", "worklaod", "s.yaml:4", `"workload"`},
		{"db.commit", "db.comit", "s.yaml:6", `"db.commit"`},
		{"kafka-sync", "kafka-synch", "s.yaml:3", `"kafka-sync"`},
		{"do: kill", "do: kil", "s.yaml:6", `"kill"`},
		{"do: kill", "do: kill, process: ap", "s.yaml:6", `"app"`},
		{"do: kill", "do: kill, for: 5", "s.yaml:6", "a number and a unit"},
		{"do: kill", "do: kill, for: 5sec", "s.yaml:6", "a number and a unit"},
		{"format: 1", "format: 2", "s.yaml:1", "newer"},
		{"name: crash", "database: mysq", "s.yaml:2", `database: unknown database "mysq"; did you mean "mysql"?`},
		{"name: crash", "name: crash\nname: again", "s.yaml:3", "name"},
		{"  - {do", "\t- {do", "s.yaml:6", "tab"},
	} {
		t.Run(c.invalid, func(t *testing.T) {
			writeFile(t, "s.yaml", strings.Replace(lossyScenario, c.valid, c.invalid, 1))
			for _, world := range []string{"sim", "live"} {
				requireExit(t, 2, "run s.yaml --servers native --world "+world, c.location, c.hint)
			}
		})
	}
}

func TestInvalidUsage(t *testing.T) {
	enterTempDir(t)
	disableServers(t)
	for line, phrase := range map[string]string{
		"exlpore":                           "explore",
		"run --stratgy outbox":              "--help",
		"run --strategy outbx":              `"outbox"`,
		"run --world liev":                  `"live"`,
		"run --world live --servers dokr":   `"docker"`,
		"run --db mysq":                     `unknown database "mysq"; did you mean "mysql"?`,
		"run --world live --server kafak=1": `"kafka"`,
		"run cor":                           `"core"`,
		"run core/no-falt":                  `"no-fault"`,
		"run absent.yaml":                   "absent.yaml",
		"run --time 5":                      "a number and a unit",
		"run --jobs -1":                     "--jobs",
		"run --shard 5/4":                   "I/N",
		"run --shard 1/10001":               "10000",
		"run --db mysql":                    "PostgreSQL only",
		"explore":                           "--strategy",
		"explore core --strategy outbox":    "starts from one",
		"check":                             "--help",
		"report absent":                     "absent",

		"explore --strategy outbox --db mysql":                         "PostgreSQL only",
		"explore --strategy outbox/xid-cursor --db mysql --world live": "only PostgreSQL",
		"run --strategy outbox/xid-cursor --db mysql --world live":     "only PostgreSQL",
		"explore --strategy outbox --faults 3":                         "--faults",
		"explore --strategy outbox --only kil":                         `"kill"`,
		"fuzz --strategy outbox --runs 0":                              "--runs",
		"fuzz --strategy outbox --runs 9 --shard 1/2":                  "--seed",
		"run --strategy outbox --service s.yaml":                       "not both",
	} {
		t.Run(line, func(t *testing.T) { requireExit(t, 2, line, phrase) })
	}
}
