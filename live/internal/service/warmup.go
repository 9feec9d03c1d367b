package service

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/live/internal/deployment"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// An invocation is an operation between runs, with no fault and no driver.
type invocation struct {
	*operation
	handler       *instance
	result        *actionResult
	outcome       models.Outcome
	matched       []*decodedRecord // its own records
	unmatched     []*decodedRecord // that came meanwhile, and match no operation
	filteredCount int              // records that came meanwhile, and that an `only` filter excluded
	steps         []deployment.Step
}

func (v *invocation) hasStep(step faults.Step) bool {
	return slices.ContainsFunc(v.steps, func(s deployment.Step) bool { return s.Step == step })
}

// warmUp sends each operation that commits to each instance that takes it. The first warm-up of a service also verifies
// its file. Every record that matches no operation until then is the start's or the setup's, and its duplicates are ignored.
func (d *serviceDeployment) warmUp(ctx context.Context) error {
	c := d.startCollector(ctx)
	defer c.stop()
	if _, err := c.drain(ctx); err != nil {
		return err
	}
	d.ignoreRecords(c.takeUnmatched())
	var all [][]*invocation
	specs := d.listDeliveringOperations()
	if len(specs) == 0 && d.canary == nil { // the canary needs only a row
		specs = append(specs, &d.File.Operations[slices.IndexFunc(d.File.Operations, func(spec servicefile.Operation) bool { return spec.Commits })])
	}
	for _, spec := range specs {
		invocations, err := c.warmUpOperation(ctx, spec)
		if err != nil {
			return fmt.Errorf("%s failed with no fault injected: %w", d.describeLocation("operations."+spec.Name), err)
		}
		all = append(all, invocations)
	}
	if d.evidence.isFileVerified() {
		return nil
	}
	return c.verifyFile(ctx, all)
}

// listDeliveringOperations returns the operations that commit, less those whose messages are known not to arrive.
func (d *serviceDeployment) listDeliveringOperations() (specs []*servicefile.Operation) {
	for i, spec := range d.File.Operations {
		if spec.Commits && !d.evidence.isUndelivered(spec.Name) {
			specs = append(specs, &d.File.Operations[i])
		}
	}
	return specs
}

// listHandlers returns the instances that can take an operation.
func (d *serviceDeployment) listHandlers(spec *servicefile.Operation) []*instance {
	requests := runner.ServiceSubject(d.File).Requests
	request := requests[slices.IndexFunc(requests, func(r driver.Request) bool { return r.Name == spec.Name })]
	if spec.HTTP == nil {
		return d.listInstances(request.Role)[:1]
	}
	return d.listInstances(request.Role)
}

func (d *serviceDeployment) ignoreRecords(records []*decodedRecord) {
	for _, record := range records {
		d.ignoredRecords[record.fingerprint()] = true
	}
}

func (c *collector) warmUpOperation(ctx context.Context, spec *servicefile.Operation) (invocations []*invocation, err error) {
	handlers := c.listHandlers(spec)
	if !c.evidence.isFileVerified() && len(handlers) == 1 {
		handlers = append(handlers, handlers[0]) // two operations on one key show whether the file tells them apart
	}
	for _, handler := range handlers {
		v, err := c.invoke(ctx, spec, handler, (*invocation).isComplete)
		if err == nil {
			err = c.checkInvocation(v)
		}
		if err != nil {
			return nil, err
		}
		if c.canary == nil {
			c.canary = v.operation
		}
		c.ignoreRecords(v.unmatched)
		invocations = append(invocations, v)
		if v.isUndelivered() {
			break
		}
	}
	return invocations, nil
}

func (v *invocation) isComplete() bool { return len(v.rows) > 0 && !v.isUndelivered() }

// invoke performs an operation, and follows it until isDone holds or WarmUpTimeout has passed.
func (c *collector) invoke(ctx context.Context, spec *servicefile.Operation, handler *instance, isDone func(*invocation) bool) (*invocation, error) {
	v := &invocation{operation: c.addOperation(spec, c.keys[0]), handler: handler}
	if err := c.checkNoRowYet(ctx, v.operation); err != nil {
		return nil, err
	}
	c.filteredCount = 0
	c.steps.startRecording()
	defer c.steps.stopRecording()
	actionContext, cancel := c.Clock().WithTimeout(ctx, c.WarmUpTimeout)
	defer cancel()
	var err error
	if v.outcome, v.result, err = c.completeOperation(actionContext, v.operation, c.beginAction(&spec.Action, handler.index, v.values)); err != nil {
		return nil, err
	}
	if spec.Commits && !v.result.isSuccess() && v.outcome != models.Succeeded {
		return nil, errors.New(c.describeExchange(v))
	}
	update := func(matched []*decodedRecord, err error) (bool, error) {
		v.matched = append(v.matched, slices.DeleteFunc(matched, func(r *decodedRecord) bool { return !slices.Contains(r.credited, v.operation) })...)
		v.steps = c.steps.listRecorded()
		if err != nil {
			return false, err
		}
		return isDone(v), v.checkMatchColumns()
	}
	timeout := c.WarmUpTimeout
	if !spec.Commits {
		timeout = c.recoveryTimeout()
	}
	if err := c.waitUntil(ctx, timeout, func() (bool, error) { return update(c.creditRecords(ctx, v.operation)) }); err != nil {
		return nil, err
	}
	_, err = update(c.drain(ctx, v.operation))
	v.unmatched = c.takeUnmatched()
	v.filteredCount = c.filteredCount
	return v, err
}

