package historytest

import (
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/explain"
)

// Fataler is the part of testing.T and rapid.T that NewCheckedCase uses.
type Fataler interface{ Fatalf(string, ...any) }

// NewCheckedCase builds the case of h, and asserts the invariants of every case.
func NewCheckedCase(t Fataler, h *models.History) models.Case {
	c, err := explain.NewCase(h)
	if err != nil {
		t.Fatalf("NewCase: %v", err)
	}
	if len(c.Findings) != len(c.Counts) || c.Verdict == models.Inconclusive && len(c.InconclusiveReasons) == 0 {
		t.Fatalf("%s with findings for %d of %d kinds and reasons %q", c.Verdict, len(c.Findings), len(c.Counts), c.InconclusiveReasons)
	}
	for _, f := range c.Findings {
		if err := f.Validate(); err != nil || len(f.Steps) < 3 || len(f.Steps) > 6 || f.Sentence == "" || f.SuggestedFix == "" {
			t.Fatalf("incomplete finding (%v): %+v", err, f)
		}
	}
	return c
}
