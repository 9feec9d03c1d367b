package reports_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/explain"
	"github.com/commitgap/commitgap/reports"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/sim"
	"github.com/commitgap/commitgap/strategies/catalog"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// Each golden file has the explanation, with the scenario as its witness, and then the diagram.
var goldenCases = []struct {
	name     string
	kind     models.Kind
	strategy string
	scenario string
}{
	{"lost-between-commits", models.Lost, "outbox/row-after-commit", "faults: [{do: kill, after: db.commit, operation: 2}]"},
	{"lost-behind-a-cursor", models.Lost, "outbox/id-cursor",
		"workload: {operations: 2, keys: 2}\nfaults: [{do: hold, before: db.commit, until: 2, for: 200ms}]"},
	{"lost-after-retries", models.Lost, "outbox/attempt-limit",
		"workload: {operations: 1}\nfaults: [{do: drop, process: relay, before: broker.send, for: 10s}]"},
	{"lost-in-a-partition", models.Lost, "kafka-sync",
		"workload: {operations: 1}\nfaults: [{do: partition, before: broker.commit, to: broker, for: 3s}]"},
	{"lost-and-parked", models.Lost, "half-message",
		"workload: {operations: 1}\nfaults: [{do: kill, after: db.commit, for: 20s}]"},
	{"torn", models.Torn, "cdc/mid-transaction",
		"workload: {operations: 1, messages: 2}\nfaults: [{do: kill, process: relay, before: broker.send, nth: 2, wait: 300ms}]"},
	{"stalled-until-probe", models.Stalled, "outbox/wake-only", "workload: {operations: 1}\nfaults: [{do: kill, after: db.commit}]"},
	{"stalled-until-restarted", models.Stalled, "outbox/resend-on-start", "workload: {operations: 1}\nfaults: [{do: drop, after: db.commit}]"},
	{"phantom", models.Phantom, "kafka-sync/kafka-first", "workload: {operations: 1}\nfaults: [{do: kill, before: db.commit}]"},
	{"phantom-of-a-rollback", models.Phantom, "outbox/fast-path", "workload: {operations: 2, rollback: [2]}"},
	{"early", models.Early, "half-message/commit-inside", "workload: {operations: 1}\nfaults: [{do: hold, before: db.commit, for: 500ms}]"},
	{"corrupt", models.Corrupt, "outbox", "workload: {operations: 1}"},
	{"false-ack", models.FalseAck, "outbox/unknown-means-failed", "workload: {operations: 1}\nfaults: [{do: drop, after: db.commit}]"},
	{"applied-twice", models.AppliedTwice, "outbox/retry-unknown", "workload: {operations: 1}\nfaults: [{do: drop, after: db.commit}]"},
	{"duplicate", models.Duplicate, "outbox",
		"workload: {operations: 1}\ncontract: {delivery: exactly-once}\nfaults: [{do: kill, process: relay, after: broker.send}]"},
	{"reordered", models.Reordered, "outbox/parallel-relays",
		"workload: {operations: 2}\ncontract: {order: per-key}\nfaults: [{do: hold, process: relay, before: broker.send, until: 2, for: 200ms}]"},
}

func runScenario(t *testing.T, strategy, text string) *models.History {
	t.Helper()
	s, err := catalog.Find(strategy)
	if err != nil {
		t.Fatal(err)
	}
	factory, err := sim.NewFactory(s)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := scenarios.Parse("golden.yaml", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	h, err := runner.RunOnce(t.Context(), factory, parsed[0])
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func TestGoldenExplanationsAndDiagrams(t *testing.T) {
	var covered models.Kinds
	for _, golden := range goldenCases {
		covered |= models.KindsOf(golden.kind)
		t.Run(golden.name, func(t *testing.T) {
			text := "format: 1\nname: " + golden.name + "\n" + golden.scenario + "\n"
			h := runScenario(t, golden.strategy, text)
			if golden.kind == models.Corrupt { // no variant produces it, so the test modifies a delivery event
				e := &h.Events[slices.IndexFunc(h.Events, func(e models.Event) bool { return e.Type == models.Delivered })]
				e.Type, e.Note = models.Corrupted, `id "op-1.1", key "key-1", body "event 1 of op-0"`
			}
			c, err := explain.NewCase(h)
			if err != nil || c.Broken() != models.KindsOf(golden.kind) || len(c.InconclusiveReasons) > 0 || !c.CrossChecked {
				t.Fatalf("found %q, with inconclusive reasons %q, cross-checked %v: %v", c.Broken(), c.InconclusiveReasons, c.CrossChecked, err)
			}
			c.WitnessText = text
			var actual, page strings.Builder
			if err := errors.Join(reports.Explain(&actual, c), reports.HTML(&page, &models.Result{Cases: []models.Case{c}})); err != nil {
				t.Fatal(err)
			}
			actual.WriteString("\n" + regexp.MustCompile(`(?s)<svg viewBox.*?</svg>`).FindString(page.String()) + "\n")

			path := filepath.Join("testdata", golden.name+".golden")
			if *update {
				if err := os.WriteFile(path, []byte(actual.String()), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			if expected, _ := os.ReadFile(path); strings.ReplaceAll(string(expected), "\r\n", "\n") != actual.String() {
				t.Errorf("differs from %s; if this is right, run go test ./reports -run Golden -update:\n%s", path, actual.String())
			}
		})
	}
	if covered != models.AllKinds {
		t.Errorf("no golden file for %s", models.AllKinds&^covered)
	}
}

func TestThousandFindingsAllHaveDiagrams(t *testing.T) {
	var samples []models.Case
	for _, golden := range goldenCases {
		c, err := explain.NewCase(runScenario(t, golden.strategy, "format: 1\nname: "+golden.name+"\n"+golden.scenario))
		if err != nil {
			t.Fatal(err)
		}
		if c.Verdict == models.Fail {
			samples = append(samples, c)
		}
	}
	r := &models.Result{Cases: slices.Repeat(samples, 1000)[:1000]}
	var page strings.Builder
	if err := reports.HTML(&page, r); err != nil {
		t.Fatal(err)
	}
	if drawn := strings.Count(page.String(), `class="row breaks"`); drawn < 1000 || page.Len() >= 5_000_000 {
		t.Errorf("%d violations drawn, in %d bytes", drawn, page.Len())
	}
}
