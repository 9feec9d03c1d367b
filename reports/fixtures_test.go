package reports

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/explain"
)

// newDualWriteHistory returns the history of a subject that commits and then sends. It is killed between the two in
// killedOperation, unless that is 0.
func newDualWriteHistory(operations, killedOperation int) *models.History {
	h := &models.History{Scenario: "crash", Subject: "dual-write", World: models.Sim, Processes: []faults.Process{{Name: "app", Role: "app"}}}
	var now time.Duration
	add := func(events ...models.Event) {
		for _, e := range events {
			now += 250 * time.Microsecond
			e.At = now
			h.Events = append(h.Events, e)
		}
	}
	keys := max(operations/50, 1)
	for i := range operations + 1 {
		op, probe, key := int32(i+1), i == operations, i%keys+1
		if probe {
			key = max(killedOperation-1, 0)%keys + 1
			add(models.Event{Type: models.StageBegan, N: 1})
			if killedOperation != 0 {
				now += 2 * time.Second
				add(models.Event{Type: models.TimedOut, N: 1})
			}
			add(models.Event{Type: models.StageBegan, N: 2})
		}
		h.Operations = append(h.Operations, models.Operation{Key: key, Messages: 1, Probe: probe})
		add(models.Event{Type: models.Invoked, Op: op},
			models.Event{Type: models.StepAfter, Step: faults.DBWrite, Note: "INSERT ledger"},
			models.Event{Type: models.StepBefore, Step: faults.DBCommit, Note: "COMMIT"},
			models.Event{Type: models.Committed, Op: op, N: int64(op)},
			models.Event{Type: models.StepAfter, Step: faults.DBCommit, Note: "COMMIT"})
		if int(op) == killedOperation {
			h.Faults = append(h.Faults, faults.Spec{Do: faults.Kill, After: faults.DBCommit, Operation: killedOperation}.Fault())
			add(models.Event{Type: models.FaultFired}, models.Event{Type: models.Killed}, models.Event{Type: models.Answered, Op: op},
				models.Event{Type: models.FaultEnded}, models.Event{Type: models.Ready})
			continue
		}
		add(models.Event{Type: models.StepBefore, Step: faults.BrokerSend, Note: "Produce"},
			models.Event{Type: models.StepAfter, Step: faults.BrokerSend, Note: "Produce"},
			models.Event{Type: models.Delivered, Op: op},
			models.Event{Type: models.Answered, Op: op, Outcome: models.Succeeded})
	}
	add(models.Event{Type: models.StageBegan, N: 4})
	for _, read := range []models.EventType{models.FirstRead, models.SecondRead} {
		for op := range int32(operations + 1) {
			add(models.Event{Type: read, Op: op + 1, N: int64(op + 1)})
		}
	}
	return h
}

func newCase(t testing.TB, h *models.History) models.Case {
	t.Helper()
	c, err := explain.NewCase(h)
	if err != nil {
		t.Fatal(err)
	}
	if c.Verdict != models.Pass {
		c.WitnessText, c.Replay = "format: 1\nname: crash\n", "commitgap run "+WitnessPath
	}
	return c
}

func newResult(cases ...models.Case) *models.Result {
	r := &models.Result{Command: "run", Version: "test", Cases: cases, Stats: models.Stats{Runs: len(cases)}}
	r.Finalize()
	return r
}

func renameCase(c models.Case, subject, scenario string) models.Case {
	c.Subject, c.Scenario = subject, scenario
	return c
}

// newResultWithEveryStatus has a passed, an expected, a failed, a missed and an inconclusive case, in that order.
func newResultWithEveryStatus(t testing.TB) *models.Result {
	pass, lost := newCase(t, newDualWriteHistory(3, 0)), newCase(t, newDualWriteHistory(3, 2))
	known, missed := lost, pass
	known.ApplyExpectations(models.KindsOf(models.Lost), 0)
	missed.ApplyExpectations(models.KindsOf(models.Lost), 0)
	unfired := newDualWriteHistory(3, 0)
	unfired.Faults = []faults.Fault{faults.Spec{Do: faults.Drop, Before: faults.BrokerCommit}.Fault()}
	return newResult(renameCase(pass, "valid", "idle"), renameCase(known, "known", "crash"), renameCase(lost, "new", "crash"),
		renameCase(missed, "valid", "crash"), renameCase(newCase(t, unfired), "new", "unused"))
}

// newGridResult repeats a case over subjects and scenarios.
func newGridResult(c models.Case, subjects, scenarios int) *models.Result {
	var cases []models.Case
	for i := range subjects * scenarios {
		cases = append(cases, renameCase(c, fmt.Sprintf("strategy/with-a-long-name-%d", i%subjects), fmt.Sprintf("crash-after-the-commit-%d", i/subjects)))
	}
	return newResult(cases...)
}

const unsafeText = "<script>alert('x')</script>\"'|]]>\x1b[2J\x00\u202e`*[a](b)\n# title\xff"

// newUnsafeTextResult has unsafeText in every field that a user or a subject controls.
func newUnsafeTextResult(t testing.TB) *models.Result {
	h := newDualWriteHistory(3, 2)
	h.Scenario, h.Subject, h.Processes[0].Name, h.Operations[1].Name = unsafeText, unsafeText, unsafeText, unsafeText
	h.Faults[0].Process = unsafeText
	for i := range h.Events {
		h.Events[i].Note = unsafeText
	}
	c := newCase(t, h)
	c.Description, c.Notes, c.InconclusiveReasons, c.Logs = unsafeText, []string{unsafeText}, []string{unsafeText}, map[string]string{unsafeText: unsafeText}
	c.WitnessText = "```\n" + unsafeText
	c.Replay += unsafeText
	found := c
	found.Group, found.World = &models.Group{Cause: unsafeText, Runs: 2}, models.Live
	r := newResult(c, renameCase(c, "plain", unsafeText), found)
	r.Version, r.Incomplete, r.Servers = unsafeText, unsafeText, map[string]string{unsafeText: unsafeText}
	r.Searches = []models.Search{{Subject: unsafeText, World: models.Live, Workload: unsafeText, Untried: []string{unsafeText}}}
	r.Comparison = newComparisonResult(t, unsafeText+"!").Comparison
	return r
}

func render(t testing.TB, write func(io.Writer, *models.Result) error, r *models.Result) string {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out, r); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func newTerminalWriter(o Options) func(io.Writer, *models.Result) error {
	return func(w io.Writer, r *models.Result) error { return Terminal(w, r, o) }
}

func assertContains(t *testing.T, text string, expectedTexts ...string) {
	t.Helper()
	for _, expected := range expectedTexts {
		if !strings.Contains(text, expected) {
			t.Errorf("no %q in:\n%s", expected, truncate(text, 6000))
		}
	}
}
