package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/catalog"
)

func (s *session) newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [SUITE | SUITE/SCENARIO | FILE | DIRECTORY ...]",
		Short: "Run scenarios; with none, the built-in suite core",
		Example: `  commitgap run
  commitgap run core/crash-after-commit --strategy kafka-sync --world live
  commitgap run outages --out results
  commitgap run results/witnesses
  commitgap run --service commitgap.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			return s.runAndReport(cmd, func(ctx context.Context, cache *factoryCache) (*models.Result, error) {
				return s.runScenarios(ctx, cache, args)
			})
		},
	}
	s.addRunFlags(cmd, "the seed of the simulator's schedule; 0 selects the default schedule, with no jitter")
	return cmd
}

func (s *session) runScenarios(ctx context.Context, cache *factoryCache, args []string) (*models.Result, error) {
	if s.serviceFile != nil {
		return s.runService(ctx, cache, args)
	}
	load := loadScenarios
	if len(args) == 0 {
		args = []string{"core"}
		load = loadSuite // whatever the working directory contains
	}
	var jobs []runner.Job
	for _, arg := range args {
		list, builtIn, err := load(arg)
		if err != nil {
			return nil, err
		}
		for _, scenario := range list {
			scenarioJobs, err := s.buildJobs(cache, scenario, builtIn && len(list) > 1)
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, scenarioJobs...)
		}
	}
	if len(jobs) == 0 {
		return nil, inputErrorf("no scenario in %s matches --strategy and --world", strings.Join(args, ", "))
	}
	world := models.Sim
	for _, job := range jobs {
		world = max(world, job.Factory.World())
		s.addScenarioToPlan(job.Factory, job.Scenario)
	}
	return runner.Run(ctx, jobs, s.newRunOptions(world))
}

// loadScenarios returns the scenarios that an argument names. A path takes precedence over a suite of the same name only if it
// has a scenario.
func loadScenarios(arg string) (list []scenarios.Scenario, builtIn bool, err error) {
	suite, name, hasSlash := strings.Cut(arg, "/")
	_, statErr := os.Stat(arg)
	isPath := statErr == nil || strings.ContainsAny(arg, `./\`)
	if slices.Contains(scenarios.Suites(), strings.ToLower(suite)) {
		isPath = statErr == nil && (hasSlash && name == "" || scenarios.HasScenario(arg))
	}
	if !isPath {
		return loadSuite(arg)
	}
	list, err = scenarios.Load(arg)
	for i := 0; i < len(list) && err == nil; i++ {
		err = list[i].CheckDatabase(listDatabases())
	}
	return list, false, asInputError(err)
}

// loadSuite returns the built-in scenarios that arg names, as SUITE or SUITE/SCENARIO.
func loadSuite(arg string) (list []scenarios.Scenario, builtIn bool, err error) {
	suite, name, named := strings.Cut(arg, "/")
	if list, err = scenarios.Suite(suite); err != nil {
		return nil, true, inputErrorf("there is no file or directory %q, and an %w", arg, err)
	}
	if !named {
		return list, true, nil
	}
	valid := make([]string, len(list))
	for i := range list {
		valid[i] = list[i].Name
	}
	i, err := enum.Find("scenario", name, valid)
	return list[i : i+1], true, asInputError(err)
}

// buildJobs returns a job for each of a scenario's subjects. In a suite, flags filter the scenarios; elsewhere they override.
func (s *session) buildJobs(cache *factoryCache, scenario scenarios.Scenario, inSuite bool) ([]runner.Job, error) {
	s.overrideScenario(&scenario)
	if s.changed("seed") {
		scenario.Seed = s.seed
	}
	world := cmp.Or(s.world, scenario.World, models.Sim)
	if scenario.World != 0 && scenario.World != world {
		if inSuite {
			return nil, nil
		}
		return nil, scenario.Source.Errorf("world", "this scenario requires world %s, but --world is %s", scenario.World, world)
	}
	subjects, err := s.selectStrategies(&scenario, inSuite)
	if err != nil {
		return nil, err
	}
	var jobs []runner.Job
	for _, strategy := range subjects {
		// An error in the file is reported before a missing prerequisite.
		if err := runner.ResolveScenario(driver.SubjectOf(strategy), new(scenario)); err != nil {
			return nil, err
		}
		factory, err := cache.getFactory(strategy, world, scenario.Database)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, runner.Job{Factory: factory, Scenario: scenario})
	}
	return jobs, nil
}

func (s *session) selectStrategies(scenario *scenarios.Scenario, inSuite bool) ([]strategies.Strategy, error) {
	if scenario.Service != "" {
		return nil, scenario.Source.Errorf("service", "this scenario is for the service %q: pass its file with --service", scenario.Service)
	}
	listed, err := findListedStrategies(scenario)
	if err != nil {
		return nil, err
	}
	selected, err := s.findSelectedStrategies()
	switch {
	case err != nil:
		return nil, err
	case len(selected) > 0 && inSuite:
		return slices.DeleteFunc(selected, func(c strategies.Strategy) bool {
			return !slices.Contains(scenario.Strategies, findSuiteName(c, scenario))
		}), nil
	case len(selected) > 0:
		return selected, nil
	case len(listed) > 0:
		return listed, nil
	}
	// A scenario that names no strategy applies to each main strategy that has its target processes.
	var resolveErr error
	compatible := slices.DeleteFunc(catalog.Main(), func(c strategies.Strategy) bool {
		err := runner.ResolveScenario(driver.SubjectOf(c), new(*scenario))
		if resolveErr == nil || len(c.Processes) > 1 {
			resolveErr = err // a strategy with a relay has the most names to suggest
		}
		return err != nil
	})
	if len(compatible) == 0 {
		return nil, resolveErr
	}
	return compatible, nil
}

// findSuiteName returns the name under which a suite lists a strategy: its own, or for a variant that of its family.
func findSuiteName(strategy strategies.Strategy, scenario *scenarios.Scenario) string {
	isMain := slices.ContainsFunc(catalog.Main(), func(m strategies.Strategy) bool { return m.Name == strategy.Name })
	if isMain || slices.Contains(scenario.Strategies, strategy.Name) {
		return strategy.Name
	}
	family, _, _ := strings.Cut(strategy.Name, "/")
	return family
}

// findListedStrategies returns the strategies that a scenario lists. It also validates the names in expect and may.
func findListedStrategies(scenario *scenarios.Scenario) (listed []strategies.Strategy, err error) {
	for i, name := range scenario.Strategies {
		strategy, err := catalog.Find(name)
		if err != nil {
			return nil, scenario.Source.Errorf(fmt.Sprintf("strategies[%d]", i), "%v", err)
		}
		listed = append(listed, strategy)
	}
	for key, kinds := range map[string]map[string]models.Kinds{"expect": scenario.Expect, "may": scenario.May} {
		for name := range kinds {
			if _, err := catalog.Find(name); err != nil {
				return nil, scenario.Source.Errorf(key+"."+name, "%v", err)
			}
		}
	}
	return listed, nil
}

func (f *flags) findSelectedStrategies() (selected []strategies.Strategy, err error) {
	for _, name := range f.strategies {
		strategy, err := catalog.Find(strings.TrimSpace(name))
		if err != nil {
			return nil, inputErrorf("--strategy: %w", err)
		}
		if !slices.ContainsFunc(selected, func(c strategies.Strategy) bool { return c.Name == strategy.Name }) {
			selected = append(selected, strategy)
		}
	}
	return selected, nil
}
