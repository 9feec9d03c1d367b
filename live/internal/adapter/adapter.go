// Package adapter defines what commitgap needs of a database or a broker. It knows no product: each one implements these
// interfaces in a package under adapters.
package adapter

import (
	"context"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/models"
)

// A Server is what every database and broker adapter provides.
type Server interface {
	// Name is the value of `broker:`, `database:` and --server.
	Name() string
	Definition() *launcher.Definition
	// Placeholders returns the values of a service file's placeholders, such as "db.url", for a process that reaches the
	// server at endpoint. The names do not depend on endpoint.
	Placeholders(endpoint launcher.Endpoint) map[string]any
}

// A Config says how a session's server will be used.
type Config struct {
	// Namespace is unique to the session. On a shared server, it is the prefix of all that the session's clients create.
	Namespace string
	Timers    models.Timers
	// IsService says that the clients are a user's programs, which may change anything on the server. Otherwise they are
	// the client interfaces of a Go strategy.
	IsService bool
	// WillCrash says that a fault will kill the server.
	WillCrash bool
}

// A Session is one deployment's use of a server. It is safe for concurrent use.
type Session interface {
	// NewProtocol returns the protocol state for one client process, across its restarts.
	NewProtocol() proxy.Protocol
	// Reset removes what the deployment left, once its processes have ended. After an error the pool discards the server.
	Reset(ctx context.Context) error
	Close() error
}

// A Warmer is a [Server] whose first requests are slow enough to trip short timers.
type Warmer interface {
	WarmUp(ctx context.Context, server *launcher.Server) error
}

// A RestartHandler is a [Session] that must prepare a restarted server before any process reaches it.
type RestartHandler interface {
	// AfterRestart returns a remark for the history, or "".
	AfterRestart(ctx context.Context) (remark string, err error)
}
