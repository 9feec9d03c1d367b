package checker_test

import (
	"testing"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/models/internal/historytest"
)

func BenchmarkChecker(b *testing.B) {
	historytest.BenchmarkSizes(b, []int{12, 10_000, 100_000}, func(b *testing.B, h *models.History) {
		var linear checker.Checker
		linear.Check(h)
		for b.Loop() {
			if linear.Check(h).Verdict() != models.Pass {
				b.Fatal("a valid history did not pass")
			}
		}
	})
}

// BenchmarkFreshChecker shows the memory that a history needs.
func BenchmarkFreshChecker(b *testing.B) {
	historytest.BenchmarkSizes(b, []int{10_000, 100_000}, func(b *testing.B, h *models.History) {
		for b.Loop() {
			new(checker.Checker).Check(h)
		}
	})
}
