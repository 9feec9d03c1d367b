package strategyenv

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/commitgap/commitgap/live/internal/adapters/postgres"
	"github.com/commitgap/commitgap/strategies"
)

// A slotReader follows PostgreSQL's log through a logical replication slot.
type slotReader struct {
	conn   *pgconn.PgConn
	socket net.Conn
	stream *changeStream
	rows   []strategies.Row // of the transaction being received

	mu        sync.Mutex // guards writing
	confirmed pglogrepl.LSN
}

func openReplicationSlot(e *clientEnv, slot, table string, s *changeStream) (logReader, error) {
	const duplicateObject = "42710"
	config, err := postgres.BuildConfig(e.config.Database)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["replication"] = "database"
	conn, err := pgconn.ConnectConfig(e.ctx, &config.Config)
	if err != nil {
		return nil, err
	}
	_, err = pglogrepl.CreateReplicationSlot(e.ctx, conn, slot, "pgoutput", pglogrepl.CreateReplicationSlotOptions{SnapshotAction: "NOEXPORT_SNAPSHOT"})
	if err == nil || postgres.ErrorCode(err) == duplicateObject {
		publication := strings.ReplaceAll(postgres.QuoteIdentifier(table), "'", "''")
		err = pglogrepl.StartReplication(e.ctx, conn, slot, 0, pglogrepl.StartReplicationOptions{
			PluginArgs: []string{"proto_version '1'", "publication_names '" + publication + "'"},
		})
	}
	if err != nil {
		conn.Close(e.ctx)
		return nil, err
	}
	r := &slotReader{conn: conn, socket: conn.Conn(), stream: s}
	go func() {
		var err error
		for err == nil {
			err = r.receiveMessage()
		}
		s.setError(err)
		r.close()
	}()
	return r, nil
}

func (r *slotReader) receiveMessage() error {
	message, err := r.conn.ReceiveMessage(context.Background())
	switch m := message.(type) {
	case *pgproto3.ErrorResponse:
		return pgconn.ErrorResponseToPgError(m)
	case *pgproto3.CopyDone, *pgproto3.CommandComplete:
		return errors.New("the database ended the change stream")
	case *pgproto3.CopyData:
		if m.Data[0] == pglogrepl.XLogDataByteID {
			return r.decodeWALData(m.Data[1:])
		}
		keepalive, err := pglogrepl.ParsePrimaryKeepaliveMessage(m.Data[1:])
		if err != nil || !keepalive.ReplyRequested {
			return err
		}
		return r.confirmPosition(0)
	}
	return err
}

func (r *slotReader) decodeWALData(data []byte) error {
	entry, err := pglogrepl.ParseXLogData(data)
	if err != nil {
		return err
	}
	message, err := pglogrepl.Parse(entry.WALData)
	switch m := message.(type) {
	case *pglogrepl.InsertMessage:
		var row strategies.Row
		for i, field := range listRowFields(&row) {
			if err := decodeText(string(m.Tuple.Columns[i].Data), field); err != nil {
				return fmt.Errorf("column %d of a change: %w", i+1, err)
			}
		}
		r.rows = append(r.rows, row)
	case *pglogrepl.CommitMessage:
		r.stream.addChange(r.rows, strategies.Position(m.TransactionEndLSN))
		r.rows = nil
	}
	return err
}

func decodeText(text string, field any) (err error) {
	if number, ok := field.(*int64); ok {
		*number, err = strconv.ParseInt(text, 10, 64)
		return err
	}
	bytes, err := hex.DecodeString(strings.TrimPrefix(text, `\x`))
	*field.(*string) = string(bytes)
	return err
}

// confirmPosition reports the highest position that the strategy has confirmed. It reports no higher one as received,
// because pglogrepl would also report that as confirmed.
func (r *slotReader) confirmPosition(position strategies.Position) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.confirmed = max(r.confirmed, pglogrepl.LSN(position))
	return pglogrepl.SendStandbyStatusUpdate(context.Background(), r.conn, pglogrepl.StandbyStatusUpdate{WALWritePosition: r.confirmed})
}

func (r *slotReader) close() { r.socket.Close() }
