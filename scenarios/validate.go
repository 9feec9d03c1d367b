package scenarios

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

const (
	defaultOperations = 3
	defaultDelay      = 100 * time.Millisecond

	missingDoMessage = "a fault needs do: kill, pause, drop, hold, partition, slow or kill-server"
)

// faultOptions lists the options that each fault kind accepts.
var faultOptions = map[faults.Kind][]string{
	faults.Kill:       {"wait", "for"},
	faults.Pause:      {"for"},
	faults.Drop:       {"for"},
	faults.Hold:       {"until", "for"},
	faults.Partition:  {"to", "direction", "for"},
	faults.Slow:       {"to", "delay", "for"},
	faults.KillServer: {"to", "for"},
}

type scenarioValidator struct{ yamlfile.Validator }

// Validate applies a file's defaults to zero fields, lowercases names, and returns the first error as an [*InputError].
// The caller must check that the named strategies, processes and database exist.
func (s *Scenario) Validate() error {
	s.fillDefaults()
	v := scenarioValidator{yamlfile.Validator{Source: s.Source}}
	listed := map[string]bool{}
	for i, name := range s.Strategies {
		v.Require(name != "", yamlfile.ItemPath("strategies", i), "a strategy's name is empty")
		v.Require(!listed[name], yamlfile.ItemPath("strategies", i), "the strategy %.80q is listed twice", name)
		listed[name] = true
	}
	v.Require(s.Service == "" || len(s.Strategies) == 0, "service", "a scenario is for strategies or for a service, not both")
	v.Require(s.Service == "" || s.World != models.Sim, "world", "a service runs only in the world live")
	v.checkWorkload(s.Workload)
	v.CheckRange("faults", "the number of faults", len(s.Faults), 0, limits.Faults)
	for i, f := range s.Faults {
		v.checkInjectionPoint(yamlfile.ItemPath("faults", i), f, s.Workload.Operations)
		v.checkFaultOptions(yamlfile.ItemPath("faults", i), f, s.Workload.Operations)
	}
	v.CheckRange("timers.checks", "checks", s.Timers.Checks, 0, limits.Checks)
	for _, timer := range listTimerDurations(s.Timers) {
		v.CheckDuration("timers", timer.key, time.Duration(timer.value))
	}
	v.checkExpectations("expect", s.Expect, s.Contract)
	v.checkExpectations("may", s.May, s.Contract)
	for _, subject := range slices.Sorted(maps.Keys(s.May)) {
		both := s.May[subject] & s.Expect[subject]
		v.Require(both == 0, yamlfile.KeyPath("may", subject), "%s is under both expect and may", both)
	}
	return v.Err
}

// CheckDatabase returns an [*InputError] unless s.Database is one of names.
func (s *Scenario) CheckDatabase(names []string) error {
	if _, err := enum.Find("database", s.Database.String(), names); err != nil {
		return s.Source.Errorf("database", "database: %w", err)
	}
	return nil
}

// fillDefaults modifies no slice or map in place, since copies of a scenario share them.
func (s *Scenario) fillDefaults() {
	w := &s.Workload
	w.Operations, w.Keys, w.Clients = cmp.Or(w.Operations, defaultOperations), cmp.Or(w.Keys, 1), cmp.Or(w.Clients, 1)
	s.Strategies, w.Requests = lowercaseAll(s.Strategies), lowercaseAll(w.Requests)
	w.Instances, s.Expect, s.May = yamlfile.LowercaseKeys(w.Instances), yamlfile.LowercaseKeys(s.Expect), yamlfile.LowercaseKeys(s.May)
	s.Faults = slices.Clone(s.Faults)
	for i := range s.Faults {
		f := &s.Faults[i]
		f.Process, f.Operation, f.Nth = strings.ToLower(f.Process), cmp.Or(f.Operation, 1), cmp.Or(f.Nth, 1)
		f.To, f.Delay = cmp.Or(f.To, getDefaultServer(*f)), cmp.Or(f.Delay, getDefaultDelay(f.Do))
		if f.Step == 0 {
			f.Phase = faults.Before
		}
	}
}

func getDefaultServer(f faults.Fault) faults.Server {
	if f.Step != 0 && (f.Do == faults.Partition || f.Do == faults.Slow) {
		return f.Step.Server()
	}
	return 0
}

func getDefaultDelay(kind faults.Kind) time.Duration {
	if kind == faults.Slow {
		return defaultDelay
	}
	return 0
}

