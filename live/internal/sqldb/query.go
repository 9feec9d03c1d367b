// Package sqldb holds the product-neutral logic of the database adapters, and helpers for database/sql.
package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"
)

// A Querier is a connection pool or a connection.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// CollectRows runs query and converts each row with scan.
func CollectRows[T any](ctx context.Context, db Querier, scan func(*sql.Rows, *T) error, query string, args ...any) ([]T, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var values []T
	for rows.Next() {
		var value T
		if err := scan(rows, &value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if err := rows.Err(); err != nil {
		return nil, err
	}
	return values, nil
}

// CollectValues runs a query that has one column.
func CollectValues[T any](ctx context.Context, db Querier, query string, args ...any) ([]T, error) {
	return CollectRows(ctx, db, func(rows *sql.Rows, value *T) error { return rows.Scan(value) }, query, args...)
}

// ExecAll executes statements in order, and stops at the first error.
func ExecAll(ctx context.Context, db *sql.DB, statements ...string) error {
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.200s: %w", statement, err)
		}
	}
	return nil
}

// FormatList formats numbers as the items of a SQL list, to which the limit on the parameter count does not apply.
func FormatList(numbers []int64) string {
	items := make([]string, len(numbers))
	for i, n := range numbers {
		items[i] = strconv.FormatInt(n, 10)
	}
	return strings.Join(items, ",")
}
