package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/planner"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/internal/search"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// defaultServiceFuzzTime allows for a start and a few dozen runs.
const defaultServiceFuzzTime = 5 * time.Minute

// resolveServiceScenario gives a scenario the service's deadline and contract. A scenario may have a stricter contract,
// as a witness found with --order does. Only a scenario that is not a witness may set its own deadline.
func (s *session) resolveServiceScenario(scenario *scenarios.Scenario) error {
	if scenario.World == models.Sim {
		return scenario.Source.Errorf("world", "this scenario requires world sim, where a service cannot run")
	}
	c := &scenario.Contract
	c.Delivery, c.Order = max(c.Delivery, s.serviceFile.Contract.Delivery), max(c.Order, s.serviceFile.Contract.Order)
	s.overrideContract(c)
	if scenario.Service != "" || scenario.Timers.Deadline == 0 {
		scenario.Timers.Deadline = s.serviceFile.Deadline
	}
	scenario.Database = s.serviceFile.Database
	if scenario.Workload.Operations == 0 {
		return nil
	}
	return runner.ResolveScenario(runner.ServiceSubject(s.serviceFile), scenario)
}

// runService implements run --service. Without args, it runs smoke scenarios built from the service's steps.
func (s *session) runService(ctx context.Context, cache *factoryCache, args []string) (*models.Result, error) {
	var list []scenarios.Scenario
	for _, arg := range args {
		loaded, builtIn, err := loadScenarios(arg)
		if err != nil {
			return nil, err
		}
		for _, scenario := range loaded {
			if builtIn || len(scenario.Strategies) > 0 { // its expectations are for strategies, even if the service has a strategy's name
				scenario.Expect, scenario.May = nil, nil
			}
			if err := s.resolveServiceScenario(&scenario); err == nil {
				list = append(list, scenario)
			} else if !builtIn || len(loaded) == 1 {
				return nil, err
			}
		}
	}
	if len(args) > 0 && len(list) == 0 {
		return nil, inputErrorf("no scenario in %s matches the processes of %s", strings.Join(args, ", "), s.serviceFile.Name)
	}
	factory, err := cache.newServiceFactory(len(args) == 0)
	if err != nil {
		return nil, err
	}
	if len(args) == 0 {
		var base scenarios.Scenario
		if err := s.resolveServiceScenario(&base); err != nil {
			return nil, err
		}
		if list, err = planner.BuildSmokeScenarios(ctx, factory, base); ctx.Err() != nil {
			return &models.Result{Incomplete: "stopped before the first case"}, nil
		} else if err != nil {
			return nil, err
		}
	}
	jobs := make([]runner.Job, len(list))
	for i, scenario := range list {
		jobs[i] = runner.Job{Factory: factory, Scenario: scenario}
		s.addScenarioToPlan(factory, scenario)
	}
	return runner.Run(ctx, jobs, s.newRunOptions(models.Live))
}

func (s *session) newServiceSearchFactories(cache *factoryCache, config *search.Config) ([]driver.EnvironmentFactory, error) {
	if err := s.resolveServiceScenario(&config.Base); err != nil {
		return nil, err
	}
	config.Known = s.serviceFile.Known
	factory, err := cache.newServiceFactory(true)
	return []driver.EnvironmentFactory{factory}, err
}

// markKnownFindings marks the findings that the service file accepts, and adds a note for each known one that was tested and not found.
func (s *session) markKnownFindings(result *models.Result) {
	if s.serviceFile == nil || len(result.Cases) == 0 {
		return
	}
	var matchedIndexes []int
	for i := range result.Cases {
		matchedIndexes = append(matchedIndexes, search.MarkKnown(s.serviceFile.Known, &result.Cases[i])...)
	}
	isFullSearch := result.Command == "explore" && result.Incomplete == "" && s.shard.Of == 0 && !s.changed("only") && !s.changed("outage")
	for i, k := range s.serviceFile.Known {
		wasTested := isFullSearch || result.Command == "run" && slices.ContainsFunc(result.Cases, func(c models.Case) bool {
			return c.Verdict != models.Inconclusive && len(c.Faults) > 0 && search.MatchesKnownFault(k, c.History)
		})
		if wasTested && !slices.Contains(matchedIndexes, i) {
			last, source := &result.Cases[len(result.Cases)-1], s.serviceFile.Source
			line := cmp.Or(source.Lines[fmt.Sprintf("known[%d]", i)], source.Lines["known"])
			last.Notes = append(last.Notes, fmt.Sprintf(
				"The known finding at %s:%d (%s) was not found this time. If it is fixed, remove it, so that a regression fails the run.",
				source.File, line, k.Kind))
		}
	}
}

func (s *session) isKnownFinding(c *models.Case) bool {
	search.MarkKnown(s.serviceFile.Known, c)
	return c.Known
}
