package strategyenv

import (
	"fmt"
	"slices"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters/kafka"
	"github.com/commitgap/commitgap/live/internal/adapters/rocketmq"
	"github.com/commitgap/commitgap/live/internal/pool"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// brokerAdapters are the brokers for which [strategies.Env] has clients.
var brokerAdapters = map[models.Broker]adapter.Broker{models.Kafka: kafka.Adapter{}, models.RocketMQ: rocketmq.Adapter{}}

type factory struct {
	pool         *pool.Pool
	strategy     strategies.Strategy
	databaseKind models.Database
	database     adapter.Database
	broker       adapter.Broker
	isDirect     bool
}

// NewFactory returns the factory for a strategy that was passed to [Main], or an error if the strategy cannot run on
// these servers. With isDirect, a run that has no faults has no proxies.
func NewFactory(serverPool *pool.Pool, s strategies.Strategy, databaseKind models.Database, isDirect bool) (driver.EnvironmentFactory, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	if _, err := findStrategy(s.Name); err != nil {
		return nil, err
	}
	database, broker := databaseProducts[databaseKind].Database, brokerAdapters[s.Broker]
	if database == nil || broker == nil {
		return nil, fmt.Errorf("%s cannot run on database %q and broker %q: Go strategies have no client for one of them", s.Name, databaseKind, s.Broker)
	}
	if s.PostgresOnly && databaseKind != models.Postgres {
		return nil, fmt.Errorf("%s runs only on PostgreSQL: it reads transaction ids, which MySQL does not expose", s.Name)
	}
	for _, table := range s.Tables {
		if slices.Contains(reservedTables, table) {
			return nil, fmt.Errorf("%s has a table %q, but that name is reserved for the business write", s.Name, table)
		}
	}
	if err := serverPool.Require(database, broker); err != nil {
		return nil, err
	}
	return &factory{pool: serverPool, strategy: s, databaseKind: databaseKind, database: database, broker: broker, isDirect: isDirect}, nil
}

func (f *factory) Subject() driver.Subject     { return driver.SubjectOf(f.strategy) }
func (f *factory) World() models.World         { return models.Live }
func (f *factory) Acquire() driver.Environment { return &environment{factory: f} }
