package postgres

import (
	"context"
	"database/sql"
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/sqldb"
)

// pgx accepts only a configuration that it has parsed, and its parser always reads the PG* variables. So one is parsed
// without them during package initialization, before any goroutine of the program uses the environment.
var defaultConfig, errDefaultConfig = parseDefaultConfig()

func parseDefaultConfig() (config *pgx.ConnConfig, err error) {
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if !strings.HasPrefix(name, "PG") {
			continue
		}
		if err := os.Unsetenv(name); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, os.Setenv(name, value)) }()
	}
	// With a password, pgx does not read ~/.pgpass.
	return pgx.ParseConfig("host=127.0.0.1 user=unset password=unset sslmode=disable sslrootcert=''")
}

// BuildConfig returns a configuration that depends on endpoint alone: no environment variable, password file or service
// file affects it.
func BuildConfig(endpoint launcher.Endpoint) (*pgx.ConnConfig, error) {
	address, err := netip.ParseAddrPort(endpoint.Address)
	if err := errors.Join(errDefaultConfig, err); err != nil {
		return nil, err
	}
	config := defaultConfig.Copy()
	config.Host = address.Addr().String()
	config.Port = address.Port()
	config.Database = endpoint.Database
	config.User = endpoint.User
	config.Password = endpoint.Password
	return config, nil
}

// Open implements [adapter.Database]. Each statement takes one round trip, and the pool never returns a closed connection.
func (Adapter) Open(endpoint launcher.Endpoint) (*sql.DB, error) {
	config, err := BuildConfig(endpoint)
	if err != nil {
		return nil, err
	}
	config.DefaultQueryExecMode = pgx.QueryExecModeExec
	db := stdlib.OpenDB(*config, stdlib.OptionShouldPing(func(_ context.Context, params stdlib.ShouldPingParams) bool {
		return isReadable(params.Conn.PgConn().Conn())
	}))
	db.SetMaxIdleConns(sqldb.MaxIdleConnections)
	return db, nil
}

// isReadable reports, without a round trip, whether the peer has closed or written to an idle connection.
func isReadable(conn net.Conn) bool {
	socket, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return true
	}
	var peekErr error
	err = socket.Control(func(fd uintptr) { _, _, peekErr = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK) })
	return err != nil || !errors.Is(peekErr, syscall.EAGAIN)
}

// ErrorCode returns the SQLSTATE of a server's error, or "" for any other error.
func ErrorCode(err error) string {
	if serverErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverErr.Code
	}
	return ""
}

// QuoteIdentifier returns name as a quoted identifier.
func QuoteIdentifier(name string) string { return pgx.Identifier{name}.Sanitize() }
