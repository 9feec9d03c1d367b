package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"

	"github.com/jackc/pgx/v5"
)

const quota = 100

var errOverQuota = errors.New("over the quota")

type order struct {
	Customer, Note string
	Quantity       int
}

func (s *shop) placeOrder(w http.ResponseWriter, r *http.Request) {
	var o order
	if err := json.NewDecoder(r.Body).Decode(&o); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	e := event{Kind: "OrderPlaced", Customer: o.Customer}
	authorization := r.Header.Get("Authorization")
	if authorization != "" {
		log.Print("an order from ", authorization) // as careless services do
	}
	err := pgx.BeginFunc(ctx, s.db, func(tx pgx.Tx) error { return s.save(tx, o, &e) })
	if err == nil && s.sendsAfterCommit {
		err = s.sendAndDelete([]event{e})
	}
	switch {
	case errors.Is(err, errOverQuota):
		http.Error(w, fmt.Sprint(authorization, " is ", err), http.StatusConflict)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (s *shop) save(tx pgx.Tx, o order, e *event) error {
	var id int64
	err := tx.QueryRow(ctx, `INSERT INTO orders (customer, note, quantity) VALUES ($1, $2, $3) RETURNING id`, o.Customer, o.Note, o.Quantity).Scan(&id)
	if err != nil {
		return err
	}
	e.Payload = fmt.Sprintf(`{"orderId":%d}`, id)
	if s.sendsInTransaction {
		err = s.send([]event{*e})
	} else {
		err = tx.QueryRow(ctx, insertEvent, e.Kind, e.Customer, e.Payload).Scan(&e.ID)
	}
	if err == nil && o.Quantity > quota {
		return errOverQuota
	}
	return err
}

const insertEvent = `INSERT INTO outbox (kind, customer, payload) VALUES ($1, $2, $3) RETURNING id`

func postOrder(url, customer, note string) {
	body, err := json.Marshal(order{customer, note, 1})
	exitOnError(err)
	response, err := http.Post(url, "application/json", bytes.NewReader(body))
	exitOnError(err)
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		log.Fatal(response.Status)
	}
}

func login(w http.ResponseWriter, r *http.Request) {
	password, _ := io.ReadAll(r.Body)
	log.Printf("a login with %s", password)
	fmt.Fprint(w, `{"session": {"token": "token-of-the-session"}}`)
}

// addCustomer publishes on the orders' topic, as an order does.
func (s *shop) addCustomer(w http.ResponseWriter, r *http.Request) {
	name, _ := io.ReadAll(r.Body)
	var id int64
	if err := s.db.QueryRow(ctx, insertEvent, "CustomerAdded", name, `{}`).Scan(&id); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	fmt.Fprintf(w, `{"id": "customer-%d"}`, id)
}
