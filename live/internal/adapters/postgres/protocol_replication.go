package postgres

import (
	"encoding/binary"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/proxy"
)

// A replicationState tracks a logical replication stream, to distinguish status updates that confirm rows from idle ones.
type replicationState struct {
	isStreaming atomic.Bool

	mu                   sync.Mutex
	flushedLSN           uint64
	hasUnconfirmedRows   bool
	oldestLSN, newestLSN uint64 // of the unconfirmed rows
}

// recordCopyData records the body of a CopyData message from the server.
func (r *replicationState) recordCopyData(body []byte) {
	const (
		payloadOffset = 1 + 3*8 // after the type, the record's LSN, the end of the log and the time
		// pgoutput's begin, commit, relation, type and origin, then their equivalents for streamed and prepared transactions.
		nonRowTypes = "BCRYO" + "SEcA" + "bPKrp"
	)
	if !r.isStreaming.Load() || len(body) <= payloadOffset || body[0] != 'w' || strings.IndexByte(nonRowTypes, body[payloadOffset]) >= 0 {
		return
	}
	lsn := binary.BigEndian.Uint64(body[1:])
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasUnconfirmedRows {
		r.hasUnconfirmedRows = true
		r.oldestLSN = lsn
		r.newestLSN = lsn
	}
	r.oldestLSN = min(r.oldestLSN, lsn)
	r.newestLSN = max(r.newestLSN, lsn)
}

// recordFlush records a flush position, and reports whether it advances past a row.
func (r *replicationState) recordFlush(lsn uint64) (confirmsRow bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	confirmsRow = lsn > r.flushedLSN && r.hasUnconfirmedRows && lsn > r.oldestLSN
	if confirmsRow {
		r.hasUnconfirmedRows = lsn <= r.newestLSN
		r.oldestLSN = lsn
	}
	r.flushedLSN = max(r.flushedLSN, lsn)
	return confirmsRow
}

// forwardCopyData forwards a CopyData message from the client.
func (d *decoder) forwardCopyData(s *proxy.Stream, head []byte, restSize int) error {
	const flushOffset = 1 + 8 // after the type and the written LSN
	body := head[messageHeaderSize:]
	if !d.replication.isStreaming.Load() || len(body) < flushOffset+8 || body[0] != 'r' {
		return s.Forward(head, restSize)
	}
	d.conn.CountRoundTrip()
	if !d.replication.recordFlush(binary.BigEndian.Uint64(body[flushOffset:])) {
		return s.Forward(head, restSize)
	}
	step := proxy.Step{Step: faults.CDCConfirm, Wire: "status update"}
	if err := d.conn.Intercept(s, faults.Before, step); err != nil {
		return err
	}
	if err := s.Forward(head, restSize); err != nil {
		return err
	}
	return d.conn.Intercept(s, faults.After, step)
}
