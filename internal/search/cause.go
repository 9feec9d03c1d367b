package search

import (
	"fmt"
	"strings"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/scenarios"
)

// A cause is a kind of anomaly, and where the last fault that it needs was injected. The site of a link or server fault
// says only when it began, so such a fault is identified by its server.
type cause struct {
	kind  models.Kind
	role  string // empty if it needs no fault
	phase faults.Phase
	step  faults.Step
	do    faults.Kind
	to    faults.Server
	scope
}

// A scope distinguishes the causes of different operations of a service, and the known ones from the new.
type scope struct {
	operation string // the names of those that show the anomaly; empty unless the service has several
	isKnown   bool
	// hasSplitKey says that a key's records were on several partitions, which no fault causes and any may expose.
	hasSplitKey bool
}

func (s *searcher) computeScope(kind models.Kind, h *models.History, result *checker.Result) (sc scope) {
	sc.hasSplitKey = kind == models.Reordered && runner.HasSplitKey(h)
	if len(s.subject.Requests) > 1 && !sc.hasSplitKey {
		sc.operation = strings.Join(listAffectedOperations(kind, h, result.Anomalies), " and ")
	}
	if len(s.Known) > 0 {
		_, sc.isKnown = matchKnownFindings(s.Known, kind, h, result.Anomalies)
	}
	return sc
}

func computeCause(kind models.Kind, s *scenarios.Scenario, needed []firedFault) cause {
	if len(needed) == 0 {
		return cause{kind: kind}
	}
	last := needed[len(needed)-1]
	switch f := &s.Faults[last.fault]; {
	case f.Do == faults.KillServer:
		return cause{kind: kind, do: f.Do, to: f.To}
	case f.To != 0:
		return cause{kind: kind, role: last.role, do: f.Do, to: f.To}
	default:
		return cause{kind: kind, role: last.role, phase: f.Phase, step: f.Step}
	}
}

func (c cause) String() string {
	switch {
	case c.hasSplitKey:
		return "the choice of partitions"
	case c.do == faults.KillServer:
		return fmt.Sprintf("a crash of the %s", c.to)
	case c.do == faults.Slow:
		return fmt.Sprintf("a slow link from %s to the %s", c.role, c.to)
	case c.do == faults.Partition:
		return fmt.Sprintf("a partition of %s from the %s", c.role, c.to)
	case c.role == "":
		return "no fault"
	case c.step == 0:
		return "a fault of " + c.role + " at a random time"
	default:
		return fmt.Sprintf("a fault %s %s of %s", c.phase, c.step, c.role)
	}
}

// A firedFault is the index of a fault that fired, and the role of its target.
type firedFault struct {
	fault int
	role  string
}

func listFiredFaults(h *models.History) (list []firedFault) {
	for i := range h.Events {
		if e := &h.Events[i]; e.Type == models.FaultFired {
			list = append(list, firedFault{int(e.N), h.Processes[e.Process].Role})
		}
	}
	return list
}

var witnessNameReplacer = strings.NewReplacer("no fault", "with-no-fault", "a fault ", "", " the ", "-", " ", "-", ".", "-")

func formatWitnessName(c cause) string {
	text := c.String()
	if c.do != 0 || c.hasSplitKey {
		text = "in " + text
	}
	if c.operation != "" {
		text += " in " + c.operation
	}
	return c.kind.String() + "-" + witnessNameReplacer.Replace(text)
}
