package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/planner"
	"github.com/commitgap/commitgap/internal/search"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

const defaultFuzzTime = 10 * time.Second

// searchFlags holds the options of explore and fuzz.
type searchFlags struct {
	faults int
	only   []string
	outage faults.Duration
	runs   int

	isTimeBound bool
}

func (f *searchFlags) register(cmd *cobra.Command, defaultFaultCount int) {
	cmd.Flags().IntVar(&f.faults, "faults", defaultFaultCount, "the maximum number of faults in one run")
	cmd.Flags().StringSliceVar(&f.only, "only", nil, "use only these `faults`: kill, pause, drop, hold, partition, slow, kill-server")
	cmd.Flags().TextVar(&f.outage, "outage", faults.Duration(0), "the maximum total `duration` of a run's faults (default no limit)")
	var kinds []string
	for _, kind := range faults.Kinds() {
		kinds = append(kinds, kind.String())
	}
	registerCompletion(cmd, "only", kinds...)
}

func (s *session) newExploreCommand() *cobra.Command {
	var f searchFlags
	cmd := &cobra.Command{
		Use: "explore [FILE]", Short: "Try every fault at every step, and shrink what fails", Args: cobra.MaximumNArgs(1),
		Long: "Try every fault at every step of a small workload, or of the one in a scenario FILE, and shrink what fails.",
		Example: `  commitgap explore --strategy kafka-sync
  commitgap explore --strategy outbox,cdc --faults 2 --order per-key
  commitgap explore --service commitgap.yaml --time 10m --out results`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.faults < 1 || f.faults > planner.MaxExploreFaults {
				return inputErrorf("--faults must be 1 or 2, not %d; for more, use 'commitgap fuzz'", f.faults)
			}
			return s.runAndReport(cmd, func(ctx context.Context, cache *factoryCache) (*models.Result, error) {
				return s.runSearch(ctx, cache, args, &f, func(ctx context.Context, factory driver.EnvironmentFactory, config search.Config, _ int) (*models.Result, error) {
					config.Base.Seed = cmp.Or(s.seed, config.Base.Seed)
					return search.Explore(ctx, factory, config)
				})
			})
		},
	}
	s.addRunFlags(cmd, "the seed of the simulator's schedule; 0 selects the default schedule, with no jitter")
	f.register(cmd, 1)
	return cmd
}

func (s *session) newFuzzCommand() *cobra.Command {
	var f searchFlags
	cmd := &cobra.Command{
		Use: "fuzz [FILE]", Short: "Generate workloads, faults, timers and schedules from a seed", Args: cobra.MaximumNArgs(1),
		Long: `Generate workloads, faults, timers and schedules from a seed, and shrink what fails. Given a scenario FILE, it keeps
that file's workload, contract and timers. With neither --runs nor --time, it stops after 10 s, or for a
service after 5 minutes.`,
		Example: `  commitgap fuzz --strategy outbox/id-cursor
  commitgap fuzz --strategy half-message --outage 1s --runs 1000000 --seed 7
  commitgap fuzz --strategy cdc --world live --time 5m --only kill,kill-server`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := s.resolveFuzzFlags(&f); err != nil {
				return err
			}
			return s.runAndReport(cmd, func(ctx context.Context, cache *factoryCache) (*models.Result, error) {
				return s.runSearch(ctx, cache, args, &f, s.fuzzSubject)
			})
		},
	}
	s.addRunFlags(cmd, "the random seed (default a new one, which is printed)")
	f.register(cmd, 3)
	cmd.Flags().IntVar(&f.runs, "runs", 0, "stop after this many runs of each subject")
	return cmd
}

func (s *session) resolveFuzzFlags(f *searchFlags) error {
	switch {
	case f.faults < 1 || f.faults > limits.Faults:
		return inputErrorf("--faults must be from 1 to %d, not %d", limits.Faults, f.faults)
	case s.changed("runs") && f.runs < 1:
		return inputErrorf("--runs must be at least 1, not %d", f.runs)
	case s.shard.Of > 0 && !s.changed("seed"):
		return inputErrorf("--shard requires --seed, with the same value in every shard")
	case f.runs == 0 && !s.changed("time") && s.servicePath != "":
		s.timeout = faults.Duration(defaultServiceFuzzTime)
	case f.runs == 0 && !s.changed("time"):
		s.timeout = faults.Duration(defaultFuzzTime)
	}
	f.isTimeBound = f.runs == 0
	if !s.changed("seed") {
		s.seed = 1 + rand.Uint64N(1_000_000_000)
	}
	return nil
}

