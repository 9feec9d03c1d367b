package service

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/deployment"
	"github.com/commitgap/commitgap/live/internal/poll"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// verifyFile proves that the service file can fail, from the invocations of each operation that commits. What would
// credit a record to the wrong message is an error. What would leave a part of the service untested is a gap: the runs
// go on and can fail, but cannot pass.
func (c *collector) verifyFile(ctx context.Context, invocationsByOperation [][]*invocation) error {
	all := slices.Concat(invocationsByOperation...)
	if reasons := c.evidence.listUndelivered(); len(reasons) > 0 && !slices.ContainsFunc(all, func(v *invocation) bool { return len(v.matched) > 0 }) {
		// With no message at all, wrong settings are likelier than a loss.
		clear(c.evidence.undelivered) // no other deployment has started its processes
		return errors.New(reasons[0])
	}
	candidates := map[*servicefile.Operation][]string{}
	for _, invocations := range invocationsByOperation {
		if err := c.checkRecordsAreDistinct(invocations); err != nil {
			return err
		}
		first := invocations[0]
		c.evidence.traces = append(c.evidence.traces, c.buildTrace(first))
		c.checkSendsCanBeFaulted(first)
		if first.HTTP != nil && first.outcome != models.Succeeded {
			c.evidence.addNote("The responses to %s were not checked against its rows: HTTP %d is not listed under success.", first.Name, first.result.status)
		}
		if topics := c.listUndescribedTopics(invocations...); len(topics) > 0 && !first.isUndelivered() {
			candidates[first.Operation] = topics
		}
	}
	if err := c.classifyTopics(ctx, candidates); err != nil {
		return err
	}
	for i, spec := range c.File.Operations {
		if !spec.Commits {
			if err := c.checkRollback(ctx, &c.File.Operations[i]); err != nil {
				return err
			}
		}
	}
	c.onVerified(c.startedAt)
	close(c.evidence.verified)
	return nil
}

// checkRecordsAreDistinct refuses a message that, in every invocation, matches several different records, or only
// records that an earlier operation matches too. Either way one record would hide the loss of another.
func (d *serviceDeployment) checkRecordsAreDistinct(invocations []*invocation) error {
	if len(invocations) < 2 {
		return nil
	}
	first, second := invocations[0], invocations[1]
	for i := range first.Messages {
		path := match{operation: first.operation, message: i}.path()
		records, laterRecords := first.listRecordsOf(i), second.listRecordsOf(i)
		differences, laterDifferences := findDifferences(records), findDifferences(laterRecords)
		if slices.ContainsFunc(differences, func(difference string) bool { return slices.Contains(laterDifferences, difference) }) {
			return d.File.Source.Errorf(path, "match does not identify one message: %s matches different records of one operation, so one would "+
				"hide the loss of another; list each under messages, and tell them apart with only\n  %s\n  %s",
				path, d.describeRecord(&records[0].Record), d.describeRecord(&records[len(records)-1].Record))
		}
		if len(laterRecords) > 0 && !slices.ContainsFunc(laterRecords, func(r *decodedRecord) bool { return len(r.credited) == 1 }) {
			return d.File.Source.Errorf(path, "match does not identify one operation: the record of a later operation also matches %s of an earlier one, "+
				"so it would hide a loss; match on one field, with json, header or key\nthe record was: %s", path, d.describeRecord(&laterRecords[0].Record))
		}
	}
	return nil
}

func (v *invocation) listRecordsOf(message int) []*decodedRecord {
	return slices.DeleteFunc(slices.Clone(v.matched), func(r *decodedRecord) bool {
		_, ok := r.matchMessage(v.operation, &v.Messages[message])
		return !ok
	})
}

// findDifferences names what is not the same in all of the records: "content", and each header with its value. A header
// that differs between duplicates, such as a trace id, has other values in the next invocation; a type header has the same.
func findDifferences(records []*decodedRecord) (differences []string) {
	for _, r := range records {
		if r.fingerprint() != records[0].fingerprint() {
			differences = append(differences, "content")
		}
		for name, value := range r.Headers {
			if slices.ContainsFunc(records, func(other *decodedRecord) bool { return other.Headers[name] != value && other.Headers[name] != "" }) {
				differences = append(differences, name+"="+value)
			}
		}
	}
	return differences
}

func (d *serviceDeployment) checkSendsCanBeFaulted(v *invocation) {
	senders := groupSendersByTopic(v.steps)
	for _, m := range v.Messages {
		if names := senders[m.Topic]; len(names) > 0 && !slices.ContainsFunc(names, d.canFault) {
			d.evidence.addGap("no send of %s to the topic %s could be faulted: the only sender is %s, which gets no faults; "+
				"make the sender a process of the service, without helper", d.describeLocation("operations."+v.Name), m.Topic, strings.Join(names, " and "))
		}
	}
}

func (d *serviceDeployment) canFault(process string) bool {
	return slices.ContainsFunc(d.processes, func(p faults.Process) bool { return p.Name == process })
}

// checkRollback makes sure that an operation with commits: false reaches the database, and leaves no row there.
func (c *collector) checkRollback(ctx context.Context, spec *servicefile.Operation) error {
	c.steps.startRecording()
	err := poll.Sleep(ctx, idlePollInterval)
	idleSteps := c.steps.listRecorded()
	if err != nil {
		return err
	}
	reachesDatabase := func(v *invocation) bool {
		return slices.ContainsFunc(v.steps, func(s deployment.Step) bool {
			return s.Step.Server() == faults.DB && !slices.ContainsFunc(idleSteps, func(idle deployment.Step) bool { return reflect.DeepEqual(idle, s) })
		})
	}
	v, err := c.invoke(ctx, spec, c.listHandlers(spec)[0], reachesDatabase)
	if err != nil {
		return fmt.Errorf("%s: %w", c.describeLocation("operations."+spec.Name), err)
	}
	if len(v.rows) > 0 {
		c.evidence.addGap("%s has commits: false, but it committed, so no rollback was tested (the response was: %s)", c.describeLocation("operations."+spec.Name), c.describeResult(v.result))
	} else if !reachesDatabase(v) {
		c.evidence.addGap("%s never reached the database, so no rollback was tested (the response was: %s)", c.describeLocation("operations."+spec.Name), c.describeResult(v.result))
	}
	return nil
}
