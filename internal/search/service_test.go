package search

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/planner"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/scenarios/servicefile"
	"github.com/commitgap/commitgap/sim"
	"github.com/commitgap/commitgap/strategies/outbox"
)

// newFailedCase returns a case in which a record matches no operation, if hasPhantom, and each named operation was
// acknowledged without a row.
func newFailedCase(hasPhantom bool, operations ...string) *models.Case {
	h := &models.History{
		Processes: []faults.Process{{Name: "app-1", Role: "app"}},
		Faults: []faults.Fault{
			{Do: faults.Kill, Site: faults.Site{Operation: 1, Phase: faults.After, Step: faults.DBCommit}},
			{Do: faults.Drop, Site: faults.Site{Operation: 1, Step: faults.BrokerSend}}, // it never fires
		},
		Events: []models.Event{{Type: models.FaultFired}},
	}
	for i, name := range operations {
		h.Operations = append(h.Operations, models.Operation{Key: 1, Name: name})
		h.AddEvent(models.Event{Type: models.Answered, Op: int32(i + 1), Outcome: models.Succeeded})
	}
	if hasPhantom {
		h.AddEvent(models.Event{Type: models.Delivered})
	}
	h.AddEvent(models.Event{Type: models.StageBegan, N: 4})
	return &models.Case{Verdict: models.Fail, History: h, Anomalies: new(checker.Checker).Check(h).Anomalies}
}

func TestKnownFindingAcceptsOnlyWhatItNames(t *testing.T) {
	const kind = models.FalseAck
	isAccepted := func(c *models.Case, known ...servicefile.Known) bool {
		MarkKnown(known, c)
		return c.Known
	}
	for k, expected := range map[servicefile.Known]bool{
		{Kind: kind}: true,
		{Kind: kind, Do: faults.Kill, Process: "app", After: faults.DBCommit, Operation: "order"}: true,
		{Kind: models.Phantom}:                  false,
		{Kind: kind, Operation: "cancel"}:       false,
		{Kind: kind, Do: faults.Drop}:           false,
		{Kind: kind, Process: "relay"}:          false,
		{Kind: kind, Before: faults.DBCommit}:   false,
		{Kind: kind, Before: faults.BrokerSend}: false,
	} {
		if isAccepted(newFailedCase(false, "order"), k) != expected {
			t.Errorf("%+v accepts the finding: %t, expected %t", k, !expected, expected)
		}
	}
	if isAccepted(newFailedCase(true, "order"), servicefile.Known{Kind: kind}) {
		t.Error("a known false-ack hides a phantom")
	}
	order, cancel := servicefile.Known{Kind: kind, Operation: "order"}, servicefile.Known{Kind: kind, Operation: "cancel"}
	if isAccepted(newFailedCase(false, "order", "cancel"), order) || !isAccepted(newFailedCase(false, "order", "cancel"), order, cancel) {
		t.Error("a finding in two operations must be accepted exactly if both are listed")
	}
}

func TestErrorIsKeptAfterContextHasEnded(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if failure := errors.New("the broker crashed"); !errors.Is(runner.IgnoreContextError(ctx, failure), failure) || runner.IgnoreContextError(ctx, ctx.Err()) != nil {
		t.Error("only the context's own error may be dropped")
	}
}

func TestOnlyNewFindingSkipsFurtherFaultsOfItsKind(t *testing.T) {
	factory, err := sim.NewFactory(outbox.Strategy())
	if err != nil {
		t.Fatal(err)
	}
	for isKnown, expectedRunCount := range map[bool]int64{true: 3, false: 2} {
		kill := plannedRun{parent: &branch{}, root: &rootSite{isOwned: true}, Candidate: planner.Candidate{Fault: faults.Fault{Do: faults.Kill}}}
		drop := kill
		drop.Fault.Do = faults.Drop
		var runCount atomic.Int64
		e := &explorer{searcher: &searcher{factory: factory, Config: Config{Options: runner.Options{Jobs: 3}}}}
		err := e.runServiceFaults(t.Context(), []plannedRun{kill, drop, kill}, func(context.Context, *searchWorker, int) (*branch, error) {
			runCount.Add(1)
			return &branch{causes: []cause{{kind: models.Lost, scope: scope{isKnown: isKnown}}}}, nil
		})
		if err != nil || runCount.Load() != expectedRunCount {
			t.Errorf("known %t: %d runs, expected %d; error %v", isKnown, runCount.Load(), expectedRunCount, err)
		}
	}
}

func TestSiteWhoseFaultNeverFiredIsUntried(t *testing.T) {
	for step, blocksPass := range map[faults.Step]bool{faults.BrokerSend: true, faults.DBRead: false} {
		site := &rootSite{Site: faults.Site{Step: step, Nth: 1}, name: step.String(), isOwned: true}
		site.unfiredCount.Add(1)
		result := &models.Result{Searches: make([]models.Search, 1)}
		(&explorer{searcher: &searcher{}, sites: []*rootSite{site}}).addSiteCoverage(result)
		if coverage := result.Searches[0]; coverage.SitesTried != 0 || len(coverage.Untried) != 1 || (result.Incomplete != "") != blocksPass {
			t.Errorf("%s: %+v, incomplete %q", step, coverage, result.Incomplete)
		}
	}
}
