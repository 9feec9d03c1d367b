package driver

import (
	"context"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// An Auditor is an [EnvironmentFactory] whose subject stays up between runs, so that some evidence exists only after the last.
type Auditor interface {
	// Audit waits for late records and rows, unless ctx has ended. It covers the runs since the previous call.
	Audit(ctx context.Context) (Audit, error)
}

// An Audit is the evidence of a command's runs as a whole.
type Audit struct {
	LateRuns  []LateRun
	Gaps      []string // reasons why no result on the subject can pass
	Unchecked []string // what the runs did not check
}

// A LateRun is a run that broke its contract only through records or rows that came after its end.
type LateRun struct {
	Scenario scenarios.Scenario
	History  *models.History // with those records and rows
}
