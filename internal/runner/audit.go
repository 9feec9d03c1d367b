package runner

import (
	"context"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/explain"
)

// RunAudit returns the audit of a factory, which is empty unless that is a [driver.Auditor].
func RunAudit(ctx context.Context, factory driver.EnvironmentFactory) (driver.Audit, error) {
	if auditor, ok := factory.(driver.Auditor); ok {
		audit, err := auditor.Audit(ctx)
		return audit, IgnoreContextError(ctx, err)
	}
	return driver.Audit{}, nil
}

// ApplyAudit adds the gaps of an audit, and what it lists as unchecked, to a result.
func ApplyAudit(a *driver.Audit, result *models.Result) {
	result.Unchecked = append(result.Unchecked, a.Unchecked...)
	AddIncompleteReasons(result, a.Gaps...)
}

// AddIncompleteReasons adds reasons why a result cannot pass.
func AddIncompleteReasons(result *models.Result, reasons ...string) {
	all := append([]string{result.Incomplete}, reasons...)
	result.Incomplete = strings.Join(slices.DeleteFunc(all, func(reason string) bool { return reason == "" }), "; ")
}

// NewLateCase explains a late run.
func NewLateCase(r *driver.LateRun) (models.Case, error) {
	c, err := explain.NewCase(r.History)
	c.Description, c.WitnessText = r.Scenario.Description, FormatWitness(r.History, r.Scenario, true)
	c.Notes = append(c.Notes, "The violation came only after this run had ended, so a later run's fault may have contributed to it.")
	return c, err
}
