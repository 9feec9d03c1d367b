package search

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/internal/shrink"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// buildResult shrinks the findings and returns the result, together with the search's error if there is one.
func (s *searcher) buildResult(ctx context.Context, workload string, failure error) (*models.Result, error) {
	if failure = runner.IgnoreContextError(ctx, failure); failure != nil && s.factory.World() == models.Sim {
		return nil, failure // a simulated task may still be running
	}
	audit, err := runner.RunAudit(ctx, s.factory)
	failure = cmp.Or(failure, err, s.recordLateRuns(audit.LateRuns))
	cases, err := s.buildFindingCases(context.WithoutCancel(ctx))
	t := &s.totals
	evidence := models.Search{
		Subject: s.subject.Name, World: s.factory.World(), Workload: workload, MaxFaults: s.Faults, Outage: faults.Duration(s.Outage),
		Runs: t.runs, Inconclusive: t.inconclusive, CrossChecked: t.crossChecked, Unfired: t.unfired,
		Fired: collectNonZero[faults.Kind](t.fired[:]), Seen: collectNonZero[models.Kind](t.seen[:]),
	}
	if s.firstInconclusive != nil {
		cases = append(cases, *s.firstInconclusive)
	}
	if c := s.passingCase; len(cases) == 0 && c != nil {
		if len(evidence.Fired) == 0 && ctx.Err() == nil {
			c.Verdict, c.AsExpected = models.Inconclusive, false
			c.InconclusiveReasons = append(c.InconclusiveReasons, "No fault ever fired, so nothing was tested.")
		}
		c.Logs = nil
		cases = append(cases, *c)
	}
	result := &models.Result{
		Format: models.Format, Command: s.name, Seed: s.Seed, Searches: []models.Search{evidence}, Cases: cases,
		Stats: models.Stats{Runs: t.runs, Steps: t.roundTrips, Seconds: time.Since(s.startedAt).Seconds()},
	}
	runner.ApplyAudit(&audit, result)
	runner.NoteUnconfirmedRuns(result, t.unconfirmed)
	return result, cmp.Or(failure, err)
}

// buildFindingCases returns a case for each finding. It shrinks the simulated ones.
func (s *searcher) buildFindingCases(ctx context.Context) ([]models.Case, error) {
	causes := slices.Collect(maps.Keys(s.findings))
	cases := make([]models.Case, len(causes))
	err := runner.RunEach(ctx, s.Jobs, len(causes), func(ctx context.Context, w *runner.Worker, i int) error {
		f := s.findings[causes[i]]
		if f.witnessCase == nil {
			f.scenario.Name = formatWitnessName(causes[i])
			witnessCase, isRacy, err := shrink.Minimize(ctx, w.UseFactory(s.factory), s.constraints(), f.scenario, causes[i].kind)
			if err != nil {
				return err
			}
			f.witnessCase, f.isRacy = &witnessCase, isRacy
		}
		cases[i] = f.buildCase(causes[i])
		return nil
	})
	if err != nil {
		return nil, err
	}
	models.SortCases(cases)
	return cases, nil
}

func collectNonZero[K ~uint8](counts []int) map[K]int {
	nonZero := map[K]int{}
	for kind, count := range counts {
		if count > 0 {
			nonZero[K(kind)] = count
		}
	}
	return nonZero
}

func describeWorkload(w *scenarios.Workload) string {
	text := format.Count(w.Operations, "operation") + ", " + format.Count(max(w.Keys, 1), "key") + ", " + format.Count(max(w.Clients, 1), "client")
	if len(w.Messages) > 0 && slices.Max(w.Messages) > 1 {
		text += ", up to " + format.Count(slices.Max(w.Messages), "message") + " each"
	}
	if len(w.Rollback) > 0 {
		text += ", " + format.Count(len(w.Rollback), "rollback")
	}
	return text
}
