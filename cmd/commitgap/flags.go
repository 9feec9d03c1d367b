package main

import (
	"fmt"
	"runtime"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/strategies/catalog"
)

// liveJobsPerCore is high because a run on real servers mostly waits for timers. With six, the cores
// saturate, and a witness that needs a window of 400 ms misses it.
const liveJobsPerCore, maxLiveJobs = 4, 12

// flags holds the options that the commands share.
type flags struct {
	changed func(name string) bool

	strategies    []string
	servicePath   string
	world         models.World
	db            databaseFlag
	serverRuntime string
	versions      map[string]string

	contract  models.Contract
	seed      uint64
	timeout   faults.Duration
	jobs      int
	failFast  bool
	shard     shardFlag
	outputDir string
	verbose   bool
}

// A shardFlag is a flag of the form I/N.
type shardFlag models.Shard

func (s shardFlag) MarshalText() ([]byte, error) {
	if s.Of == 0 {
		return nil, nil
	}
	return fmt.Appendf(nil, "%d/%d", s.Index, s.Of), nil
}

func (s *shardFlag) UnmarshalText(text []byte) error {
	index, of, _ := strings.Cut(string(text), "/")
	s.Index, _ = strconv.Atoi(index)
	s.Of, _ = strconv.Atoi(of)
	if s.Index < 1 || s.Index > s.Of {
		return fmt.Errorf("write I/N with I from 1 to N, such as 2/4")
	}
	if s.Of > limits.Shards {
		return fmt.Errorf("more than the limit of %d shards", limits.Shards)
	}
	return nil
}

// A databaseFlag is a flag whose value is a supported database.
type databaseFlag struct{ models.Database }

func (d *databaseFlag) UnmarshalText(text []byte) error {
	if _, err := enum.Find("database", string(text), listDatabases()); err != nil {
		return err
	}
	return d.Database.UnmarshalText(text)
}

func registerCompletion(cmd *cobra.Command, flag string, values ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)))
}

func (f *flags) addStrategyFlag(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.strategies, "strategy", nil, "built-in strategies to test, by `name`; see 'commitgap list'")
	var names []string
	for _, s := range catalog.All() {
		names = append(names, s.Name)
	}
	registerCompletion(cmd, "strategy", names...)
}

func (f *flags) addServiceFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.servicePath, "service", "", "test your own service, as this `file` describes it")
}

func (f *flags) addWorldFlags(cmd *cobra.Command) {
	cmd.Flags().TextVar(&f.world, "world", models.World(0), "`sim` or live (default sim; live for a service)")
	registerCompletion(cmd, "world", "sim", "live")
	f.addServerFlags(cmd)
}

func (f *flags) addServerFlags(cmd *cobra.Command) {
	cmd.Flags().TextVar(&f.db, "db", databaseFlag{}, "the live `database`: "+strings.Join(listDatabases(), " or "))
	cmd.Flags().StringVar(&f.serverRuntime, "servers", "auto", "`how` live servers run: auto, native or docker")
	cmd.Flags().StringToStringVar(&f.versions, "server", nil, "another version or image, as `name=version`, such as kafka=4.1.0")
	registerCompletion(cmd, "db", listDatabases()...)
	registerCompletion(cmd, "servers", "auto", "native", "docker")
}

func (f *flags) addContractFlags(cmd *cobra.Command) {
	cmd.Flags().TextVar(&f.contract.Delivery, "delivery", models.AtLeastOnce, "the delivery `guarantee` to check: at-least-once or exactly-once")
	cmd.Flags().TextVar(&f.contract.Order, "order", models.Unordered, "the `order` to check: none or per-key")
	registerCompletion(cmd, "delivery", "at-least-once", "exactly-once")
	registerCompletion(cmd, "order", "none", "per-key")
}

func (f *flags) addOutputFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.outputDir, "out", "", "write reports, witnesses and histories to this `directory`")
	cmd.Flags().BoolVarP(&f.verbose, "verbose", "v", false, "explain every finding, the expected ones too")
}

// addRunFlags adds the flags that run, explore and fuzz share.
func (f *flags) addRunFlags(cmd *cobra.Command, seedUsage string) {
	f.addStrategyFlag(cmd)
	f.addServiceFlag(cmd)
	f.addWorldFlags(cmd)
	f.addContractFlags(cmd)
	f.addOutputFlags(cmd)
	cmd.Flags().Uint64Var(&f.seed, "seed", 0, seedUsage)
	cmd.Flags().TextVar(&f.timeout, "time", faults.Duration(0), "stop after this `duration`, such as 90s")
	cmd.Flags().IntVar(&f.jobs, "jobs", 0, "parallel runs (default one per core; four per core on real servers; for a service, by its start cost)")
	cmd.Flags().BoolVar(&f.failFast, "fail-fast", false, "stop at the first finding that the service file does not list as known")
	cmd.Flags().TextVar(&f.shard, "shard", shardFlag{}, "run only shard `I/N`; 'commitgap report' merges the shards")
	cmd.Flags().SortFlags = false
}

// overrideScenario replaces the scenario's values with the flags that are set.
func (f *flags) overrideScenario(s *scenarios.Scenario) {
	f.overrideContract(&s.Contract)
	if f.changed("db") {
		s.Database = f.db.Database
	}
}

func (f *flags) overrideContract(c *models.Contract) {
	if f.changed("delivery") {
		c.Delivery = f.contract.Delivery
	}
	if f.changed("order") {
		c.Order = f.contract.Order
	}
}

func (f *flags) validate() error {
	switch {
	case f.jobs < 0 || f.jobs > limits.Jobs:
		return inputErrorf("--jobs must be from 1 to %d, not %d", limits.Jobs, f.jobs)
	case f.servicePath != "" && len(f.strategies) > 0:
		return inputErrorf("pass --strategy or --service, not both")
	case f.servicePath != "" && f.world == models.Sim:
		return inputErrorf("--service cannot be combined with --world sim: a service runs only on real servers")
	case f.changed("time") && f.timeout == 0:
		return inputErrorf("--time must be more than 0")
	}
	return nil
}

func (s *session) newRunOptions(world models.World) runner.Options {
	jobs, cores := s.jobs, runtime.GOMAXPROCS(0)
	switch {
	case jobs == 0 && s.servicePath != "":
		jobs = limits.Jobs // the service's factory chooses
	case jobs == 0 && world == models.Live:
		jobs = min(liveJobsPerCore*cores, maxLiveJobs)
	case jobs == 0:
		jobs = cores
	}
	options := runner.Options{Jobs: jobs, Shard: models.Shard(s.shard), FailFast: s.failFast, Progress: s.progress.update}
	if s.serviceFile != nil {
		options.IsKnown = s.isKnownFinding
	}
	return options
}