func lowercaseAll(list []string) []string {
	var lower []string
	for _, name := range list {
		lower = append(lower, strings.ToLower(name))
	}
	return lower
}

func (v *scenarioValidator) checkWorkload(w Workload) {
	v.CheckRange("workload.operations", "operations", w.Operations, 1, limits.Operations)
	v.CheckRange("workload.keys", "keys", w.Keys, 1, limits.Keys)
	v.CheckRange("workload.clients", "clients", w.Clients, 1, limits.Clients)
	v.CheckRange("workload.rate", "rate", w.Rate, 0, limits.Rate)
	for i, n := range w.Messages {
		v.CheckRange(yamlfile.ItemPath("workload.messages", i), "messages", n, 1, limits.Messages)
	}
	for i, op := range w.Rollback {
		v.checkOperation(yamlfile.ItemPath("workload.rollback", i), op, w.Operations)
	}
	total := 0
	for _, role := range slices.Sorted(maps.Keys(w.Instances)) {
		total += w.Instances[role]
		v.CheckInstanceCount(yamlfile.KeyPath("workload.instances", role), w.Instances[role], total)
	}
}

func (v *scenarioValidator) checkOperation(path string, op, operations int) {
	v.Require(1 <= op && op <= operations, path, "there is no operation %d: the workload has operations 1 to %d", op, operations)
}

func (v *scenarioValidator) checkInjectionPoint(path string, f faults.Fault, operations int) {
	v.Require(faultOptions[f.Do] != nil, path, missingDoMessage)
	v.checkOperation(path+".operation", f.Operation, operations)
	v.CheckRange(path+".nth", "nth", f.Nth, 1, limits.Nth)
	v.CheckDuration(path, "at", f.At)
	if f.Step != 0 {
		v.Require(f.At == 0, path+".at", "at cannot be combined with before or after")
		v.Require(f.Step != faults.DBRead || f.Phase == faults.After, path+".before", yamlfile.BeforeReadMessage)
		return
	}
	v.Require(f.Do != faults.Drop && f.Do != faults.Hold, path+".at", "%s acts on a step, so it needs before or after, not at", f.Do)
	v.Require(f.Nth == 1, path+".nth", "nth counts steps, so it needs before or after, not at")
	v.Require(f.Wait == 0, path+".wait", "wait delays a step, so it needs before or after; for a timed fault, increase at")
}

func (v *scenarioValidator) checkFaultOptions(path string, f faults.Fault, operations int) {
	allowed := faultOptions[f.Do]
	checkOption := func(key string, set bool) {
		if set && !slices.Contains(allowed, key) {
			v.Require(false, yamlfile.KeyPath(path, key), "%s takes no %s; its options are: %s", f.Do, key, strings.Join(allowed, ", "))
		}
	}
	checkOption("wait", f.Wait != 0)
	checkOption("until", f.Until != 0)
	checkOption("to", f.To != 0)
	checkOption("direction", f.Direction != faults.Both)
	checkOption("delay", f.Delay != 0)
	v.CheckDuration(path, "wait", f.Wait)
	v.CheckDuration(path, "for", f.For)
	v.CheckDuration(path, "delay", f.Delay)
	v.Require(f.To != 0 || !slices.Contains(allowed, "to"), path, "%s needs to: db or to: broker", f.Do)
	switch f.Do {
	case faults.Pause, faults.Partition, faults.Slow:
		v.Require(f.For > 0, path, "%s needs for: its duration, such as 2s", f.Do)
	case faults.Hold:
		v.Require(f.For > 0 || f.Until != 0, path, "hold needs until (a later operation), for (a duration), or both")
	}
	if f.Until != 0 {
		v.Require(f.Until > f.Operation, path+".until", "until must be greater than the fault's operation %d, not %d", f.Operation, f.Until)
		v.checkOperation(path+".until", f.Until, operations)
	}
}

func (v *scenarioValidator) checkExpectations(key string, bySubject map[string]models.Kinds, contract models.Contract) {
	for _, subject := range slices.Sorted(maps.Keys(bySubject)) {
		for _, kind := range bySubject[subject].List() {
			v.CheckForbidden(yamlfile.KeyPath(key, subject), kind, contract)
		}
	}
}

type timerDuration struct {
	key   string
	value faults.Duration
}

func listTimerDurations(t models.Timers) []timerDuration {
	return []timerDuration{
		{"poll", t.Poll}, {"send", t.Send}, {"lease", t.Lease}, {"transaction", t.Transaction}, {"check", t.Check}, {"deadline", t.Deadline},
	}
}
