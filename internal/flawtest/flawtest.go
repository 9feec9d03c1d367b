// Package flawtest lists the expected anomalies of the flawed variants. Only tests and benchmarks import it.
package flawtest

import (
	"strings"
	"time"

	"github.com/commitgap/commitgap/models"
)

// ExpectedAnomalies gives, for each variant, the kinds of anomaly of which a search must find at least one.
var ExpectedAnomalies = map[string]models.Kinds{
	"outbox/row-after-commit":            models.KindsOf(models.Lost),
	"outbox/fast-path":                   models.KindsOf(models.Phantom),
	"outbox/retry-unknown":               models.KindsOf(models.AppliedTwice),
	"outbox/unknown-means-failed":        models.KindsOf(models.FalseAck),
	"outbox/id-cursor":                   models.KindsOf(models.Lost),
	"outbox/gap-timeout":                 models.KindsOf(models.Lost),
	"outbox/row-before-lock":             models.KindsOf(models.Reordered),
	"outbox/delete-first":                models.KindsOf(models.Lost),
	"outbox/unawaited-send":              models.KindsOf(models.Lost),
	"outbox/parallel-relays":             models.KindsOf(models.Reordered),
	"outbox/skip-failed":                 models.KindsOf(models.Reordered),
	"outbox/attempt-limit":               models.KindsOf(models.Lost),
	"outbox/orphaned-claim":              models.KindsOf(models.Lost),
	"outbox/wake-only":                   models.KindsOf(models.Stalled),
	"outbox/resend-on-start":             models.KindsOf(models.Stalled),
	"cdc/confirm-on-receive":             models.KindsOf(models.Lost),
	"cdc/latest-ack":                     models.KindsOf(models.Lost),
	"cdc/mid-transaction":                models.KindsOf(models.Torn),
	"cdc/start-from-now":                 models.KindsOf(models.Lost),
	"half-message/absent-means-rollback": models.KindsOf(models.Lost),
	"half-message/commit-inside":         models.KindsOf(models.Early),
	"half-message/marker-apart":          models.KindsOf(models.Phantom),
	"half-message/check-always-commits":  models.KindsOf(models.Phantom),
	"half-message/idle-after-restart":    models.KindsOf(models.Lost, models.Stalled),
	"kafka-sync/kafka-first":             models.KindsOf(models.Phantom),
	"kafka-sync/shared-id":               models.KindsOf(models.Lost),
	"kafka-sync/consume-skip":            models.KindsOf(models.Lost),
}

// Outage is the outage limit for a strategy's search, or zero. A long enough outage loses any half message, which would
// be no evidence of a variant's own bug.
func Outage(name string) time.Duration {
	if strings.HasPrefix(name, "half-message") {
		return time.Second
	}
	return 0
}

// Shown returns the cases of a search that have one of the variant's ExpectedAnomalies, in result order.
func Shown(result *models.Result, variant string) (cases []models.Case) {
	for _, c := range result.Cases {
		if c.Group != nil && ExpectedAnomalies[variant].Has(c.Group.Kind) {
			cases = append(cases, c)
		}
	}
	return cases
}

// SearchUntilFound calls search with each budget until it finds an expected anomaly, and returns the last result.
func SearchUntilFound(variant string, search func(budget int) *models.Result, budgets ...int) (result *models.Result) {
	for _, budget := range budgets {
		if result = search(budget); Shown(result, variant) != nil {
			break
		}
	}
	return result
}
