// Package pool starts servers on demand and leases them, as a database and a broker, to one deployment after another.
package pool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/shirou/gopsutil/v4/mem"

	"github.com/commitgap/commitgap/live/internal/adapter"
	"github.com/commitgap/commitgap/live/internal/launcher"
)

// A Pool owns a launcher and the servers that it starts. It is safe for concurrent use.
type Pool struct {
	// MaxExclusiveBrokers limits the unshared brokers of each product for strategies; services have no limit. Change it only before the first Lease.
	MaxExclusiveBrokers int32

	launcher   *launcher.Launcher
	ctx        context.Context // for server starts, which outlive the Lease call that caused them
	cancel     context.CancelFunc
	background sync.WaitGroup // server starts and stops
	leaseCount atomic.Int64

	mutex        sync.Mutex
	serverPools  map[poolKey]*serverPool
	descriptions map[string]string
}

// New returns a pool with no servers.
func New(l *launcher.Launcher) *Pool {
	p := &Pool{MaxExclusiveBrokers: computeMaxExclusiveBrokers(), launcher: l, serverPools: map[poolKey]*serverPool{}, descriptions: map[string]string{}}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// computeMaxExclusiveBrokers allows three brokers for each core, in at most a quarter of the memory.
func computeMaxExclusiveBrokers() int32 {
	const brokersPerCore, bytesPerBroker, minCount = 3, 400 << 20, 2
	count := uint64(brokersPerCore * runtime.GOMAXPROCS(0))
	if memory, err := mem.VirtualMemory(); err == nil {
		count = min(count, memory.Total/4/bytesPerBroker)
	}
	return int32(max(count, minCount))
}

// Launcher returns the pool's launcher.
func (p *Pool) Launcher() *launcher.Launcher { return p.launcher }

// Require returns an error that lists the missing prerequisites of servers. It starts nothing.
func (p *Pool) Require(servers ...adapter.Server) error {
	var definitions []*launcher.Definition
	for _, server := range servers {
		definitions = append(definitions, server.Definition())
	}
	return p.launcher.Require(p.ctx, definitions...)
}

// Descriptions maps the name of each product that has been started to its server's description.
func (p *Pool) Descriptions() map[string]string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return maps.Clone(p.descriptions)
}

// Close stops every server and closes the launcher. Call it once every lease has been released.
func (p *Pool) Close() error {
	p.cancel()
	p.launcher.KillSharedJVMs()
	p.background.Wait()
	return p.launcher.Close()
}

func (p *Pool) startServer(ctx context.Context, product adapter.Server, isEmbedded bool) (*launcher.Server, error) {
	start := p.launcher.Start
	if isEmbedded {
		start = p.launcher.StartEmbedded
	}
	server, err := start(ctx, product.Definition())
	if err != nil {
		return nil, err
	}
	if warmer, ok := product.(adapter.Warmer); ok {
		if err := CallWithTimeout(ctx, server, func(ctx context.Context) error { return warmer.WarmUp(ctx, server) }); err != nil {
			return nil, errors.Join(fmt.Errorf("warming up %s: %w", server.Description, err), server.Stop())
		}
	}
	p.background.Go(func() { _ = server.SaveClassArchives(p.ctx) }) // without an archive, starts are only slower
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.descriptions[product.Name()] = server.Description
	return server, nil
}
