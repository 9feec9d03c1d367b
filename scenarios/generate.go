package scenarios

import (
	"time"

	"pgregory.net/rapid"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
)

// A Space is the set of scenarios that a generator draws from.
type Space struct {
	// Base supplies the contract and the names. Its workload and timers are generated unless they are set.
	Base   Scenario
	Broker models.Broker
	// Sites are the subject's injection points. Each one's Nth is the maximum observed in one operation.
	// If Sites is empty, the faults are timed.
	Sites []faults.Site
	// Roles are the processes that a timed fault may target.
	Roles []string
	// Kinds are the faults to draw from; at least one.
	Kinds     []faults.Kind
	MaxFaults int
	// Outage, unless zero, limits the total duration of a scenario's faults.
	Outage time.Duration
}

// BlockedTimeout is the idle time during a fault after which a client treats its operation as blocked and continues.
func BlockedTimeout(t models.Timers) time.Duration {
	return 40*time.Millisecond + 2*time.Duration(t.Poll)
}

// MaxTimerDuration is longer than any timer, and than a dozen retries of a send.
func MaxTimerDuration(t models.Timers, broker models.Broker) time.Duration {
	longest := max(13*time.Duration(t.Send), 2*time.Duration(max(t.Lease, t.Transaction)))
	if broker.HasCheckBacks() {
		longest = max(longest, 2*t.CheckBudget()+3*models.SweepStall)
	}
	return min(longest, 24*time.Hour)
}

// Outage returns how much of an outage budget f uses. A hold with Until includes the blocked timeouts of the
// operations up to that one. A slow link includes the delay of its last round trip.
func Outage(f faults.Fault, t models.Timers) time.Duration {
	if f.Until == 0 {
		return f.Length() + 2*f.Delay
	}
	return f.Length() + time.Duration(2*(f.Until-f.Operation)+3)*BlockedTimeout(t)
}

func drawElement[T any](r randomSource, label string, values ...T) T {
	return values[r.drawIndex(len(values), label)]
}

// Generator returns a generator of scenarios for [rapid.Check].
func (sp Space) Generator() *rapid.Generator[Scenario] {
	return rapid.Custom(func(t *rapid.T) Scenario { return sp.draw(rapidSource{t}) })
}

// Generate returns the scenario for a seed. It is several times as fast as the Example method of [Space.Generator].
func (sp *Space) Generate(seed uint64) Scenario { return sp.draw(newSeededSource(seed)) }

func (sp *Space) draw(r randomSource) Scenario {
	s := sp.Base
	if s.Workload.Operations == 0 {
		s.Workload = drawWorkload(r, s.Workload)
	}
	if s.Timers == (models.Timers{}) {
		s.Timers = timerSets[r.drawIndex(len(timerSets), "timers")]
	}
	s.Seed = r.drawSeed()

	// Each run uses a random subset of the fault kinds, so that some runs have only holds or only kills.
	kinds := sp.Kinds
	if len(kinds) > 1 {
		excludedMask := r.drawIndex(1<<len(kinds), "mix")
		included := make([]faults.Kind, 0, 8)
		for i, kind := range kinds {
			if excludedMask>>i&1 == 0 {
				included = append(included, kind)
			}
		}
		if len(included) > 0 {
			kinds = included
		}
	}
	count := 1
	if sp.MaxFaults > 1 {
		count += r.drawIndex(sp.MaxFaults, "faults")
	}
	timers, remaining := s.Timers.Resolved(sp.Broker), sp.Outage
	s.Faults = make([]faults.Fault, 0, count)
	for range count {
		f := sp.drawFault(r, kinds, s.Workload.Operations, timers)
		if sp.Outage > 0 && !ClampFault(&f, remaining, timers) {
			continue
		}
		remaining -= Outage(f, timers)
		s.Faults = append(s.Faults, f)
	}
	return s
}

func drawWorkload(r randomSource, base Workload) Workload {
	w := Workload{Operations: r.drawOperationCount(), Instances: base.Instances, Requests: base.Requests}
	w.Keys = 1 + r.drawIndex(min(w.Operations, 3), "keys")
	w.Clients = 1 + r.drawIndex(min(w.Operations, 4), "clients")
	w.Eager = drawElement(r, "eager", false, true)
	if len(w.Requests) > 0 {
		return w
	}
	w.Messages = drawElement(r, "messages", messageCounts...)
	if op := r.drawIndex(2*w.Operations, "rollback") - w.Operations + 1; op >= 1 {
		w.Rollback = []int{op}
	}
	return w
}