// checkNoRowYet refuses a committed query that cannot tell whether the operation committed.
func (d *serviceDeployment) checkNoRowYet(ctx context.Context, op *operation) error {
	rows, err := d.queryRows(ctx, op)
	if d.lease.Database.IsUndefinedTable(err) { // the service may create it at its first write
		return nil
	}
	if len(rows) > 0 {
		return d.File.Source.Errorf("operations."+op.Name+".committed", "committed returns a row (%s) before the operation is sent, so every "+
			"operation would count as committed; select the row itself, with no aggregate such as count(*) or EXISTS", d.describeRow(rows[0]))
	}
	return err
}

func (v *invocation) checkMatchColumns() error {
	for _, m := range v.Messages {
		if m.Match == nil || len(v.rows) == 0 {
			continue
		}
		if _, err := expandExpectedValue(m.Match, withValues(v.values, v.rows[0].columns)); err != nil {
			return fmt.Errorf("%w: committed returns only %s", err, strings.Join(slices.Sorted(maps.Keys(v.rows[0].columns)), ", "))
		}
	}
	return nil
}

// checkInvocation returns the error in the service file or the service's settings that an invocation shows. A message
// that is missing with no sign of such an error is left for the runs to judge.
func (d *serviceDeployment) checkInvocation(v *invocation) error {
	switch {
	case len(v.rows) == 0:
		return d.newMissingRowError(v)
	case !v.hasStep(faults.DBCommit):
		return fmt.Errorf("it committed a row, but the database proxy saw no commit, so %w; "+
			"connect only through ${db.url}, or ${db.host} and ${db.port}", ErrProxyBypassed)
	case v.isUndelivered() && (len(v.unmatched) > 0 || v.filteredCount > 0 || len(d.listUndescribedTopics(v)) > 0):
		return errors.New(d.describeMissingMessage(v))
	case v.isUndelivered():
		d.evidence.addUndelivered(v.Name, d.describeLocation("operations."+v.Name)+" failed with no fault injected: "+d.describeMissingMessage(v))
	case len(v.Messages) > 0 && !v.hasStep(faults.BrokerSend):
		return fmt.Errorf("its message arrived, but the broker proxy saw no send, so %w; connect only through ${broker.address}", ErrProxyBypassed)
	}
	return nil
}

func (d *serviceDeployment) describeExchange(v *invocation) string {
	return fmt.Sprintf("the request was: %s\nthe response was: %s", d.formatOneLine([]byte(v.result.request)), d.describeResult(v.result))
}

func (d *serviceDeployment) describeRow(r row) string {
	var columns []string
	for _, name := range slices.Sorted(maps.Keys(r.columns)) {
		columns = append(columns, fmt.Sprintf("%s=%s", strings.TrimPrefix(name, "row."), r.columns[name]))
	}
	return d.formatOneLine([]byte(strings.Join(columns, " ")))
}

func (d *serviceDeployment) newMissingRowError(v *invocation) error {
	cause := "The service did commit something, so check the query."
	if !v.hasStep(faults.DBCommit) {
		cause = "The database proxy saw no commit either."
	}
	query, args, _ := v.Committed.SQL(d.File.Dialect, v.values) // it has run
	return fmt.Errorf("%w within %s. %s\n%s\nthe query was: %s %v",
		ErrNoRow, d.WarmUpTimeout, cause, d.describeExchange(v), strings.TrimSpace(query), args)
}

func (d *serviceDeployment) describeMissingMessage(v *invocation) string {
	const maxRecordsShown = 3
	m := &v.Messages[slices.Index(v.deliveryCounts, 0)]
	text := fmt.Sprintf("its row is there, but within %s no record on the topic %s %s.", d.WarmUpTimeout, m.Topic, v.describeMatch(m))
	switch topics := slices.Sorted(maps.Keys(groupSendersByTopic(v.steps))); {
	case len(v.unmatched) > 0:
		text += " These came instead:"
		for _, record := range v.unmatched[:min(len(v.unmatched), maxRecordsShown)] {
			text += "\n  " + d.describeRecord(&record.Record)
		}
	case len(topics) > 0:
		text += fmt.Sprintf(" The service did send to %s: check the topic's name and any only, and that a transaction around the send commits.",
			strings.Join(topics, ", "))
	default:
		text += " The broker proxy saw no send either: does the service find the broker at ${broker.address}?"
	}
	return text
}

func (v *invocation) describeMatch(m *servicefile.Message) string {
	if m.Match == nil {
		return "held ${id}, " + v.id + " (for an id that the server makes, use match with ${row.COLUMN})"
	}
	expected, _ := expandExpectedValue(m.Match, withValues(v.values, v.rows[0].columns))
	switch {
	case m.Match.JSON != "":
		return fmt.Sprintf("had %q at %s", expected, m.Match.JSON)
	case m.Match.Header != "":
		return fmt.Sprintf("had %q in the header %s", expected, m.Match.Header)
	case m.Match.Key != "":
		return fmt.Sprintf("had the key %q", expected)
	}
	return fmt.Sprintf("contained %q", expected)
}
