package commitgap

import (
	"cmp"
	"fmt"
	"runtime"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/internal/search"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/sim"
	"github.com/commitgap/commitgap/strategies"
)

// An Option configures a check. Each corresponds to the command-line flag of the same name.
type Option func(*config)

type config struct {
	search.Config
	newFactory func(strategies.Strategy) (driver.EnvironmentFactory, error)
	timeout    time.Duration
	outputDir  string
}

func configure(s strategies.Strategy, options []Option) (*config, driver.EnvironmentFactory, error) {
	c := &config{newFactory: sim.NewFactory}
	c.Jobs = runtime.GOMAXPROCS(0)
	for _, option := range options {
		option(c)
	}
	if err := cmp.Or(
		checkNonNegative("Runs", c.Runs), checkNonNegative("Faults", c.Faults),
		checkNonNegative("Outage", c.Outage), checkNonNegative("Time", c.timeout),
	); err != nil {
		return c, nil, err
	}
	factory, err := c.newFactory(s)
	return c, factory, err
}

func checkNonNegative[N int | time.Duration](option string, value N) error {
	if value < 0 {
		return fmt.Errorf("option %s must be >= 0, got %v", option, value)
	}
	return nil
}

// PerKeyOrder adds to the contract that each key's messages are delivered in commit order.
func PerKeyOrder() Option { return func(c *config) { c.Base.Contract.Order = models.PerKey } }

// ExactlyOnce adds to the contract that no message is delivered twice.
func ExactlyOnce() Option { return func(c *config) { c.Base.Contract.Delivery = models.ExactlyOnce } }

// Faults sets the maximum number of faults in one run of a search.
func Faults(maxFaults int) Option { return func(c *config) { c.Faults = maxFaults } }

// Only restricts a search to the given fault kinds.
func Only(kinds ...faults.Kind) Option { return func(c *config) { c.Only = kinds } }

// Outage limits the total duration of the faults in one run of a search.
func Outage(maxOutage time.Duration) Option { return func(c *config) { c.Outage = maxOutage } }

// Workload restricts a search to one workload.
func Workload(w scenarios.Workload) Option { return func(c *config) { c.Base.Workload = w } }

// Timers restricts a search to one set of timers, such as [models.StockTimers].
func Timers(t models.Timers) Option { return func(c *config) { c.Base.Timers = t } }

// Runs sets the number of runs that [Fuzz] makes.
func Runs(n int) Option { return func(c *config) { c.Runs = n } }

// Seed sets the random seed of [Fuzz].
func Seed(seed uint64) Option { return func(c *config) { c.Seed = seed } }

// Time sets a timeout for [Run], [Explore] or [Fuzz]. Reaching it fails the test, except in Fuzz.
func Time(timeout time.Duration) Option { return func(c *config) { c.timeout = timeout } }

// Jobs sets the number of concurrent runs. The default is one per core.
func Jobs(n int) Option { return func(c *config) { c.Jobs = n } }

// Out makes [Run], [Explore] or [Fuzz] write reports, witnesses and histories to the directory dir.
func Out(dir string) Option { return func(c *config) { c.outputDir = dir } }

// A Lab provides real servers. Package live creates one.
type Lab interface {
	Stage(strategies.Strategy) (driver.EnvironmentFactory, error)
}

// On runs a check on lab's real servers instead of the simulator.
func On(lab Lab) Option { return func(c *config) { c.newFactory = lab.Stage } }
