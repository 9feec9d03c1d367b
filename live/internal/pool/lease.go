package pool

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
)

const (
	// serverRequestTimeout is the timeout for one administrative request to a running server.
	serverRequestTimeout = time.Minute
	logTailLineCount     = 20
)

// A Lease is a database server with an empty database, and an exclusive or shared broker.
type Lease struct {
	// Namespace is unique to the lease, and is the one in both sessions' configs.
	Namespace string
	Database  adapter.DatabaseSession
	Broker    adapter.BrokerSession

	database, broker leasedServer
}

type leasedServer struct {
	pool     *serverPool
	server   *launcher.Server
	resource *resource       // nil if the server is shared
	session  adapter.Session // nil until it has connected
	// isUnprepared means that the last AfterRestart failed.
	isUnprepared bool
}

// Lease waits for a database and a broker, which start concurrently if there is none. It sets the configs' Namespace.
func (p *Pool) Lease(ctx context.Context, database adapter.Database, broker adapter.Broker, databaseConfig, brokerConfig adapter.Config) (_ *Lease, err error) {
	l := &Lease{Namespace: fmt.Sprintf("run%06d", p.leaseCount.Add(1))}
	databaseConfig.Namespace = l.Namespace
	brokerConfig.Namespace = l.Namespace
	if l.database.pool, l.broker.pool, err = p.findServerPools(database, broker, brokerConfig); err != nil {
		return nil, err
	}
	// A caller that waits for a broker holds no database meanwhile, but one starts for it.
	l.database.pool.prestart(int(l.database.pool.leaseCount.Add(1)))
	if l.Broker, err = connect(ctx, &l.broker, broker.Connect, brokerConfig); err == nil {
		l.Database, err = connect(ctx, &l.database, database.Connect, databaseConfig)
	}
	if err != nil {
		l.Release(ctx)
		return nil, err
	}
	return l, nil
}

// connect acquires a server for leased, and opens a session on it.
func connect[S adapter.Session](
	ctx context.Context, leased *leasedServer, open func(context.Context, *launcher.Server, adapter.Config) (S, error), config adapter.Config,
) (session S, err error) {
	if leased.server, leased.resource, err = leased.pool.acquire(ctx); err != nil {
		return session, err
	}
	err = CallWithTimeout(ctx, leased.server, func(ctx context.Context) (err error) {
		if session, err = open(ctx, leased.server, config); err == nil {
			leased.session = session
		}
		return err
	})
	return session, err
}

// CallWithTimeout calls request with the timeout for administrative requests, and adds the end of server's log to its error.
func CallWithTimeout(ctx context.Context, server *launcher.Server, request func(context.Context) error) error {
	requestCtx, cancel := context.WithTimeout(ctx, serverRequestTimeout)
	defer cancel()
	err := request(requestCtx)
	if err == nil || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), err)
	}
	return fmt.Errorf("%w\nthe end of the log of %s:\n%s", err, server.Description, server.LogTail(logTailLineCount))
}

func (l *Lease) find(target faults.Server) *leasedServer {
	if target == faults.Broker {
		return &l.broker
	}
	return &l.database
}

// Server returns the database's or the broker's server.
func (l *Lease) Server(target faults.Server) *launcher.Server { return l.find(target).server }

// Crash kills a server.
func (l *Lease) Crash(target faults.Server) error { return l.Server(target).Crash() }

// Restart starts a crashed server, and returns the remark of its session's [adapter.RestartHandler], if any.
func (l *Lease) Restart(ctx context.Context, target faults.Server) (remark string, err error) {
	leased := l.find(target)
	if err := leased.server.Restart(ctx); err != nil {
		return "", err
	}
	if handler, ok := leased.session.(adapter.RestartHandler); ok {
		err = CallWithTimeout(ctx, leased.server, func(ctx context.Context) (err error) {
			remark, err = handler.AfterRestart(ctx)
			return err
		})
		leased.isUnprepared = err != nil
	}
	return remark, err
}

// Err reports a server that has exited unexpectedly.
func (l *Lease) Err() error { return cmp.Or(l.database.server.Err(), l.broker.server.Err()) }

// Release resets and closes the sessions, and returns the servers to the pool. An exclusive server that is down or cannot
// be reset, as when ctx has ended, is discarded. Call it once.
func (l *Lease) Release(ctx context.Context) {
	defer l.database.pool.leaseCount.Add(-1)
	var group sync.WaitGroup
	group.Go(func() { l.database.release(ctx) })
	group.Go(func() { l.broker.release(ctx) })
	group.Wait()
}

func (l *leasedServer) release(ctx context.Context) {
	isReusable := false
	if l.session != nil {
		isUp := !l.server.IsDown() && !l.isUnprepared && l.server.Err() == nil
		isReusable = isUp && CallWithTimeout(ctx, l.server, l.session.Reset) == nil
		_ = l.session.Close() // closing connections does not affect the server's state
	}
	switch {
	case l.resource == nil:
	case isReusable:
		l.pool.release(l.resource)
	default:
		l.pool.discard(l.resource)
	}
}
