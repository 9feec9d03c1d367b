package service

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/deployment"
	"github.com/commitgap/commitgap/models"
)

// An OperationTrace describes one operation with no fault. Its secrets are redacted.
type OperationTrace struct {
	Operation       string
	Request, Answer string
	Rows, Messages  []string
	Steps           []deployment.Step
	Unmatched       []string // records that came meanwhile, and belong to no operation
}

// CheckService starts the service, and sends it one operation of each kind that commits. An error names the cause.
func (f *Factory) CheckService(ctx context.Context) (traces []OperationTrace, err error) {
	timers := models.Timers{Deadline: f.File.Deadline}.Resolved(f.File.Broker)
	header := &models.History{Contract: f.File.Contract, Timers: timers, Processes: f.Subject().Processes()}
	w, err := f.workers.acquire(ctx, header, false)
	if err != nil {
		return nil, err
	}
	f.workers.release(w)
	problems := slices.Concat(f.evidence.listGaps(), f.evidence.listUndelivered())
	if len(problems) > 0 {
		err = errors.New(f.secrets.redact(strings.Join(problems, "\n")))
	}
	return f.evidence.traces, err
}

func (d *serviceDeployment) buildTrace(v *invocation) OperationTrace {
	trace := OperationTrace{Operation: v.Name, Request: d.formatOneLine([]byte(v.result.request)), Answer: d.describeResult(v.result)}
	for _, r := range v.rows {
		trace.Rows = append(trace.Rows, d.describeRow(r))
	}
	for _, record := range v.matched {
		trace.Messages = append(trace.Messages, d.describeRecord(&record.Record))
	}
	for _, record := range v.unmatched {
		trace.Unmatched = append(trace.Unmatched, d.describeRecord(&record.Record))
	}
	for _, step := range v.steps {
		if step.Phase == faults.After {
			step.Wire = d.secrets.redact(step.Wire)
			step.Topics = nil // Wire names them, redacted
			trace.Steps = append(trace.Steps, step)
		}
	}
	return trace
}