var messageCounts = [][]int{nil, {2}, {1, 2}, {3, 1, 1}}

// timerSets all leave RocketMQ a check budget of three seconds or more.
var timerSets = func() []models.Timers {
	ms := func(n int) faults.Duration { return faults.Duration(time.Duration(n) * time.Millisecond) }
	return []models.Timers{
		{},
		{Poll: ms(25), Send: ms(500), Lease: ms(2000), Transaction: ms(3000), Checks: 20},
		{Poll: ms(100), Send: ms(2000), Lease: ms(500), Transaction: ms(1000), Check: ms(400), Checks: 10},
		{Poll: ms(100), Lease: ms(750), Check: ms(100), Checks: 35},
	}
}()

func (sp *Space) drawFault(r randomSource, kinds []faults.Kind, operations int, timers models.Timers) faults.Fault {
	f := faults.Fault{Do: kinds[0]}
	if len(kinds) > 1 {
		f.Do = drawElement(r, "fault", kinds...)
	}
	if len(sp.Sites) == 0 {
		f.Process, f.Nth = drawElement(r, "process", sp.Roles...), 1
		f.At = time.Duration(r.drawIndex(1000, "at")) * BlockedTimeout(timers) / 2000
	} else {
		f.Site = drawElement(r, "site", sp.Sites...)
		if f.Nth > 1 {
			f.Nth = 1 + r.drawIndex(f.Nth, "nth")*r.drawIndex(2, "later")
		}
	}
	f.Operation = 1 + r.drawIndex(operations, "operation")

	// Durations cluster around the timer values, where behavior changes.
	blockedTimeout, send := BlockedTimeout(timers), time.Duration(timers.Send)
	drawLength := func() time.Duration {
		maxLength := drawElement(r, "scale", blockedTimeout/4, blockedTimeout, blockedTimeout, 4*blockedTimeout, 4*blockedTimeout, send, 3*send, MaxTimerDuration(timers, sp.Broker))
		return max(maxLength*time.Duration(16-r.drawIndex(12, "length"))/16, time.Millisecond).Truncate(time.Millisecond)
	}
	switch f.Do {
	case faults.Kill, faults.Drop, faults.KillServer:
		switch variant := r.drawIndex(4, "shape"); {
		case variant == 1:
			f.For = drawLength()
		case variant == 2 && f.Do == faults.Kill && f.Step != 0:
			f.Wait = drawLength()
		}
	case faults.Hold:
		variant := r.drawIndex(4, "shape")
		if variant != 0 && f.Operation < operations {
			f.Until = min(f.Operation+1+r.drawIndex(3, "until"), operations)
		}
		if f.Until == 0 || variant == 1 {
			f.For = drawLength()
		}
	default:
		f.For = drawLength()
	}
	switch f.Do {
	case faults.Partition:
		f.Direction = drawElement(r, "direction", faults.Both, faults.Both, faults.Requests, faults.Replies)
	case faults.Slow:
		f.Delay = drawElement(r, "delay", blockedTimeout/4, blockedTimeout, send/3).Truncate(time.Millisecond)
	case faults.KillServer:
	default:
		return f
	}
	f.To = drawElement(r, "to", faults.DB, faults.Broker)
	return f
}

// ClampFault shortens f to the remaining outage budget, and reports whether f is still valid.
func ClampFault(f *faults.Fault, remaining time.Duration, timers models.Timers) bool {
	if f.Do == faults.Slow {
		f.Delay = min(f.Delay, remaining/4) // at least half is left for f.For
		if f.Delay <= 0 {
			return false // 0 would mean the default delay
		}
	}
	if Outage(*f, timers)-f.Length() > remaining {
		f.Until, f.For = 0, remaining
	}
	remaining -= Outage(*f, timers) - f.Length()
	f.Wait = min(f.Wait, remaining)
	f.For = min(f.For, remaining-f.Wait)
	return f.For > 0 || f.Until > 0 || f.Do == faults.Kill || f.Do == faults.Drop || f.Do == faults.KillServer
}
