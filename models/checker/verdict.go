package checker

import (
	"github.com/commitgap/commitgap/models"
)

// A Result is the checker's output for one history. Its methods are the only implementation of the verdict rule.
type Result struct {
	models.CheckResult
	OnlyProbesCommitted bool   // no fault was planned, and no workload operation that was expected to commit did so
	UnrecoveredProcess  string // a process that committed no probe before its restart, or ""
}

// Verdict is VerdictIgnoringUnfired, except that a run with an unfired fault cannot pass.
func (result *Result) Verdict() models.Verdict {
	verdict := result.VerdictIgnoringUnfired()
	if verdict == models.Pass && len(result.Unfired) > 0 {
		return models.Inconclusive
	}
	return verdict
}

// VerdictIgnoringUnfired is the verdict for a search, which counts unfired faults separately. An invalid history is
// inconclusive even if it has violations.
func (result *Result) VerdictIgnoringUnfired() models.Verdict {
	switch {
	case len(result.InvalidReasons) > 0:
		return models.Inconclusive
	case result.Violations != 0:
		return models.Fail
	case result.NothingCommitted || result.OnlyProbesCommitted || result.UnrecoveredProcess != "":
		return models.Inconclusive
	}
	return models.Pass
}
