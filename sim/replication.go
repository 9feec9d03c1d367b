package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/strategies"
)

var errSlotInUse = errors.New("the replication slot is in use")

// A logEntry holds the rows that one transaction inserted into one table. Its position is its one-based index in the
// log.
type logEntry struct {
	table *table
	rows  []strategies.Row
}

// A slot is a replication slot: one reader's position in the log.
type slot struct {
	name         string
	confirmed    strategies.Position
	checkpointed strategies.Position // confirmed as of the last checkpoint, which in a short run is the slot's creation
	reader       *stream
}

// A stream implements [strategies.ChangeStream].
type stream struct {
	connection  *connection
	slot        *slot
	table       *table
	readCount   int // log entries consumed
	lastConfirm strategies.Position
	waiters     waitList
}

func (db *postgres) logInserts(tx *transaction) {
	if len(db.slots) == 0 {
		return
	}
	for i := range db.tables {
		table := &db.tables[i]
		insertCount := 0
		for _, r := range tx.records {
			if r.table == table && r.commitNumber == 0 {
				insertCount++
			}
		}
		if insertCount == 0 {
			continue
		}
		rows := db.rows.allocateSlice(insertCount)[:0]
		for _, r := range tx.records {
			if r.table == table && r.commitNumber == 0 {
				rows = append(rows, r.Row)
			}
		}
		db.log = append(db.log, logEntry{table, rows})
	}
	for _, s := range db.slots {
		if s.reader != nil {
			s.reader.waiters.wakeAll(db.w)
		}
	}
}

func (p *process) Changes(name, table string) (strategies.ChangeStream, error) {
	t := p.enterCall()
	db := &p.w.db
	s := &stream{table: db.lookupTable(table)}
	s.connection = p.connect(faults.DB, s)
	err := errConnectionLost
	if t.sendRequest(faults.DB, 0, "") {
		err = db.attachStream(t, s, name)
		if !t.receiveReply(faults.DB, 0, "") {
			s.connection.disconnect()
			err = errConnectionLost
		}
	}
	t.returnToProcess()
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (db *postgres) attachStream(t *task, s *stream, name string) error {
	c, generation := s.connection, db.w.servers[faults.DB].generation
	i := slices.IndexFunc(db.slots, func(s *slot) bool { return s.name == name })
	if i >= 0 && db.slots[i].reader != nil {
		return errSlotInUse
	}
	c.open = true
	c.generation = generation
	c.pipelined = true
	if i >= 0 {
		s.slot = db.slots[i]
		s.slot.reader = s
		s.readCount = int(s.slot.confirmed)
		s.lastConfirm = s.slot.confirmed
		return nil
	}
	// A new slot starts after every transaction that already has an xid has ended.
	s.slot = &slot{name: name, reader: s}
	db.slots = append(db.slots, s.slot)
	for lastXid := db.lastXid; db.xidHorizon() <= lastXid; {
		oldest := slices.IndexFunc(db.open, func(tx *transaction) bool { return tx.xid != 0 && tx.xid <= lastXid })
		db.open[oldest].waiters.wait(t)
	}
	s.readCount = len(db.log)
	s.lastConfirm = strategies.Position(s.readCount)
	s.slot.confirmed = s.lastConfirm
	s.slot.checkpointed = s.lastConfirm
	return nil
}

func (s *stream) Read(timeout time.Duration) ([]strategies.Change, error) {
	c := s.connection
	t := c.process.enterCall()
	w, db, link := t.w, &t.w.db, &c.process.host.links[faults.DB]
	deadline := w.now + c.process.prepareWait(t, timeout)
	for !s.isClosed() && (s.readCount == len(db.log) || link.BlockReplies) {
		if w.now >= deadline {
			return nil, nil
		}
		s.waiters.waitUntil(t, deadline)
	}
	requestLatency, _ := w.schedule.drawRoundTrip()
	endIndex := min(len(db.log), s.readCount+limits.Changes)
	t.sleep(requestLatency + link.Delay)
	if s.isClosed() {
		return nil, errConnectionLost
	}
	w.costs.RoundTrips++
	changes := db.changes.allocateSlice(endIndex - s.readCount)[:0]
	for ; s.readCount < endIndex; s.readCount++ {
		if entry := &db.log[s.readCount]; entry.table == s.table {
			changes = append(changes, strategies.Change{Rows: db.rows.clone(entry.rows), End: strategies.Position(s.readCount + 1)})
		}
	}
	return changes, nil
}

func (s *stream) isClosed() bool { return !s.connection.isOpen() || s.connection.abandoned }

func (s *stream) Confirm(position strategies.Position) error {
	p := s.connection.process
	p.countSpin(p.enterCall())
	if s.isClosed() {
		return errConnectionLost
	}
	if position > s.lastConfirm {
		s.lastConfirm = position
		request := s.connection.newCall(faults.CDCConfirm, "status update")
		request.oneWay = true
		request.position = position
	}
	return nil
}

func (s *stream) Close() {
	p := s.connection.process
	p.countSpin(p.enterCall())
	s.connection.abandon()
}

func (s *stream) serve(request *call) error {
	s.slot.confirmed = max(s.slot.confirmed, min(request.position, strategies.Position(len(s.connection.process.w.db.log))))
	return nil
}

func (s *stream) onConnect(*connection) {}

func (s *stream) onDisconnect(c *connection) {
	s.waiters.wakeAll(c.process.w)
	c.process.w.db.releaseDisconnectedSlots()
}

// releaseDisconnectedSlots frees each slot whose reader has disconnected, unless a partition hides the disconnect.
func (db *postgres) releaseDisconnectedSlots() {
	for _, s := range db.slots {
		if s.reader == nil {
			continue
		}
		s.reader.waiters.wakeAll(db.w)
		if p := s.reader.connection.process; (s.reader.isClosed() || p.dead) && !p.host.links[faults.DB].BlockRequests {
			s.reader = nil
		}
	}
}

// crashSlots ends every stream. A slot's position is durable only after a checkpoint, so it may regress.
func (db *postgres) crashSlots() {
	for _, s := range db.slots {
		if s.reader != nil {
			s.reader.waiters.wakeAll(db.w)
			s.reader = nil
		}
		if db.w.schedule.drawBool(true) {
			s.confirmed = s.checkpointed
		}
		s.checkpointed = s.confirmed
	}
}
