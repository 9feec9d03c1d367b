// Package live runs scenarios on real servers: a database and a message broker. Each process is an operating system
// process, killed with SIGKILL, and its steps are decoded from its connections:
//
//	process -> protocol proxy -> toxiproxy -> server          observer -> server
//
// A program that runs Go strategies here calls [Main] first, then creates one [Lab].
package live

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/adapters"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/pool"
	"github.com/commitgap/commitgap/live/internal/service"
	"github.com/commitgap/commitgap/live/internal/strategyenv"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// Main must be called first in main or TestMain, with every strategy that is to run live. Each of a strategy's processes
// is a child that runs this executable again: there Main runs that process and never returns. Otherwise it returns at once.
func Main(list ...strategies.Strategy) { strategyenv.Main(list...) }

// Options configure a [Lab]. The zero value is the default.
type Options struct {
	Database models.Database
	// Servers is the launch mode: "auto", which is the default, "native" or "docker".
	Servers string
	// Versions overrides the version or image, by server name, such as "postgres" or "kafka".
	Versions map[string]string
	// Durable makes the database flush each commit to disk.
	Durable bool
	// Direct omits the proxies from a run with no faults, for accurate timing. Such a run has no steps.
	Direct bool
	// Progress, if set, receives a line for each slow task.
	Progress func(string)
}

func (o Options) newLauncher() (_ *launcher.Launcher, err error) {
	options := launcher.Options{Durable: o.Durable, Progress: o.Progress}
	if o.Servers != "" {
		if err := options.Mode.UnmarshalText([]byte(o.Servers)); err != nil {
			return nil, err
		}
	}
	var overrides []string
	for _, name := range slices.Sorted(maps.Keys(o.Versions)) {
		overrides = append(overrides, name+"="+o.Versions[name])
	}
	if options.Overrides, err = launcher.ParseOverrides(overrides, adapters.ListDefinitions()...); err != nil {
		return nil, err
	}
	return launcher.New(options), nil
}

// A Lab owns the servers of one command. It starts them when runs first need them, and reuses them from run to run.
// It is safe for concurrent use.
type Lab struct {
	options Options
	pool    *pool.Pool

	mu            sync.Mutex
	activeService *service.Factory
}

// New returns a lab that has started nothing yet. It fails only on invalid options.
func New(options Options) (*Lab, error) {
	serverLauncher, err := options.newLauncher()
	if err != nil {
		return nil, err
	}
	return &Lab{options: options, pool: pool.New(serverLauncher)}, nil
}

// Stage returns the environment factory for a strategy that was passed to [Main], or an error if it cannot run here.
func (l *Lab) Stage(s strategies.Strategy) (driver.EnvironmentFactory, error) {
	return strategyenv.NewFactory(l.pool, s, l.options.Database, l.options.Direct)
}

// Servers describes each server that has run, by name: its version, and its image if any.
func (l *Lab) Servers() map[string]string { return l.pool.Descriptions() }

// Close stops every server and removes its files. Call it once every run has ended.
func (l *Lab) Close() error {
	canceledCtx, cancel := context.WithCancel(context.Background())
	cancel() // servers that are about to stop need no reset
	l.replaceService(canceledCtx, nil)
	return l.pool.Close()
}
