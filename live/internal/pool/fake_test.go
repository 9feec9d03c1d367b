package pool_test

import (
	"context"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/pool"
)

// A fakeProduct is the common part of the fake adapters. Its server is a shell that prints a line and sleeps.
type fakeProduct struct {
	definition *launcher.Definition
	// onWarmUp, if set, is the last step of each start.
	onWarmUp                         func(context.Context) error
	connectErr, resetErr, restartErr error

	startCount, resetCount, closeCount atomic.Int32
	dirs                               sync.Map // by server address
}

func newFakeProduct(name string) *fakeProduct {
	p := &fakeProduct{}
	p.definition = &launcher.Definition{
		Name: name, Title: name,
		Executable: launcher.Executable{Title: "shell", Program: "bash", VersionFlag: "--version", VersionPattern: regexp.MustCompile(`(\d+)\.`)},
		BuildPlan: func(config launcher.InstanceConfig) launcher.Plan {
			p.dirs.Store(config.Address(0), config.Dir)
			return launcher.Plan{Endpoint: launcher.Endpoint{Address: config.Address(0)}, Programs: []launcher.Program{{
				Name: name, Banner: "log of " + name,
				Command: []string{"bash", "-c", "echo $$ >pid; echo log of " + name + "; exec sleep 600"},
				Probe:   func(context.Context) (string, error) { return "1.0", nil },
			}}}
		},
	}
	return p
}

func (p *fakeProduct) getDir(server *launcher.Server) string {
	dir, _ := p.dirs.Load(server.Address)
	return dir.(string)
}

func (p *fakeProduct) WarmUp(ctx context.Context, _ *launcher.Server) error {
	p.startCount.Add(1)
	if p.onWarmUp == nil {
		return nil
	}
	return p.onWarmUp(ctx)
}

type fakeSession struct {
	product *fakeProduct
	config  adapter.Config
}

func (s fakeSession) Reset(context.Context) error {
	s.product.resetCount.Add(1)
	return s.product.resetErr
}

func (s fakeSession) Close() error {
	s.product.closeCount.Add(1)
	return nil
}

func (s fakeSession) AfterRestart(context.Context) (string, error) {
	return "restarted " + s.product.definition.Name, s.product.restartErr
}

func (p *fakeProduct) Name() string                     { return p.definition.Name }
func (p *fakeProduct) Definition() *launcher.Definition { return p.definition }

// These supply the methods that the pool never calls. The extra level of embedding gives the fakes' methods precedence.
type (
	unusedDatabase        struct{ adapter.Database }
	unusedBroker          struct{ adapter.Broker }
	unusedDatabaseSession struct{ adapter.DatabaseSession }
	unusedBrokerSession   struct{ adapter.BrokerSession }
)

type fakeDatabase struct {
	*fakeProduct
	unusedDatabase
}

type fakeDatabaseSession struct {
	fakeSession
	unusedDatabaseSession
}

func (d fakeDatabase) Connect(_ context.Context, _ *launcher.Server, config adapter.Config) (adapter.DatabaseSession, error) {
	return fakeDatabaseSession{fakeSession: fakeSession{d.fakeProduct, config}}, d.connectErr
}

type fakeBroker struct {
	*fakeProduct
	unusedBroker
}

type fakeBrokerSession struct {
	fakeSession
	unusedBrokerSession
}

func (fakeBroker) IsShareable(config adapter.Config) bool { return !config.WillCrash }

func (b fakeBroker) Connect(_ context.Context, _ *launcher.Server, config adapter.Config) (adapter.BrokerSession, error) {
	return fakeBrokerSession{fakeSession: fakeSession{b.fakeProduct, config}}, b.connectErr
}

var shared, exclusive = adapter.Config{}, adapter.Config{WillCrash: true}

type fixture struct {
	*pool.Pool
	t                *testing.T
	database, broker *fakeProduct
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{pool.New(launcher.New(launcher.Options{Mode: launcher.Native})), t, newFakeProduct("database"), newFakeProduct("broker")}
	t.Cleanup(func() { requireNoError(t, f.Close()) })
	return f
}

func (f *fixture) tryLease(ctx context.Context, brokerConfig adapter.Config) (*pool.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return f.Lease(ctx, fakeDatabase{fakeProduct: f.database}, fakeBroker{fakeProduct: f.broker}, adapter.Config{}, brokerConfig)
}

func (f *fixture) requireLease(brokerConfig adapter.Config) *pool.Lease {
	f.t.Helper()
	lease, err := f.tryLease(f.t.Context(), brokerConfig)
	requireNoError(f.t, err)
	return lease
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
