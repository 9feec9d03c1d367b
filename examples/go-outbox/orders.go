package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
)

// quota is the maximum total quantity of one customer's orders.
const quota = 100_000

var errOverQuota = errors.New("the customer's quota is used up")

type order struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	Note     string `json:"note"`
	Quantity int32  `json:"quantity"`
}

func placeOrder(db *pgxpool.Pool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var o order
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<16)).Decode(&o); err != nil || o.Quantity < 1 {
			http.Error(w, "an order needs a customer, a note and a quantity", http.StatusBadRequest)
			return
		}
		switch err := pgx.BeginFunc(r.Context(), db, func(tx pgx.Tx) error { return saveOrder(r.Context(), tx, &o) }); {
		case errors.Is(err, errOverQuota):
			http.Error(w, err.Error(), http.StatusConflict)
		case err != nil:
			log.Print(err)
			http.Error(w, "the order may or may not have been placed", http.StatusInternalServerError)
		default:
			w.Header().Set("Location", "/orders/"+o.ID)
			w.WriteHeader(http.StatusCreated)
		}
	}
}

// saveOrder writes the order and its event in one transaction, so that both commit or neither does.
func saveOrder(ctx context.Context, tx pgx.Tx, o *order) error {
	err := tx.QueryRow(ctx, `INSERT INTO orders (customer, note, quantity) VALUES ($1, $2, $3) RETURNING id`,
		o.Customer, o.Note, o.Quantity).Scan(&o.ID)
	if err != nil {
		return err
	}
	event, err := json.Marshal(map[string]any{"orderId": o.ID, "quantity": o.Quantity})
	if err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `INSERT INTO outbox (aggregatetype, aggregateid, payload) VALUES ('orders', $1, $2)`, o.Customer, string(event))
	if err != nil {
		return err
	}
	var total int64
	if err := tx.QueryRow(ctx, `SELECT sum(quantity) FROM orders WHERE customer = $1`, o.Customer).Scan(&total); err != nil {
		return err
	}
	if total > quota {
		return errOverQuota
	}
	return nil
}