// fuzzSubject gives each remaining subject an equal share of the time.
func (s *session) fuzzSubject(ctx context.Context, factory driver.EnvironmentFactory, config search.Config, remaining int) (*models.Result, error) {
	if deadline, ok := ctx.Deadline(); ok && config.Runs == 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, time.Until(deadline)/time.Duration(remaining))
		defer cancel()
	}
	config.Seed = s.seed
	if factory.World() == models.Live {
		s.progress.printLine(fmt.Sprintf("Fuzzing %s with seed %d.", factory.Subject().Name, s.seed))
	}
	return search.Fuzz(ctx, factory, config)
}

// A searchFunc searches one subject. remaining counts it and the subjects after it.
type searchFunc func(ctx context.Context, factory driver.EnvironmentFactory, config search.Config, remaining int) (*models.Result, error)

func (s *session) runSearch(ctx context.Context, cache *factoryCache, args []string, f *searchFlags, searchSubject searchFunc) (*models.Result, error) {
	config := search.Config{Faults: f.faults, Outage: time.Duration(f.outage), Runs: f.runs}
	if s.changed("outage") && f.outage == 0 {
		return nil, inputErrorf("--outage must be more than 0")
	}
	for _, name := range f.only {
		var kind faults.Kind
		if err := kind.UnmarshalText([]byte(strings.TrimSpace(name))); err != nil {
			return nil, inputErrorf("--only: %w", err)
		}
		config.Only = append(config.Only, kind)
	}
	var err error
	if config.Base, err = loadBaseScenario(args); err != nil {
		return nil, err
	}
	s.overrideScenario(&config.Base)
	factories, err := s.newSearchFactories(cache, &config)
	if err != nil {
		return nil, err
	}
	config.Options = s.newRunOptions(factories[0].World())
	config.OnFinding = s.printFinding

	var timeBudget faults.Duration // it determines the work only of a fuzz without --runs
	if f.isTimeBound {
		timeBudget = s.timeout
	}

	total := &models.Result{Format: models.Format, Cases: []models.Case{}}
	for i, factory := range factories {
		s.addScenarioToPlan(factory, config.Base, *f, s.seed, timeBudget)
		result, err := searchSubject(ctx, factory, config, len(factories)-i)
		if result != nil {
			appendResult(total, result, i)
		}
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

func loadBaseScenario(args []string) (scenarios.Scenario, error) {
	if len(args) == 0 {
		return scenarios.Scenario{}, nil
	}
	list, _, err := loadScenarios(args[0])
	if err != nil {
		return scenarios.Scenario{}, err
	}
	if len(list) != 1 {
		return scenarios.Scenario{}, inputErrorf("%s has %d scenarios, and a search starts from one", args[0], len(list))
	}
	return list[0], nil
}

// newSearchFactories returns an environment factory for each subject to search.
func (s *session) newSearchFactories(cache *factoryCache, config *search.Config) ([]driver.EnvironmentFactory, error) {
	if s.serviceFile != nil {
		return s.newServiceSearchFactories(cache, config)
	}
	base := &config.Base
	if len(s.strategies) == 0 && len(base.Strategies) == 0 {
		return nil, inputErrorf("--strategy NAME or --service FILE is required; 'commitgap list' prints the names")
	}
	subjects, err := s.selectStrategies(base, false)
	if err != nil {
		return nil, err
	}
	factories := make([]driver.EnvironmentFactory, len(subjects))
	for i, strategy := range subjects {
		if factories[i], err = cache.getFactory(strategy, cmp.Or(s.world, base.World, models.Sim), base.Database); err != nil {
			return nil, err
		}
	}
	return factories, nil
}

// appendResult appends one subject's result to the command's.
func appendResult(total, part *models.Result, order int) {
	for _, c := range part.Cases {
		c.Order = order
		total.Cases = append(total.Cases, c)
	}
	total.Searches = append(total.Searches, part.Searches...)
	total.Unchecked = append(total.Unchecked, part.Unchecked...)
	total.Seed, total.Incomplete = part.Seed, cmp.Or(total.Incomplete, part.Incomplete)
	total.Stats.Add(part.Stats)
}

// printFinding announces a finding during the search. The summary explains it.
func (s *session) printFinding(c models.Case) {
	line := fmt.Sprintf("Found [%s]: %s", c.Group.Kind, c.Scenario)
	if s.serviceFile != nil && s.isKnownFinding(&c) {
		line += " (known)"
	}
	s.progress.printLine(line)
}
