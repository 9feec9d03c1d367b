package mysql

import (
	"database/sql"
	"errors"
	"strconv"
	"strings"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/sqldb"
)

// Open implements [adapter.Database]. As on PostgreSQL, each statement takes one round trip, under READ COMMITTED and with no
// lock timeout.
func (Adapter) Open(endpoint launcher.Endpoint) (*sql.DB, error) {
	config := mysqldriver.NewConfig()
	config.Net = "tcp"
	config.Addr = endpoint.Address
	config.DBName = endpoint.Database
	config.User = endpoint.User
	config.Passwd = endpoint.Password
	config.InterpolateParams = true
	config.ClientFoundRows = true
	config.Logger = &mysqldriver.NopLogger{}
	config.Params = map[string]string{"transaction_isolation": "'READ-COMMITTED'", "innodb_lock_wait_timeout": "1073741824"}
	connector, err := mysqldriver.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(sqldb.MaxIdleConnections)
	return db, nil
}

// ErrorCode returns the number of a server's error, or "" for any other error.
func ErrorCode(err error) string {
	if serverErr, ok := errors.AsType[*mysqldriver.MySQLError](err); ok {
		return strconv.Itoa(int(serverErr.Number))
	}
	return ""
}

// QuoteIdentifier returns name as a quoted identifier.
func QuoteIdentifier(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// ScanLeadingColumns scans the first columns of a row, for a SHOW statement whose column count depends on the version.
func ScanLeadingColumns(rows *sql.Rows, destinations ...any) error {
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	for len(destinations) < len(columns) {
		destinations = append(destinations, new(any))
	}
	return rows.Scan(destinations...)
}
