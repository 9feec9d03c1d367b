package yamlfile

import (
	"strings"
	"time"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
)

// A Validator records the first error, so that rules can be listed without error checks.
type Validator struct {
	Source Source
	Err    error
}

// Require records an error for path unless ok is true.
func (v *Validator) Require(ok bool, path, format string, args ...any) {
	if !ok && v.Err == nil {
		v.Err = v.Source.Errorf(path, format, args...)
	}
}

// AddError records err for path unless it is nil.
func (v *Validator) AddError(path string, err error) { v.Require(err == nil, path, "%w", err) }

// CheckRange requires low <= value <= high.
func (v *Validator) CheckRange(path, label string, value, low, high int) {
	v.Require(low <= value && value <= high, path, "%s must be from %d to %d, not %d", label, low, high, value)
}

// CheckNotZero rejects an explicit zero in the file, which would otherwise silently select the default.
func (v *Validator) CheckNotZero(path, key string, value int64) {
	path = KeyPath(path, key)
	v.Require(value != 0 || !v.Source.Has(path), path, "%s must be more than 0; omit it for the default", key)
}

// BeforeReadMessage is the error message for before: db.read.
const BeforeReadMessage = "db.read has no before: only the reply shows whether a read returned a row, which makes it a step; write after: db.read"

// CheckInstanceCount checks one process's instance count n, and the total of all processes so far.
func (v *Validator) CheckInstanceCount(path string, n, total int) {
	v.CheckRange(path, "instances", n, 1, limits.Instances)
	v.Require(total <= limits.Processes, path, "all processes together have more than the limit of %d instances", limits.Processes)
}

// CheckDuration checks the range of d, the value of key in the mapping at path.
func (v *Validator) CheckDuration(path, key string, d time.Duration) {
	v.Require(0 <= d && d <= limits.Duration, KeyPath(path, key), "%s must be from 0s to %s, not %s", key, FormatDuration(limits.Duration), FormatDuration(d))
}

// CheckForbidden rejects a kind that contract allows, since that kind could never fail a run.
func (v *Validator) CheckForbidden(path string, kind models.Kind, contract models.Contract) {
	setting := "delivery: exactly-once"
	if kind == models.Reordered {
		setting = "order: per-key"
	}
	v.Require(contract.Forbids().Has(kind), path, "the contract allows %s; remove it here, or write contract: {%s}", kind, setting)
}

// LowercaseKeys returns a copy of byName with lowercase keys, or nil if it is empty.
func LowercaseKeys[V any](byName map[string]V) map[string]V {
	if len(byName) == 0 {
		return nil
	}
	lower := make(map[string]V, len(byName))
	for name, value := range byName {
		lower[strings.ToLower(name)] = value
	}
	return lower
}

// CountTrue returns the number of true conditions.
func CountTrue(conditions ...bool) int {
	n := 0
	for _, c := range conditions {
		if c {
			n++
		}
	}
	return n
}

// FormatDuration formats d as 1m or 24h rather than 1m0s or 24h0m0s.
func FormatDuration(d time.Duration) string {
	text := d.String()
	if d >= time.Minute && d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d >= time.Hour && d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
