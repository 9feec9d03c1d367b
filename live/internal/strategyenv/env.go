// Package strategyenv runs a Go strategy on real servers. In the parent process, [NewFactory] turns the strategy into
// deployments. In each child process, [Main] runs one of its roles on a [strategies.Env] made of real clients.
package strategyenv

import (
	"context"
	"database/sql"
	"fmt"
	"hash/fnv"
	"time"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

// An envConfig is what one process knows of its run.
type envConfig struct {
	Instance       string
	InputPartition int32
	Timers         models.Timers
	DatabaseKind   models.Database
	Database       launcher.Endpoint
	BrokerAddress  string
	Namespace      namespace
}

// A namespace is the prefix of one run's topics, groups, transactional ids and slots.
type namespace string

// eventsTopic holds the strategy's messages.
func (n namespace) eventsTopic() string { return string(n) + "_events" }

// inputsTopic holds the operations of a strategy that consumes them.
func (n namespace) inputsTopic() string { return string(n) + "_inputs" }

// qualifyName maps a name that the strategy chose, of any length and characters, to one that every server accepts.
func (n namespace) qualifyName(name string) string {
	hash := fnv.New64a()
	hash.Write([]byte(name))
	return fmt.Sprintf("%s_%x", n, hash.Sum64())
}

// A clientEnv implements [strategies.Env]. Only its tasks may use it, but any goroutine may call Go.
type clientEnv struct {
	config    envConfig
	scheduler taskScheduler
	db        *sql.DB
	ctx       context.Context
}

// newClientEnv returns clients that connect at their first use, and fail once ctx has ended.
func newClientEnv(ctx context.Context, config envConfig) (*clientEnv, error) {
	db, err := databaseProducts[config.DatabaseKind].Open(config.Database)
	if err != nil {
		return nil, err
	}
	return &clientEnv{config: config, db: db, ctx: ctx}, nil
}

func (e *clientEnv) Instance() string { return e.config.Instance }

func (e *clientEnv) Timers() strategies.Timers { return strategies.TimersOf(e.config.Timers) }

func (e *clientEnv) Now() time.Time { return time.Now() }

func (e *clientEnv) Sleep(d time.Duration) { e.scheduler.yield(func() { time.Sleep(d) }) }

func (e *clientEnv) Go(task func()) { e.scheduler.startTask(task) }

func (e *clientEnv) NewSignal() strategies.Signal {
	return signal{&e.scheduler, make(chan struct{}, 1)}
}

// callWithSendTimeout bounds a request to the broker by Timers.Send.
func (e *clientEnv) callWithSendTimeout(request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(e.ctx, time.Duration(e.config.Timers.Send))
	defer cancel()
	return request(ctx)
}

// callBroker is callWithSendTimeout during which other tasks run.
func (e *clientEnv) callBroker(request func(context.Context) error) error {
	return e.scheduler.yieldWithError(func() error { return e.callWithSendTimeout(request) })
}
