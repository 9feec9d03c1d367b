// Package adapters is the one list of the databases and brokers that commitgap supports. Each is a subpackage.
package adapters

import (
	"slices"

	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters/kafka"
	"github.com/commitgap/commitgap/live/internal/adapters/mysql"
	"github.com/commitgap/commitgap/live/internal/adapters/postgres"
	"github.com/commitgap/commitgap/live/internal/adapters/rocketmq"
	"github.com/commitgap/commitgap/live/internal/launcher"
)

// The first of each list is the default.
var (
	databases = []adapter.Database{postgres.Adapter{}, mysql.Adapter{}}
	brokers   = []adapter.Broker{kafka.Adapter{}, rocketmq.Adapter{}}
)

// RegisterBroker adds a test's broker. Call it from TestMain, before any other use of this package.
func RegisterBroker(broker adapter.Broker) { brokers = append(brokers, broker) }

// Databases returns every database, the default first.
func Databases() []adapter.Database { return slices.Clone(databases) }

// Brokers returns every broker, the default first.
func Brokers() []adapter.Broker { return slices.Clone(brokers) }

// FindDatabase returns the database with that name.
func FindDatabase(name string) (adapter.Database, error) {
	return findByName("database", name, databases)
}

// FindBroker returns the broker with that name.
func FindBroker(name string) (adapter.Broker, error) { return findByName("broker", name, brokers) }

func findByName[S adapter.Server](kind, name string, servers []S) (found S, err error) {
	var names []string
	for _, server := range servers {
		names = append(names, server.Name())
	}
	index, err := enum.Find(kind, name, names)
	if err != nil {
		return found, err
	}
	return servers[index], nil
}

// ListDefinitions returns the launcher definitions of the databases, and then of the brokers.
func ListDefinitions() (definitions []*launcher.Definition) {
	for _, database := range databases {
		definitions = append(definitions, database.Definition())
	}
	for _, broker := range brokers {
		definitions = append(definitions, broker.Definition())
	}
	return definitions
}
