package models

import (
	"cmp"
	"math"
	"slices"
)

// Found returns the kinds of anomaly in the case, including allowed kinds.
func (c *Case) Found() (found Kinds) {
	for _, a := range c.Anomalies {
		found |= KindsOf(a.Kind)
	}
	return found
}

// Broken returns the kinds that violate the case's contract.
func (c *Case) Broken() (violations Kinds) {
	for _, a := range c.Anomalies {
		if a.Breaks {
			violations |= KindsOf(a.Kind)
		}
	}
	return violations
}

// ApplyExpectations sets Expect, May and AsExpected. The case is as expected if it is conclusive, every fault fired,
// every kind in expect was found, and every violation is in expect or may.
func (c *Case) ApplyExpectations(expect, may Kinds) {
	c.Expect, c.May = expect, may
	unfired := slices.ContainsFunc(c.Faults, func(f PlannedFault) bool { return !f.Fired })
	c.AsExpected = c.Verdict != Inconclusive && !unfired && expect&^c.Found() == 0 && c.Broken()&^(expect|may) == 0
}

// EffectiveVerdict is the verdict after expectations: an expected violation passes, and a missing one fails.
func (c *Case) EffectiveVerdict() Verdict {
	switch {
	case c.Verdict == Inconclusive:
		return Inconclusive
	case c.AsExpected || c.Known:
		return Pass
	}
	return Fail
}

// Finalize sets the result's verdict, once its cases are complete.
func (r *Result) Finalize() {
	r.Format, r.Verdict = Format, r.EffectiveVerdict()
	if r.Cases == nil {
		r.Cases = []Case{}
	}
}

// EffectiveVerdict combines the effective verdicts of the cases. Fail takes precedence over Inconclusive.
func (r *Result) EffectiveVerdict() Verdict {
	verdict := Pass
	if r.Incomplete != "" || len(r.Cases) == 0 {
		verdict = Inconclusive
	}
	for i := range r.Cases {
		switch r.Cases[i].EffectiveVerdict() {
		case Fail:
			return Fail
		case Inconclusive:
			verdict = Inconclusive
		}
	}
	return verdict
}

// ExitStatus is 0 for an effective verdict of Pass, 1 for Fail and 3 for Inconclusive.
func (r *Result) ExitStatus() int {
	switch r.EffectiveVerdict() {
	case Pass:
		return 0
	case Fail:
		return 1
	}
	return 3
}

// SortCases sorts cases by Order. A subject's findings with a deterministic witness come first, and then those with the
// lowest run index.
func SortCases(cases []Case) {
	slices.SortStableFunc(cases, func(a, b Case) int {
		last := &Group{First: math.MaxInt, Racy: true}
		x, y := cmp.Or(a.Group, last), cmp.Or(b.Group, last)
		if a.Order != b.Order || x.Racy == y.Racy {
			return cmp.Or(cmp.Compare(a.Order, b.Order), cmp.Compare(x.First, y.First), cmp.Compare(x.Kind, y.Kind))
		}
		if x.Racy {
			return 1
		}
		return -1
	})
}
