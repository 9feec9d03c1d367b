package main

import (
	"github.com/spf13/cobra"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

var errNoLive = inputErrorf("real servers need process groups and SIGSTOP, which Windows lacks: use WSL 2, or the simulator")

func runIfChildProcess() {}

// listDatabases returns the databases of the built-in strategies, so that their witnesses run in the simulator.
func listDatabases() []string { return []string{models.Postgres.String(), models.MySQL.String()} }

type labsByDatabase struct{}

func (*factoryCache) newLiveFactory(strategies.Strategy, models.Database) (driver.EnvironmentFactory, error) {
	return nil, errNoLive
}

func (*factoryCache) newServiceFactory(bool) (driver.EnvironmentFactory, error) {
	return nil, errNoLive
}

func (*factoryCache) close() (map[string]string, error) { return nil, nil }

func (s *session) loadService() error {
	if s.servicePath != "" {
		return errNoLive
	}
	return nil
}

func (*session) runDoctor(*cobra.Command, []string) error { return errNoLive }
