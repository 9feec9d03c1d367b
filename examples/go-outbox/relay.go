package main

import (
	"context"
	"log"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	pollInterval = 100 * time.Millisecond
	batchTimeout = 3 * time.Second
)

// runRelay publishes the outbox forever. Every instance runs one.
func runRelay(db *pgxpool.Pool, kafka *kgo.Client) {
	for range time.Tick(pollInterval) {
		ctx, cancel := context.WithTimeout(context.Background(), batchTimeout)
		if err := pgx.BeginFunc(ctx, db, func(tx pgx.Tx) error { return publishBatch(ctx, tx, kafka) }); err != nil {
			log.Print("relay: ", err)
		}
		cancel()
	}
}

// publishBatch deletes rows only once Kafka has acknowledged them. After any failure they are still there, and are
// sent again. The row locks make the other instances skip this batch.
func publishBatch(ctx context.Context, tx pgx.Tx, kafka *kgo.Client) error {
	rows, err := tx.Query(ctx, `SELECT id, aggregatetype, aggregateid, payload FROM outbox ORDER BY id LIMIT 500 FOR UPDATE SKIP LOCKED`)
	if err != nil {
		return err
	}
	var ids []int64
	records, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*kgo.Record, error) {
		var id int64
		var record kgo.Record
		err := row.Scan(&id, &record.Topic, &record.Key, &record.Value)
		ids = append(ids, id)
		return &record, err
	})
	if err != nil || len(records) == 0 {
		return err
	}
	if err := kafka.ProduceSync(ctx, records...).FirstErr(); err != nil {
		return err
	}
	_, err = tx.Exec(ctx, `DELETE FROM outbox WHERE id = ANY($1)`, ids)
	return err
}
