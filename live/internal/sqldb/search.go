package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"time"
)

// searchTimeout bounds one call of FindTablesContaining.
const searchTimeout = 5 * time.Second

// A Column is a column of a user table.
type Column struct {
	Schema, Table   string
	InDefaultSchema bool
	Name, DataType  string
}

// FindTablesContaining implements the session method of that name. columnsQuery selects the fields of each
// [Column], ordered by schema and table. buildQuery returns a query for a row in which one of a table's columns contains
// the only parameter. A table outside the default schema is named schema.table. An error comes with the names found so far.
func FindTablesContaining(ctx context.Context, db *sql.DB, columnsQuery string, buildQuery func([]Column) string, text string) (names []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	columns, err := CollectRows(ctx, db, func(rows *sql.Rows, c *Column) error {
		return rows.Scan(&c.Schema, &c.Table, &c.InDefaultSchema, &c.Name, &c.DataType)
	}, columnsQuery)
	if err != nil {
		return nil, fmt.Errorf("listing the tables: %w", err)
	}
	start := 0
	for i, c := range columns {
		if i+1 < len(columns) && columns[i+1].Schema == c.Schema && columns[i+1].Table == c.Table {
			continue
		}
		name := c.Table
		if !c.InDefaultSchema {
			name = c.Schema + "." + name
		}
		matches, err := CollectValues[int](ctx, db, buildQuery(columns[start:i+1]), []byte(text))
		if err != nil {
			return names, fmt.Errorf("searching the table %s: %w", name, err)
		}
		if len(matches) > 0 {
			names = append(names, name)
		}
		start = i + 1
	}
	return names, nil
}
