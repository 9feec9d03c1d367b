package checker_test

import (
	"testing"
	"time"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/models/internal/historytest"
	"github.com/commitgap/commitgap/models/spec"
)

func TestSmallHistories(t *testing.T) {
	var linear checker.Checker // shared, to detect state that leaks between histories
	for _, test := range historytest.Examples {
		t.Run(test.Name, func(t *testing.T) {
			h := historytest.Parse(test.Operations, test.Events)
			for _, h.Contract = range []models.Contract{{}, historytest.StrictContract} {
				result := linear.Check(h)
				if actual := historytest.FormatAnomalies(result.Anomalies); actual != test.Anomalies {
					t.Errorf("found %q, expected %q", actual, test.Anomalies)
				}
				if checked, err := spec.CrossCheck(h, &result.CheckResult, time.Minute); err != nil || checked != (len(result.InvalidReasons) == 0) {
					t.Errorf("cross-checked: %v, %v", checked, err)
				}
				historytest.NewCheckedCase(t, h)
			}
			if result := linear.Check(h); result.Verdict() != test.Verdict {
				t.Errorf("verdict %s (%q), expected %s", result.Verdict(), result.InvalidReasons, test.Verdict)
			}
		})
	}
}

func TestContractAffectsOnlyVerdict(t *testing.T) {
	h := historytest.Parse("k1 k1", "i1 i2 c1v1 c2v2 d2 d1 d1 end")
	for contract, violations := range map[models.Contract]models.Kinds{
		{}: 0, {Order: models.PerKey}: models.KindsOf(models.Reordered), {Delivery: models.ExactlyOnce}: models.KindsOf(models.Duplicate),
	} {
		h.Contract = contract
		result := new(checker.Checker).Check(h)
		if result.Found != models.KindsOf(models.Duplicate, models.Reordered) || result.Violations != violations || (result.Verdict() == models.Pass) != (violations == 0) {
			t.Errorf("under %+v: found %s, violations %s, %s", contract, result.Found, result.Violations, result.Verdict())
		}
	}
}

func TestCheckDoesNotAllocate(t *testing.T) {
	var linear checker.Checker
	histories := []*models.History{historytest.GenerateValid(12, 2), historytest.Parse("t1.2 k2 p1", "plan i1 c1 d1 i2 d2"+historytest.FirstWait+"i3 c3 d3 d3 end")}
	if n := testing.AllocsPerRun(20, func() {
		for _, h := range histories {
			linear.Check(h)
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
