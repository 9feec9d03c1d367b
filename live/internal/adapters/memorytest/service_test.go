//go:build servers

package memorytest

import (
	"context"
	"database/sql"
	"log"
	"net/http"
	"os"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/commitgap/commitgap/live/internal/adapter"
)

// runService serves POST /orders/{id}. It publishes each order right after its commit, or through an outbox table.
func runService(usesOutbox bool) error {
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		return err
	}
	publish := func(id string) error {
		return session{os.Getenv("BROKER")}.Publish(context.Background(), adapter.Record{Topic: "orders", Value: []byte(id)})
	}
	relayNext := func() error {
		var id string
		if err := db.QueryRow("SELECT id FROM outbox LIMIT 1").Scan(&id); err != nil {
			return err
		}
		if err := publish(id); err != nil {
			return err
		}
		_, err := db.Exec("DELETE FROM outbox WHERE id = $1", id)
		return err
	}
	insert := "INSERT INTO orders VALUES ($1)"
	if usesOutbox {
		insert = "WITH event AS (INSERT INTO outbox VALUES ($1)) " + insert
		go func() {
			for range time.Tick(20 * time.Millisecond) {
				_ = relayNext() // the next tick retries
			}
		}()
	}
	http.HandleFunc("POST /orders/{id}", func(w http.ResponseWriter, r *http.Request) {
		_, err := db.Exec(insert, r.PathValue("id"))
		if err == nil && !usesOutbox {
			err = publish(r.PathValue("id"))
		}
		if err != nil {
			log.Print(err)
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	return http.ListenAndServe("127.0.0.1:"+os.Getenv("PORT"), nil)
}
