package pool

import (
	"cmp"
	"container/list"
	"context"
	"math"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/jackc/puddle/v2"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
)

type poolKey struct {
	name       string
	isDatabase bool
	isShared   bool
	isEmbedded bool
	isService  bool
}

// A serverPool has the exclusive servers of one product, or its shared server, which always stays idle in resources.
//
// It avoids puddle's Acquire, which starts a server for each waiting caller and makes the caller wait for that server.
// A start may take longer than a strategy's lease, and many concurrent starts would delay its short timers.
type serverPool struct {
	parent *Pool
	poolKey
	resources  *puddle.Pool[*launcher.Server]
	leaseCount atomic.Int64 // of a database: unreleased leases, and calls of Lease that are waiting

	mutex         sync.Mutex
	waiters       list.List // the calls of acquire, in order
	serverCount   int       // including those that are starting or stopping
	startingCount int
	stoppingCount int
	prestartCount int // starts that prestart has requested, and that have not begun
	hasStarted    bool
	nextEvent     *poolEvent
}

// A poolEvent is the end of a start, a release or a discard.
type poolEvent struct {
	done     chan struct{}
	startErr error
}

type resource = puddle.Resource[*launcher.Server]

func (p *Pool) findServerPools(database adapter.Database, broker adapter.Broker, config adapter.Config) (databases, brokers *serverPool, err error) {
	databases, err = p.findServerPool(database, poolKey{name: database.Name(), isDatabase: true, isService: config.IsService}, math.MaxInt32)
	if err != nil {
		return nil, nil, err
	}
	key := poolKey{
		name: broker.Name(), isShared: broker.IsShareable(config), isService: config.IsService,
		isEmbedded: broker.Definition().Embedding != nil && !config.WillCrash,
	}
	maxSize := p.MaxExclusiveBrokers
	switch {
	case key.isShared:
		maxSize = 1
	case key.isService:
		maxSize = math.MaxInt32
	}
	brokers, err = p.findServerPool(broker, key, maxSize)
	return databases, brokers, err
}

func (p *Pool) findServerPool(product adapter.Server, key poolKey, maxSize int32) (*serverPool, error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.serverPools[key] == nil {
		resources, err := puddle.NewPool(&puddle.Config[*launcher.Server]{
			Constructor: func(ctx context.Context) (*launcher.Server, error) {
				return p.startServer(ctx, product, key.isEmbedded)
			},
			MaxSize: maxSize,
		})
		if err != nil {
			return nil, err
		}
		p.serverPools[key] = &serverPool{
			parent: p, poolKey: key, resources: resources, nextEvent: &poolEvent{done: make(chan struct{})},
		}
	}
	return p.serverPools[key], nil
}

// acquire returns the first server to become idle, whether new or released. Calls are served in order, since the longest
// runs come first. The resource is nil for a shared server.
func (s *serverPool) acquire(ctx context.Context) (*launcher.Server, *resource, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	waiter := s.waiters.PushBack(nil)
	defer func() {
		s.waiters.Remove(waiter)
		s.notify(nil)
	}()
	for {
		if s.waiters.Front() == waiter {
			if server, acquired := s.takeIdle(); server != nil {
				return server, acquired, nil
			}
		}
		s.grow(s.waiters.Len() - int(s.resources.Stat().IdleResources()))
		event := s.nextEvent
		s.mutex.Unlock()
		var err error
		select {
		case <-event.done:
			err = event.startErr
		case <-ctx.Done():
		}
		s.mutex.Lock()
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return nil, nil, err
		}
	}
}

// takeIdle also discards the idle servers that have failed. The caller holds the mutex.
func (s *serverPool) takeIdle() (server *launcher.Server, acquired *resource) {
	for _, idle := range s.resources.AcquireAllIdle() {
		switch {
		case idle.Value().Err() != nil:
			s.stopInBackground(idle)
		case s.isShared:
			server = idle.Value()
			idle.Release()
		case server == nil:
			server, acquired = idle.Value(), idle
		default:
			idle.Release()
		}
	}
	return server, acquired
}

// prestart starts servers until there are count of them.
func (s *serverPool) prestart(count int) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.prestartCount = max(s.prestartCount, min(count, int(s.resources.Stat().MaxResources()))-(s.serverCount-s.stoppingCount))
	s.grow(0)
}

// getMaxConcurrentStarts lets the first server start alone, since it fills the caches and may show that none can start.
func (s *serverPool) getMaxConcurrentStarts() int {
	switch {
	case !s.hasStarted:
		return 1
	case s.isService:
		return 2 * runtime.GOMAXPROCS(0)
	case s.isDatabase || s.isEmbedded:
		return runtime.GOMAXPROCS(0)
	}
	return 1
}

// grow starts servers in the background, within the limits: those that prestart has requested, and more until
// neededCount are starting. The caller holds the mutex.
func (s *serverPool) grow(neededCount int) {
	for (s.startingCount < neededCount || s.prestartCount > 0) &&
		s.startingCount < s.getMaxConcurrentStarts() && s.serverCount < int(s.resources.Stat().MaxResources()) {
		s.prestartCount = max(s.prestartCount-1, 0)
		s.startingCount++
		s.serverCount++
		s.parent.background.Go(s.startServer)
	}
}

func (s *serverPool) startServer() {
	err := s.resources.CreateResource(s.parent.ctx)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.startingCount--
	if err == nil {
		s.hasStarted = true
		s.grow(0)
	} else {
		s.serverCount--
		s.prestartCount = 0
	}
	s.notify(err)
}

func (s *serverPool) release(acquired *resource) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	acquired.Release()
	s.notify(nil)
}

func (s *serverPool) discard(acquired *resource) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.stopInBackground(acquired)
}

// stopInBackground stops a server, which counts toward the limit until it has stopped. An embedded one does not: it takes
// little memory, and its shutdown may take 20 s. The caller holds the mutex.
func (s *serverPool) stopInBackground(acquired *resource) {
	server := acquired.Value()
	acquired.Hijack()
	if s.isEmbedded {
		s.serverCount--
		s.notify(nil)
		s.parent.background.Go(func() { _ = server.Stop() })
		return
	}
	s.stoppingCount++
	s.parent.background.Go(func() {
		_ = server.Stop() // closing the launcher removes any remaining files and containers
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.stoppingCount--
		s.serverCount--
		s.notify(nil)
	})
}

// notify wakes every waiting acquire. The caller holds the mutex.
func (s *serverPool) notify(startErr error) {
	s.nextEvent.startErr = startErr
	close(s.nextEvent.done)
	s.nextEvent = &poolEvent{done: make(chan struct{})}
}
