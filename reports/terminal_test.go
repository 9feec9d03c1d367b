package reports

import (
	"regexp"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

func TestTerminalDistinguishesEveryStatus(t *testing.T) {
	r := newResultWithEveryStatus(t)
	text := render(t, newTerminalWriter(Options{}), r)
	assertContains(t, text,
		"idle    ok      ·      ·\ncrash   MISSED! (lost) LOST!\nunused  ·       ·      ?\n",
		"FAIL  new (sim)  crash\n  Operation 2 was committed, but its message was never published. [lost]\n    1. ",
		"Witness (save as witness.yaml):\n    format: 1\n", "Replay: commitgap run witness.yaml\n",
		"Expected lost, which was not found.", "Run: 3 of 3 operations committed, 3 messages delivered", "never fired; the steps")
	if !strings.HasSuffix(text, "\nFAIL  5 cases: 1 failed, 1 missed an expected finding, 1 inconclusive, 1 broke the contract as expected, 1 passed\n") {
		t.Errorf("the verdict is not last:\n%s", text)
	}
	colored := render(t, newTerminalWriter(Options{Color: true}), r)
	if colored == text || regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(colored, "") != text {
		t.Errorf("color should add nothing but color:\n%s", colored)
	}
}

func TestLargeMatrixFitsTerminalWidth(t *testing.T) {
	known := newCase(t, newDualWriteHistory(3, 2))
	known.ApplyExpectations(models.KindsOf(models.Lost), 0)
	for _, columns := range []int{40, 80, 100, 160} {
		text := render(t, newTerminalWriter(Options{Width: columns}), newGridResult(known, 14, 40))
		matrix, _, _ := strings.Cut(text, "(kind)")
		for line := range strings.Lines(matrix) {
			if displayWidth(line) > columns {
				t.Errorf("wider than %d: %s", columns, line)
			}
		}
		if cells, examples := strings.Count(matrix, "(l"), strings.Count(text, "EXPECTED"); cells != 14*40 || examples != 1 {
			t.Errorf("%d cells and %d examples in %d columns", cells, examples, columns)
		}
	}
	if n := strings.Count(render(t, newTerminalWriter(Options{Verbose: true}), newGridResult(known, 2, 5)), "EXPECTED"); n != 10 {
		t.Errorf("verbose explains %d of 10", n)
	}
}

func TestPassingSearchShowsCoverage(t *testing.T) {
	r := newResult(models.Case{Subject: "outbox", World: models.Sim, Verdict: models.Pass, AsExpected: true})
	r.Command, r.Seed, r.Stats = "explore", 42, models.Stats{Runs: 1200, Steps: 9000, Seconds: 0.5}
	r.Searches = []models.Search{{
		Subject: "outbox", World: models.Sim, Workload: "4 operations", MaxFaults: 1, Runs: 1200, SitesKnown: 31, SitesTried: 31,
		Fired: map[faults.Kind]int{faults.Kill: 62, faults.Drop: 60, faults.Hold: 1},
	}}
	for _, text := range []string{render(t, newTerminalWriter(Options{Width: 120}), r), render(t, writeMarkdown, r), render(t, HTML, r)} {
		assertContains(t, text, "31 of 31 injection points, for this workload", "kill 62, drop 60, hold 1", "seed 42", "2,400 runs a second",
			"the faults pause, partition", "this was simulated")
	}
}

func TestMatrixAlignsWideCharacters(t *testing.T) {
	newPass := func(scenario string) models.Case {
		return models.Case{Scenario: scenario, Subject: "outbox", Verdict: models.Pass, AsExpected: true}
	}
	r := newResult(newPass("订单"), newPass("cafe\u0301"), newPass("plain"))
	assertContains(t, render(t, newTerminalWriter(Options{}), r), "订单   ok\ncafe\u0301   ok\nplain  ok\n")
}
