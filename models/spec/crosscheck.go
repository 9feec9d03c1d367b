package spec

import (
	"fmt"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/commitgap/commitgap/models"
)

// MaxSubhistoryCalls bounds the calls that porcupine is given at once, since its memory grows with their square.
const MaxSubhistoryCalls = 10_000

// CrossCheck checks h against the model with porcupine, and compares the outcome with result for each key. An error
// means that they disagree, which is a bug in commitgap. checked is false if h is invalid, or if a key exceeded timeout
// or MaxSubhistoryCalls.
func CrossCheck(h *models.History, result *models.CheckResult, timeout time.Duration) (checked bool, err error) {
	if len(result.InvalidReasons) > 0 {
		return false, nil
	}
	deadline := time.Now().Add(timeout)
	violating, unclassified := findViolatingKeys(h, result)
	model := newModel(h.Contract.Order)
	subhistories := buildSubhistories(h)
	checked = true
	for len(subhistories) > 0 {
		key, illegal, unknown := subhistories[0].key, false, false
		for ; len(subhistories) > 0 && subhistories[0].key == key; subhistories = subhistories[1:] {
			remaining := time.Until(deadline)
			if remaining <= 0 {
				return false, nil
			}
			outcome := porcupine.Unknown
			if calls := subhistories[0].buildCalls(h); len(calls) <= MaxSubhistoryCalls {
				outcome = porcupine.CheckOperationsTimeout(model, calls, remaining)
			}
			illegal = illegal || outcome == porcupine.Illegal
			unknown = unknown || outcome == porcupine.Unknown
		}
		a, hasViolation := violating[key]
		switch {
		case illegal && !hasViolation && !unclassified[key]:
			return true, fmt.Errorf("a bug in commitgap: porcupine rejects the history of key %d, in which the checker found nothing", key)
		case unknown && !illegal:
			checked = false
		case hasViolation && !illegal:
			return true, fmt.Errorf("a bug in commitgap: porcupine accepts the history of key %d, in which the checker found operation %d %s",
				key, a.Operation, a.Kind)
		}
	}
	return checked, nil
}

// findViolatingKeys returns an anomaly for each key that the model must reject, and the keys that it may reject because
// they have an unclassified operation.
func findViolatingKeys(h *models.History, result *models.CheckResult) (violating map[int]models.Anomaly, unclassified map[int]bool) {
	modelled := models.KindsOf(models.Lost, models.Torn, models.Phantom, models.Early, models.FalseAck, models.Reordered)
	violating, unclassified = map[int]models.Anomaly{}, map[int]bool{}
	for _, a := range result.Anomalies {
		if a.Operation != 0 && a.Breaks && (modelled.Has(a.Kind) || a.Kind == models.Stalled && a.Stage == 0) {
			violating[h.Operations[a.Operation-1].Key] = a
		}
	}
	for _, op := range result.UnclassifiedOps {
		unclassified[h.Operations[op-1].Key] = true
	}
	return violating, unclassified
}
