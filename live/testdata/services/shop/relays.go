package main

import (
	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"
)

// An event is a row of the outbox.
type event struct {
	ID                      int64
	Kind, Customer, Payload string
}

func (e event) record() *kgo.Record {
	return &kgo.Record{Topic: "orders", Key: []byte(e.Customer), Value: []byte(e.Payload), Headers: []kgo.RecordHeader{{Key: "type", Value: []byte(e.Kind)}}}
}

func (s *shop) send(events []event) error {
	var records []*kgo.Record
	for _, e := range events {
		records = append(records, e.record())
	}
	return s.kafka.ProduceSync(ctx, records...).FirstErr()
}

func (s *shop) delete(events []event) error {
	var ids []int64
	for _, e := range events {
		ids = append(ids, e.ID)
	}
	_, err := s.db.Exec(ctx, `DELETE FROM outbox WHERE id = ANY($1)`, ids)
	return err
}

func (s *shop) sendAndDelete(events []event) error {
	if err := s.send(events); err != nil || *keepsRows {
		return err
	}
	return s.delete(events)
}

// withEvents passes the outbox's rows that meet a condition, if there are any, to a relay.
func (s *shop) withEvents(condition string, relay func([]event) error) error {
	rows, _ := s.db.Query(ctx, `SELECT id, kind, customer, payload FROM outbox WHERE `+condition+` ORDER BY id`)
	events, err := pgx.CollectRows(rows, pgx.RowToStructByPos[event])
	if err != nil || len(events) == 0 {
		return err
	}
	return relay(events)
}

// drain is the correct relay.
func (s *shop) drain() error { return s.withEvents("true", s.sendAndDelete) }

// followCursor misses a row that commits after one with a higher id.
func (s *shop) followCursor() error {
	return s.withEvents("id > (SELECT id FROM cursor)", func(events []event) error {
		if err := s.send(events); err != nil {
			return err
		}
		_, err := s.db.Exec(ctx, `UPDATE cursor SET id = $1`, events[len(events)-1].ID)
		return err
	})
}

// drainWithoutWaiting deletes rows whose records are only in the client's buffer.
func (s *shop) drainWithoutWaiting() error {
	return s.withEvents("true", func(events []event) error {
		for _, e := range events {
			s.kafka.Produce(ctx, e.record(), nil)
		}
		return s.delete(events)
	})
}
