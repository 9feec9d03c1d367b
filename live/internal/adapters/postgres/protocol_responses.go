package postgres

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/sqlproto"
)

// A responseDecoder has the state of the response to one batch.
type responseDecoder struct {
	*decoder
	request        *sqlproto.Request
	shouldHold     bool
	statementIndex int  // in request.Statements
	hasRows        bool // since the last statement completed
	hasCommitted   bool // a COMMIT in this batch was a step, which a later error cannot undo
	hasFailed      bool
}

func (d *decoder) ForwardResponses(s *proxy.Stream) error {
	return s.ForEachMessage((&responseDecoder{decoder: d}).forwardResponse)
}

func (r *responseDecoder) forwardResponse(s *proxy.Stream) error {
	const maxHeadSize = 64 // fits a command tag, or the header of a log record
	messageType, size, err := peekMessage(s)
	if err != nil {
		return err
	}
	head, restSize, err := s.ReadHead(size, maxHeadSize)
	if err != nil {
		return err
	}
	r.selectRequest()
	if r.shouldHold {
		s.Hold()
	}
	switch body := head[messageHeaderSize:]; messageType {
	case 'K': // BackendKeyData
		if len(body) >= 4 {
			r.ID.Store(binary.BigEndian.Uint32(body))
		}
	case 'D': // DataRow
		r.hasRows = true
	case 'C': // CommandComplete
		r.completeStatement(parseString(body))
	case 'I', 's': // EmptyQueryResponse, PortalSuspended
		r.completeStatement("")
	case 'E': // ErrorResponse
		r.hasFailed = true
	case 'G', 'W': // CopyInResponse, CopyBothResponse: the client is waiting for it
		s.Release()
		r.replication.isStreaming.Store(messageType == 'W')
		if messageType == 'G' && r.request != nil && r.request.Command == 'S' {
			r.request.EndsBatch = false // the server ignores a Sync during COPY, and the client sends another
		}
	case 'd': // CopyData
		r.replication.recordCopyData(body)
	case 'Z': // ReadyForQuery
		r.handleReadyForQuery(s, string(body) != "I")
	}
	return s.Forward(head, restSize)
}

// selectRequest sets request to the one that the server is responding to.
func (r *responseDecoder) selectRequest() {
	if r.request == nil {
		r.request = r.Pending.Peek()
		r.statementIndex = 0
		// Until its Sync, a client may be waiting for a part of the response.
		r.shouldHold = r.request != nil && r.request.EndsBatch && r.request.MayBeStep()
	}
}

// completeStatement applies the next statement. The server's command tag overrides the classification of its SQL.
func (r *responseDecoder) completeStatement(tag string) {
	var s sqlproto.Statement
	if r.request != nil && r.statementIndex < len(r.request.Statements) {
		s = r.request.Statements[r.statementIndex]
		r.statementIndex++
		if r.statementIndex == len(r.request.Statements) && !r.request.EndsBatch {
			r.CompleteRequest()
			r.request = nil
		}
	}
	rowCount, _ := strconv.Atoi(tag[strings.LastIndexByte(tag, ' ')+1:])
	verb, _, _ := strings.Cut(tag, " ")
	switch {
	case tag == "COMMIT":
		s = sqlproto.Statement{Kind: sqlproto.Commit, Wire: tag}
		r.hasCommitted = r.hasCommitted || r.Actual.HasTouchedRows
	case s.Kind == sqlproto.Commit, s.Kind == sqlproto.Prepare && tag == "ROLLBACK": // of a failed transaction
		s.Kind = sqlproto.Rollback
	case s.Kind == sqlproto.Other && sqlproto.IsWriteVerb(verb):
		s.RecordCall(rowCount > 0)
		s = sqlproto.Statement{Kind: sqlproto.Modify, Wire: verb}
	}
	r.AddResult(s, rowCount > 0 || r.hasRows, tag == "SELECT 0" && !r.hasRows)
	r.hasRows = false
}

func (r *responseDecoder) handleReadyForQuery(s *proxy.Stream, inTransaction bool) {
	for r.request != nil && !r.request.EndsBatch { // skipped after an error
		r.CompleteRequest()
		r.request = nil
		r.selectRequest()
	}
	if r.hasFailed {
		r.Actual.Step = 0
		if r.hasCommitted {
			r.Actual.Step = faults.DBCommit
			r.Actual.Wire = "COMMIT"
		}
	}
	r.Actual.IsOpen = inTransaction
	r.Actual.HasTouchedRows = r.Actual.HasTouchedRows && inTransaction
	if r.request != nil {
		r.CompleteBatch(s)
	}
	*r = responseDecoder{decoder: r.decoder}
}
