package main

import (
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/sim"
	"github.com/commitgap/commitgap/strategies"
)

// factoryCache creates one environment factory for each strategy, world and database, and owns their real servers.
type factoryCache struct {
	session     *session
	labs        labsByDatabase
	isBenchmark bool // the servers flush to disk, and a run without faults bypasses the proxies
	factories   map[factoryKey]driver.EnvironmentFactory
}

type factoryKey struct {
	name     string
	world    models.World
	database models.Database
}

func (s *session) newFactoryCache() *factoryCache {
	return &factoryCache{session: s, factories: map[factoryKey]driver.EnvironmentFactory{}}
}

func (cache *factoryCache) getFactory(strategy strategies.Strategy, world models.World, database models.Database) (factory driver.EnvironmentFactory, err error) {
	key := factoryKey{strategy.Name, world, database}
	switch {
	case cache.factories[key] != nil:
		return cache.factories[key], nil
	case world != models.Live && cache.session.changed("db") && database != models.Postgres:
		return nil, inputErrorf("the simulator models PostgreSQL only: add --world live to run on %s", database)
	case world != models.Live:
		factory, err = sim.NewFactory(strategy)
	case strategy.PostgresOnly && database != models.Postgres:
		return nil, inputErrorf("%s reads transaction ids and the snapshot horizon, which only PostgreSQL has", strategy.Name)
	default:
		factory, err = cache.newLiveFactory(strategy, database)
	}
	cache.factories[key] = factory
	return factory, err
}
