package spec_test

import (
	"strings"
	"testing"
	"time"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/models/internal/historytest"
	"github.com/commitgap/commitgap/models/spec"
)

func TestCrossCheckDetectsIncorrectResult(t *testing.T) {
	lost := historytest.Parse("k2 p2", "i1 c1"+historytest.FirstWait+"i2 c2 d2 end")
	if _, err := spec.CrossCheck(lost, &models.CheckResult{}, time.Minute); err == nil || !strings.Contains(err.Error(), "rejects the history of key 2") {
		t.Errorf("a missed loss gave %v", err)
	}
	falsePositive := &models.CheckResult{Anomalies: []models.Anomaly{{Kind: models.Lost, Operation: 1, Breaks: true}}}
	if _, err := spec.CrossCheck(historytest.Parse("k1", "i1 c1 d1 end"), falsePositive, time.Minute); err == nil || !strings.Contains(err.Error(), "accepts") {
		t.Errorf("a false positive gave %v", err)
	}
}

func TestCrossCheckSkipsOnTimeoutOrLargeSubhistory(t *testing.T) {
	h := historytest.GenerateValid(12, 2)
	if checked, err := spec.CrossCheck(h, &new(checker.Checker).Check(h).CheckResult, 0); checked || err != nil {
		t.Errorf("with no time: %v, %v", checked, err)
	}
	h = historytest.GenerateValid(spec.MaxSubhistoryCalls, 1)
	if checked, err := spec.CrossCheck(h, &new(checker.Checker).Check(h).CheckResult, time.Minute); checked || err != nil {
		t.Errorf("with one huge key: %v, %v", checked, err)
	}
}

func BenchmarkPorcupine(b *testing.B) {
	historytest.BenchmarkSizes(b, []int{12, 100_000}, func(b *testing.B, h *models.History) {
		result := new(checker.Checker).Check(h)
		for b.Loop() {
			if checked, err := spec.CrossCheck(h, &result.CheckResult, time.Minute); !checked || err != nil {
				b.Fatal(checked, err)
			}
		}
	})
}
