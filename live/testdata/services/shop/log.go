package main

import (
	"os"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

func (s *shop) createSlot() {
	_, err := s.db.Exec(ctx, `SELECT pg_create_logical_replication_slot('shop', 'pgoutput') WHERE NOT EXISTS (SELECT FROM pg_replication_slots)`)
	exitOnError(err)
}

// followLog publishes the outbox's rows from the database's log. Unless isFixed, it confirms what it has only received.
func (s *shop) followLog(isFixed bool) error {
	conn, err := pgconn.Connect(ctx, os.Getenv("DATABASE_URL")+"&replication=database")
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	options := pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names 'outbox'"}}
	err = pglogrepl.StartReplication(ctx, conn, "shop", 0, options)
	for err == nil {
		var events []event
		var end pglogrepl.LSN
		if events, end, err = readTransaction(conn); err != nil {
			break
		}
		if isFixed {
			exitOnError(s.send(events))
		}
		err = pglogrepl.SendStandbyStatusUpdate(ctx, conn, pglogrepl.StandbyStatusUpdate{WALWritePosition: end})
		if !isFixed {
			exitOnError(s.send(events))
		}
	}
	return err
}

func readTransaction(conn *pgconn.PgConn) (events []event, end pglogrepl.LSN, err error) {
	for {
		message, err := conn.ReceiveMessage(ctx)
		if err != nil {
			return nil, 0, err
		}
		data, ok := message.(*pgproto3.CopyData)
		if !ok || data.Data[0] != pglogrepl.XLogDataByteID {
			continue
		}
		entry, err := pglogrepl.ParseXLogData(data.Data[1:])
		exitOnError(err)
		change, err := pglogrepl.Parse(entry.WALData)
		exitOnError(err)
		switch change := change.(type) {
		case *pglogrepl.InsertMessage:
			c := change.Tuple.Columns
			events = append(events, event{Kind: string(c[1].Data), Customer: string(c[2].Data), Payload: string(c[3].Data)})
		case *pglogrepl.CommitMessage:
			return events, change.TransactionEndLSN, nil
		}
	}
}
