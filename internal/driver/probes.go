package driver

import (
	"slices"
	"time"

	"github.com/commitgap/commitgap/models"
)

// maxProbeRetries is how often a process whose probes do not commit is probed again, within one recovery timeout.
// A correct process may fail its first requests after a fault, on pooled connections that the fault closed.
const maxProbeRetries = 10

// planProbes adds a fresh operation on each key. A service gets at least one for each instance that takes them.
func (d *Driver) planProbes() {
	w := d.clients.workload
	keyCount := min(max(w.Keys, 1), w.Operations)
	d.recovery.firstProbe = len(d.clients.ops)
	for key := range keyCount {
		d.planOperation(models.Operation{Key: key + 1, Messages: 1, Probe: true}, d.selectProbeRequest(key, keyCount))
	}
	if !d.subject.IsService {
		return
	}
	for i := range w.Operations {
		o := d.clients.ops[i]
		isProbed := slices.ContainsFunc(d.clients.ops[d.recovery.firstProbe:], func(probe operation) bool { return probe.process == o.process })
		if !isProbed && !d.history.Operations[i].Rollback {
			d.planProbeAt(o.process, d.history.Operations[i].Key, o.request)
		}
	}
}

func (d *Driver) planProbeAt(process, key, request int) {
	d.planOperation(models.Operation{Key: key, Messages: 1, Probe: true}, request)
	d.clients.ops[len(d.clients.ops)-1].process = process
}

// selectProbeRequest returns the request that was last meant to commit on a key. If that one's probe went undelivered,
// it returns another that shares a topic, whose delivery shows that the messages are lost and not blocked.
func (d *Driver) selectProbeRequest(key, keyCount int) int {
	requests := d.subject.Requests
	request := max(slices.IndexFunc(requests, func(r Request) bool { return !r.RollsBack }), 0)
	if !d.subject.IsService {
		return request
	}
	for i := key; i < d.clients.workload.Operations; i += keyCount {
		if !d.history.Operations[i].Rollback {
			request = d.clients.ops[i].request
		}
	}
	probes := d.clients.ops[d.clients.workload.Operations:]
	if !slices.ContainsFunc(probes, func(o operation) bool { return o.request == request && o.isCommitted && o.missingCount > 0 }) {
		return request
	}
	for i, other := range requests {
		sharesTopic := slices.ContainsFunc(other.Topics, func(topic string) bool { return slices.Contains(requests[request].Topics, topic) })
		if i != request && !other.RollsBack && sharesTopic {
			return i
		}
	}
	return request
}

// findFailedProbe returns the index of a probe of the current stage whose process has committed none, or -1.
func (d *Driver) findFailedProbe() int {
	probes := d.clients.ops[d.recovery.firstProbe:]
	for i := range probes {
		process := probes[i].process
		if !probes[i].isCommitted && !slices.ContainsFunc(probes, func(o operation) bool { return o.process == process && o.isCommitted }) {
			return d.recovery.firstProbe + i
		}
	}
	return -1
}

// retryFailedProbe plans another probe for a process that has committed none, and reports whether it did.
func (d *Driver) retryFailedProbe() bool {
	e, failed := &d.recovery, d.findFailedProbe()
	if failed < 0 || e.probeRetryCount == maxProbeRetries {
		return false
	}
	e.probeRetryCount++
	e.isTimerRunning = false
	e.nextProbeAt = d.env.Now() + d.timeouts.recovery/time.Duration(maxProbeRetries)
	o := d.clients.ops[failed]
	d.planProbeAt(o.process, d.history.Operations[failed].Key, o.request)
	return true
}

// awaitsLastProbe reports whether the last probe may still commit, though an earlier one has shown that its process
// works. A service that commits after it has replied would otherwise do so during the final reads.
func (d *Driver) awaitsLastProbe() bool {
	last := &d.clients.ops[len(d.clients.ops)-1]
	return d.subject.IsService && d.recovery.stage == stageProbe && last.outcome == models.Unknown && !last.isCommitted && d.findFailedProbe() < 0
}
