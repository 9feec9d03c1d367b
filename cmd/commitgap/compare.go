package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/commitgap/commitgap/internal/compare"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/sim"
)

// defaultComparedStrategies are the four main strategies, a common half-message variant, and a control.
var defaultComparedStrategies = []string{"half-message", "half-message/check-only", "outbox", "cdc", "kafka-sync", "dual-write"}

func (s *session) newCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "compare", Short: "Compare the guarantees and costs of strategies", Args: cobra.NoArgs,
		Long: `Compare the guarantees and costs of strategies, and report which satisfy a contract. Guarantees are found by
exploring in the simulator. With --world live, costs are also measured on real servers, which takes a few minutes.

The exit status is 0 once the comparison is complete, even with contract violations, and 3 if it is inconclusive.`,
		Example: `  commitgap compare
  commitgap compare --order per-key --strategy outbox,cdc,half-message
  commitgap compare --world live --out results`,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.runAndReport(cmd, s.runComparison) },
	}
	s.addStrategyFlag(cmd)
	s.addWorldFlags(cmd)
	s.addContractFlags(cmd)
	s.addOutputFlags(cmd)
	cmd.Flags().IntVar(&s.jobs, "jobs", 0, "strategies to run in parallel (default one per core); benchmark runs are always sequential")
	cmd.Flags().SortFlags = false
	return cmd
}

func (s *session) runComparison(ctx context.Context, cache *factoryCache) (*models.Result, error) {
	if len(s.strategies) == 0 {
		s.strategies = defaultComparedStrategies
	}
	selected, err := s.findSelectedStrategies()
	if err != nil {
		return nil, err
	}
	world := cmp.Or(s.world, models.Sim)
	cache.isBenchmark = true
	subjects := make([]compare.Subject, len(selected))
	for i, strategy := range selected {
		factory, err := cache.getFactory(strategy, world, s.db.Database)
		if err != nil {
			return nil, err
		}
		subjects[i] = compare.Subject{Needs: strategy.Needs, Sim: factory}
		if world == models.Live {
			subjects[i].Live = factory
			if subjects[i].Sim, err = sim.NewFactory(strategy); err != nil {
				return nil, err
			}
		}
	}
	options := s.newRunOptions(world)
	return compare.Run(ctx, subjects, compare.Options{Contract: s.contract, Jobs: options.Jobs, Progress: options.Progress})
}
