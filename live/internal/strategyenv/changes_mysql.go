package strategyenv

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"net"
	"net/netip"
	"path"
	"strconv"
	"strings"
	"sync/atomic"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/commitgap/commitgap/live/internal/adapters/mysql"
	"github.com/commitgap/commitgap/live/internal/launcher"
	"github.com/commitgap/commitgap/live/internal/sqldb"
	"github.com/commitgap/commitgap/strategies"
)

// A binlogReader follows MySQL's log. MySQL has no slots, so a row keeps the position, and a named lock on the
// connection that saves it excludes other readers. A position is a file's number, then 32 bits of offset.
type binlogReader struct {
	slot, schema, table string
	stream              *changeStream
	fileStart           strategies.Position // of the file being received
	rows                []strategies.Row    // of the transaction being received

	confirmed chan strategies.Position
	stop      context.CancelFunc
}

func openBinlog(e *clientEnv, slot, table string, s *changeStream) (logReader, error) {
	conn, err := e.db.Conn(e.ctx)
	if err != nil {
		return nil, err
	}
	r := &binlogReader{slot: slot, schema: e.config.Database.Database, table: table, stream: s, confirmed: make(chan strategies.Position, 1024)}
	from, err := r.acquireSlot(e.ctx, conn)
	if err == nil {
		err = r.startReplication(e.ctx, e.config.Database, from)
	}
	if err != nil {
		releaseConn(conn, err)
		return nil, err
	}
	go r.savePositions(conn)
	return r, nil
}

// acquireSlot locks the slot, creates it if it does not exist, and returns its position.
func (r *binlogReader) acquireSlot(ctx context.Context, conn *sql.Conn) (gomysql.Position, error) {
	var locked bool
	if err := conn.QueryRowContext(ctx, "SELECT GET_LOCK(?, 0)", r.slot).Scan(&locked); err != nil {
		return gomysql.Position{}, err
	} else if !locked {
		return gomysql.Position{}, errors.New("the slot is in use by another stream")
	}
	var base string
	var position strategies.Position
	err := conn.QueryRowContext(ctx, "SELECT file, position FROM ledger_slots WHERE slot = ?", r.slot).Scan(&base, &position)
	if !errors.Is(err, sql.ErrNoRows) {
		return gomysql.Position{Name: fmt.Sprintf("%s.%06d", base, position>>32), Pos: uint32(position)}, err
	}
	end, err := readBinlogEnd(ctx, conn)
	if err == nil {
		_, err = conn.ExecContext(ctx, "INSERT INTO ledger_slots VALUES (?, ?, ?)",
			r.slot, strings.TrimSuffix(end.Name, path.Ext(end.Name)), parseFileStart(end.Name)+strategies.Position(end.Pos))
	}
	return end, err
}

func readBinlogEnd(ctx context.Context, conn *sql.Conn) (gomysql.Position, error) {
	const syntaxError = "1064"
	scan := func(rows *sql.Rows, p *gomysql.Position) error {
		return mysql.ScanLeadingColumns(rows, &p.Name, &p.Pos)
	}
	positions, err := sqldb.CollectRows(ctx, conn, scan, "SHOW BINARY LOG STATUS")
	if mysql.ErrorCode(err) == syntaxError { // before MySQL 8.2
		positions, err = sqldb.CollectRows(ctx, conn, scan, "SHOW MASTER STATUS")
	}
	if len(positions) == 0 {
		return gomysql.Position{}, cmp.Or(err, errors.New("MySQL's binary log is disabled"))
	}
	return positions[0], nil
}

func parseFileStart(file string) strategies.Position {
	number, _ := strconv.ParseUint(strings.TrimPrefix(path.Ext(file), "."), 10, 32)
	return strategies.Position(number << 32)
}

func (r *binlogReader) startReplication(ctx context.Context, endpoint launcher.Endpoint, from gomysql.Position) error {
	address, err := netip.ParseAddrPort(endpoint.Address)
	if err != nil {
		return err
	}
	var dialed atomic.Bool
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		ServerID: crc32.ChecksumIEEE([]byte(r.slot)) | 1<<31, Flavor: gomysql.MySQLFlavor,
		Host: address.Addr().String(), Port: address.Port(), User: endpoint.User, Password: endpoint.Password,
		DisableRetrySync: true, DiscardGTIDSet: true, EventCacheCount: 256, Logger: slog.New(slog.DiscardHandler),
		// On closing, go-mysql would connect again to KILL its connection's id, which after a crash belongs to another connection.
		Dialer: func(ctx context.Context, network, address string) (net.Conn, error) {
			if dialed.Swap(true) {
				return nil, net.ErrClosed
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	})
	events, err := syncer.StartSync(from)
	if err != nil {
		syncer.Close()
		return err
	}
	r.fileStart = parseFileStart(from.Name)
	ctx, r.stop = context.WithCancel(ctx)
	go func() {
		defer syncer.Close()
		for {
			event, err := events.GetEvent(ctx)
			if err != nil {
				r.stream.setError(err)
				return
			}
			r.decodeEvent(event)
		}
	}()
	return nil
}

func (r *binlogReader) decodeEvent(event *replication.BinlogEvent) {
	switch e := event.Event.(type) {
	case *replication.RotateEvent:
		r.fileStart = parseFileStart(string(e.NextLogName))
	case *replication.RowsEvent:
		if e.Type() == replication.EnumRowsEventTypeInsert && string(e.Table.Schema) == r.schema && string(e.Table.Table) == r.table {
			for _, values := range e.Rows {
				r.rows = append(r.rows, decodeBinlogRow(values))
			}
		}
	case *replication.XIDEvent:
		r.stream.addChange(r.rows, r.fileStart+strategies.Position(event.Header.LogPos))
		r.rows = nil
	}
}

func decodeBinlogRow(values []any) (row strategies.Row) {
	for i, field := range listRowFields(&row) {
		switch value := values[i].(type) {
		case int64:
			*field.(*int64) = value
		case string:
			*field.(*string) = strings.Clone(value)
		case []byte:
			*field.(*string) = string(value)
		}
	}
	return row
}

// savePositions stores confirmed positions in order, until the reader is closed. Then it frees the slot.
func (r *binlogReader) savePositions(conn *sql.Conn) {
	defer releaseConn(conn, errStreamClosed)
	for position := range r.confirmed {
		_, err := conn.ExecContext(context.Background(), "/* cdc.confirm */ UPDATE ledger_slots SET position = ? WHERE slot = ?", position, r.slot)
		if err != nil {
			r.stream.setError(err)
			return
		}
	}
}

// confirmPosition never blocks. If the queue is full it drops the oldest position, which the newer ones cover.
func (r *binlogReader) confirmPosition(position strategies.Position) error {
	for {
		select {
		case r.confirmed <- position:
			return nil
		default:
		}
		select {
		case <-r.confirmed:
		default:
		}
	}
}

func (r *binlogReader) close() {
	r.stop()
	close(r.confirmed)
}
