package sqldb

import (
	"database/sql"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"sync"

	"github.com/commitgap/commitgap/live/internal/launcher"
)

// MaxIdleConnections is high enough that a pool never reconnects under load, which a proxy would observe.
const MaxIdleConnections = 256

// BuildPlaceholders returns the db.* placeholders. scheme and rawQuery are those of db.url.
func BuildPlaceholders(endpoint launcher.Endpoint, scheme, rawQuery string) map[string]any {
	host, port, _ := net.SplitHostPort(endpoint.Address)
	databaseURL := url.URL{
		Scheme: scheme, User: url.UserPassword(endpoint.User, endpoint.Password), Host: endpoint.Address, Path: endpoint.Database, RawQuery: rawQuery,
	}
	return map[string]any{
		"db.host": host, "db.port": json.Number(port), "db.name": endpoint.Database,
		"db.user": endpoint.User, "db.password": endpoint.Password, "db.url": databaseURL.String(),
	}
}

// A Session is a connection pool to the selected database of a server. It is unusable before SelectDatabase.
type Session struct {
	Server *launcher.Server
	Open   func(launcher.Endpoint) (*sql.DB, error)

	mu           sync.Mutex
	databaseName string
	db           *sql.DB
}

// Endpoint returns the endpoint of the selected database.
func (s *Session) Endpoint() launcher.Endpoint {
	s.mu.Lock()
	defer s.mu.Unlock()
	endpoint := s.Server.Endpoint
	endpoint.Database = s.databaseName
	return endpoint
}

// DB returns the connection pool of the selected database.
func (s *Session) DB() *sql.DB {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.db
}

// Close closes the connection pool.
func (s *Session) Close() error { return s.DB().Close() }

// SelectDatabase replaces the connection pool with a new one to the named database.
func (s *Session) SelectDatabase(name string) error {
	db, err := s.openDatabase(name)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.db != nil {
		s.db.Close()
	}
	s.databaseName = name
	s.db = db
	return nil
}

// WithDatabase calls use with a temporary connection pool to the named database.
func (s *Session) WithDatabase(name string, use func(*sql.DB) error) error {
	db, err := s.openDatabase(name)
	if err != nil {
		return err
	}
	defer db.Close()
	return use(db)
}

func (s *Session) openDatabase(name string) (*sql.DB, error) {
	endpoint := s.Server.Endpoint
	endpoint.Database = name
	return s.Open(endpoint)
}

// ErrNotResettable is the result of resetting a service's session.
var ErrNotResettable = errors.New("cannot reset a database server after a service, which can change its accounts and settings")
