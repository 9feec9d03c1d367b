package explain_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/internal/historytest"
)

func TestApplyExpectations(t *testing.T) {
	var (
		valid   = historytest.Parse("k1", "i1 c1 d1 d1 end")
		lost    = historytest.Parse("k1 p1", "i1 c1"+historytest.FirstWait+"i2 c2 d2 end")
		both    = historytest.Parse("k1 p1", "i1 c1"+historytest.FirstWait+"i2 d2 absent2 c2 end")
		unfired = historytest.Parse("k1 p1", "plan i1 c1"+historytest.FirstWait+"i2 c2 d2 end")
		invalid = historytest.Parse("k1 p1", "i1 c1 unsound"+historytest.FirstWait+"i2 c2 d2 end")
	)
	for name, test := range map[string]struct {
		h           *models.History
		expect, may models.Kinds
		status      int
	}{
		"a pass":                       {valid, 0, 0, 0},
		"a race that did not show":     {valid, 0, models.KindsOf(models.Early), 0},
		"a known loss that is gone":    {valid, models.KindsOf(models.Lost), 0, 1},
		"a new loss":                   {lost, 0, 0, 1},
		"a known loss":                 {lost, models.KindsOf(models.Lost), 0, 0},
		"one of two known kinds":       {lost, models.KindsOf(models.Lost, models.Early), 0, 1},
		"more than is known":           {both, models.KindsOf(models.Lost), 0, 1},
		"a known loss and a race":      {both, models.KindsOf(models.Lost), models.KindsOf(models.Early), 0},
		"known, with an unfired fault": {unfired, models.KindsOf(models.Lost), 0, 1},
		"known, but invalid":           {invalid, models.KindsOf(models.Lost), 0, 3},
	} {
		c := historytest.NewCheckedCase(t, test.h)
		c.ApplyExpectations(test.expect, test.may)
		if actual := (&models.Result{Cases: []models.Case{c}}).ExitStatus(); actual != test.status || c.AsExpected != (test.status == 0) {
			t.Errorf("%s: exit status %d, as expected %v; expected %d", name, actual, c.AsExpected, test.status)
		}
	}
}

func TestFinalize(t *testing.T) {
	pass, fail, inconclusive := models.Case{Verdict: models.Pass, AsExpected: true}, models.Case{Verdict: models.Fail}, models.Case{Verdict: models.Inconclusive}
	for name, test := range map[string]struct {
		r       models.Result
		verdict models.Verdict
		status  int
	}{
		"no cases":              {models.Result{}, models.Inconclusive, 3},
		"incomplete":            {models.Result{Cases: []models.Case{pass}, Incomplete: "interrupted"}, models.Inconclusive, 3},
		"incomplete, yet fails": {models.Result{Cases: []models.Case{inconclusive, fail}, Incomplete: "interrupted"}, models.Fail, 1},
		"an invalid reason":     {models.Result{Cases: []models.Case{inconclusive, pass}}, models.Inconclusive, 3},
		"a known finding":       {models.Result{Cases: []models.Case{pass, {Verdict: models.Fail, Known: true}}}, models.Pass, 0},
	} {
		test.r.Finalize()
		if test.r.Verdict != test.verdict || test.r.ExitStatus() != test.status {
			t.Errorf("%s: %s, exit status %d", name, test.r.Verdict, test.r.ExitStatus())
		}
	}
}

func TestUnfiredFaultListsInjectionPoints(t *testing.T) {
	h := historytest.GenerateValid(3, 1)
	h.Faults = []faults.Fault{faults.Spec{Do: faults.Kill, Before: faults.BrokerCommit, Operation: 2}.Fault()}
	c := historytest.NewCheckedCase(t, h)
	expected := "db.commit of app ×2, broker.send of app ×2, db.read of app ×2 (after only)"
	if c.Verdict != models.Inconclusive || c.Faults[0].Fired || !strings.HasSuffix(c.InconclusiveReasons[0], expected) {
		t.Errorf("%s, with %q", c.Verdict, c.InconclusiveReasons)
	}
}

func TestMetrics(t *testing.T) {
	c := historytest.NewCheckedCase(t, historytest.Parse("k1 k1.2 k1 k1 p1", "i1 c1 d1 i2 c2 d2 wait d2.1 i3 c3 i4 d1 parked4 d3 stage1 stage2 i5 c5 d5 end"))
	const millisecond = faults.Duration(time.Millisecond)
	expected := models.Metrics{
		Operations: 4, Committed: 3, Delivered: 4, MedianLag: 4 * millisecond, LongestLag: 1002 * millisecond,
		Parked: 1, ParkedAfter: 2 * millisecond,
	}
	if *c.Metrics != expected {
		t.Errorf("got %+v, expected %+v", *c.Metrics, expected)
	}
}

func TestCaseSizeIsBounded(t *testing.T) {
	h := historytest.GenerateValid(5_000, 50)
	for i := range h.Events {
		if e := &h.Events[i]; e.Type == models.Answered && e.Op > 4_000 {
			e.Outcome = models.Failed
		}
	}
	c := historytest.NewCheckedCase(t, h)
	data, _ := json.Marshal(c)
	if f := c.Findings[0]; c.Counts[models.FalseAck] != 1_000 || len(data) > 10_000 || f.Operation != 4_001 || f.Excerpt.Hidden < 30_000 || f.OmittedCount != 5_000-len(f.Operations) || len(f.Operations) != 12 {
		t.Errorf("%d bytes: %s", len(data), data)
	}
}

func TestExplanationIgnoresSubjectName(t *testing.T) {
	h := historytest.Parse("k1 p1", "plan i1 c1 fault0"+historytest.FirstWait+"i2 c2 d2 end")
	first := historytest.NewCheckedCase(t, h)
	h.Subject, h.Scenario = "outbox", "relay-crash"
	if renamed := historytest.NewCheckedCase(t, h); !reflect.DeepEqual(first.Findings, renamed.Findings) {
		t.Errorf("%+v\nbecame\n%+v", first.Findings, renamed.Findings)
	}
}

func TestLateObservedCommitIsListedBeforeKill(t *testing.T) {
	steps := historytest.NewCheckedCase(t, historytest.Parse("k1 p1", "plan i1 fault0 c1"+historytest.FirstWait+"i2 c2 d2 end")).Findings[0].Steps
	if !strings.HasPrefix(steps[0].Text, "Operation 1 (key 1) was committed;") || !strings.Contains(steps[1].Text, "killed") {
		t.Errorf("got %+v", steps)
	}
}
