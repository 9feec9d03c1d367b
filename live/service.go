package live

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/adapters"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/service"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

const (
	// A process's first start may take startTimeoutFactor times the recovery timeout, and at least minStartTimeout.
	startTimeoutFactor, minStartTimeout = 12, time.Minute
	// coldStartMargin is added to the recovery timeout for a warm-up operation.
	coldStartMargin = 10 * time.Second
)

// Products lists the databases and brokers that a service file may name.
func Products() (products servicefile.Products) {
	for _, database := range adapters.Databases() {
		product := describeProduct(database)
		product.Dialect = database.Dialect()
		products.Databases = append(products.Databases, product)
	}
	for _, broker := range adapters.Brokers() {
		products.Brokers = append(products.Brokers, describeProduct(broker))
	}
	return products
}

func describeProduct(server adapter.Server) servicefile.Product {
	return servicefile.Product{Name: server.Name(), Placeholders: slices.Sorted(maps.Keys(server.Placeholders(launcher.Endpoint{})))}
}

// Service returns the environment factory for a user's service, on the database and broker that its file names, or an
// error if it cannot run here. The factory keeps the service up from run to run, until the lab is closed or asked for
// another service. jobs is the number of copies that run at once, or 0 to choose it. With prestarts they start together,
// and otherwise when runs need them.
func (l *Lab) Service(file *servicefile.Service, jobs int, prestarts bool) (driver.EnvironmentFactory, error) {
	factory, err := l.activateService(file, jobs, prestarts)
	if err != nil {
		return nil, err
	}
	return factory, nil
}

// An OperationTrace describes one operation of a service with no fault.
type OperationTrace = service.OperationTrace

// CheckService starts a service, and sends it one operation of each kind that commits. An error names the cause.
func (l *Lab) CheckService(ctx context.Context, file *servicefile.Service) ([]OperationTrace, error) {
	factory, err := l.activateService(file, 1, false)
	if err != nil {
		return nil, err
	}
	return factory.CheckService(ctx)
}

func (l *Lab) activateService(file *servicefile.Service, jobs int, prestarts bool) (*service.Factory, error) {
	database, databaseErr := adapters.FindDatabase(file.Database.String())
	broker, brokerErr := adapters.FindBroker(file.Broker.String())
	if err := errors.Join(databaseErr, brokerErr); err != nil {
		return nil, err
	}
	if err := l.pool.Require(database, broker); err != nil {
		return nil, err
	}
	recoveryTimeout := time.Duration(file.Deadline)
	factory := service.NewFactory(service.Config{
		File: file, Pool: l.pool, Database: database, Broker: broker, Jobs: jobs, Prestarts: prestarts, Progress: l.options.Progress,
		StartTimeout: max(startTimeoutFactor*recoveryTimeout, minStartTimeout), WarmUpTimeout: recoveryTimeout + coldStartMargin,
	})
	l.replaceService(context.Background(), factory)
	return factory, nil
}

func (l *Lab) replaceService(ctx context.Context, next *service.Factory) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.activeService != nil {
		l.activeService.Stop(ctx)
	}
	l.activeService = next
}
