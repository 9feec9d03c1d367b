package main

import (
	"bufio"
	"context"
	"database/sql"
	"os"
	"strconv"
	"strings"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	_ "github.com/lib/pq"
)

// runSQL executes the script on standard input: connect, begin, commit, rollback, or a number and the SQL that takes it.
func runSQL(driver, source, placeholder string) {
	ctx, pool := context.Background(), must(sql.Open(driver, source))
	pool.SetMaxIdleConns(0)
	var conn *sql.Conn
	var tx *sql.Tx
	for script := bufio.NewScanner(os.Stdin); script.Scan(); {
		switch command, text, _ := strings.Cut(script.Text(), " "); command {
		case "connect":
			if conn != nil {
				exitOnError(conn.Close())
			}
			conn = must(pool.Conn(ctx))
			exitOnError(conn.PingContext(ctx))
		case "begin":
			tx = must(conn.BeginTx(ctx, nil))
		case "commit":
			exitOnError(tx.Commit())
		case "rollback":
			exitOnError(tx.Rollback())
		default:
			must(conn.ExecContext(ctx, strings.Replace(text, "?", placeholder, 1), must(strconv.Atoi(command))))
		}
	}
}
