//go:build !windows

package main

import (
	"errors"
	"maps"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/servicefile"
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/catalog"
)

// runIfChildProcess runs a strategy's process and exits, if this process was started as one.
func runIfChildProcess() { live.Main(catalog.All()...) }

func listDatabases() []string { return servicefile.ListNames(live.Products().Databases) }

type labsByDatabase map[models.Database]*live.Lab

func (s *session) newLiveOptions(database models.Database) live.Options {
	return live.Options{Database: database, Servers: s.serverRuntime, Versions: s.versions, Progress: s.progress.printLine}
}

func (cache *factoryCache) getLab(database models.Database) (*live.Lab, error) {
	if cache.labs[database] == nil {
		options := cache.session.newLiveOptions(database)
		options.Durable, options.Direct = cache.isBenchmark, cache.isBenchmark
		lab, err := live.New(options)
		if err != nil {
			return nil, asInputError(err)
		}
		if cache.labs == nil {
			cache.labs = labsByDatabase{}
		}
		cache.labs[database] = lab
	}
	return cache.labs[database], nil
}

func (cache *factoryCache) newLiveFactory(strategy strategies.Strategy, database models.Database) (driver.EnvironmentFactory, error) {
	lab, err := cache.getLab(database)
	if err != nil {
		return nil, err
	}
	return lab.Stage(strategy)
}

// close stops the servers, and returns their descriptions by name.
func (cache *factoryCache) close() (servers map[string]string, err error) {
	servers = map[string]string{}
	for _, lab := range cache.labs {
		maps.Copy(servers, lab.Servers())
		err = errors.Join(err, lab.Close())
	}
	cache.labs = nil
	return servers, err
}
