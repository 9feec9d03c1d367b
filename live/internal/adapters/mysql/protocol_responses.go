package mysql

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/sqlproto"
)

// The first bytes of response packets.
const (
	headerOK          = 0x00
	headerLocalInfile = 0xfb
	headerEOF         = 0xfe
	headerError       = 0xff
)

// The server status flags.
const (
	serverStatusInTransaction = 1 << 0
	serverStatusAutocommit    = 1 << 1
	serverStatusMoreResults   = 1 << 3
	serverStatusCursorExists  = 1 << 6
)

const errorCodeDeadlock = 1213 // the only error that rolls back the whole transaction

// A responseState says what the next packet of a response is.
type responseState uint8

const (
	stateResultStart responseState = iota
	stateDefinitions               // of columns and parameters
	stateRows
)

// A responseDecoder has the state of the response to one command.
type responseDecoder struct {
	*decoder
	request         *sqlproto.Request
	state           responseState
	definitionCount uint64 // the packets that remain in stateDefinitions
	hasRows         bool
}

func (d *decoder) ForwardResponses(s *proxy.Stream) error {
	if err := d.forwardGreeting(s); err != nil {
		return err
	}
	return s.ForEachMessage((&responseDecoder{decoder: d}).forwardResponse)
}

// forwardGreeting forwards the server's handshake without unsupportedCapabilities and MariaDB's extended capabilities.
func (d *decoder) forwardGreeting(s *proxy.Stream) error {
	const protocolVersion = 10
	p, err := readPacket(s, proxy.BufferSize)
	if err != nil {
		return err
	}
	if _, rest, _ := bytes.Cut(p.payload(), []byte{0}); p.hasHeader(protocolVersion) && len(rest) >= 31 {
		// After the server's version: connection id, salt, a filler, then the capabilities in three fields.
		order, low, high, extended := binary.LittleEndian, rest[13:], rest[18:], rest[27:31]
		offered := (uint32(order.Uint16(high))<<16 | uint32(order.Uint16(low))) &^ unsupportedCapabilities
		order.PutUint16(low, uint16(offered))
		order.PutUint16(high, uint16(offered>>16))
		clear(extended)
		d.offeredCapabilities.Store(offered)
		d.ID.Store(order.Uint32(rest))
	}
	return p.forward(s)
}

func (r *responseDecoder) forwardResponse(s *proxy.Stream) error {
	const maxHeadSize = 64 // fits the counts and status of an OK packet
	p, err := readPacket(s, maxHeadSize)
	if err != nil {
		return err
	}
	if r.request == nil {
		r.request = r.Pending.Peek()
		if r.request != nil && r.request.MayBeStep() {
			s.Hold()
		}
	}
	switch {
	case r.request == nil: // an unsolicited error, before the server disconnects
	case r.request.Command == comBinlogDump || r.request.Command == comBinlogDumpGTID:
		return s.Forward(p.head, math.MaxInt)
	case r.decodePacket(s, p):
		r.CompleteBatch(s)
		*r = responseDecoder{decoder: r.decoder}
	}
	return p.forward(s)
}

// decodePacket reports whether p ends the response.
func (r *responseDecoder) decodePacket(s *proxy.Stream, p packet) (isLast bool) {
	switch command := r.request.Command; {
	case p.hasHeader(headerError):
		r.decodeError(p)
		return true
	case r.state == stateDefinitions:
		return r.decodeDefinition(p)
	case r.state == stateRows || command == comStmtFetch || command == comFieldList:
		if p.hasHeader(headerEOF) && !p.isContinued() {
			return r.completeResult(p)
		}
		r.hasRows = true
		return false
	case command == comStmtPrepare:
		return r.decodePrepareOK(p)
	case command == comStatistics:
		return true
	case p.hasHeader(headerOK):
		return r.completeResult(p)
	case command == comChangeUser: // a round of authentication
		return false
	case p.hasHeader(headerEOF):
		return r.completeResult(p)
	case p.hasHeader(headerLocalInfile): // the client is waiting for it
		r.isUploading.Store(true)
		s.Release()
		return false
	default:
		r.state = stateDefinitions
		r.definitionCount = r.countPackets(p.newReader().readLengthEncodedInt())
		return false
	}
}

func (r *responseDecoder) usesEOFPackets() bool {
	return r.negotiatedCapabilities.Load()&capabilityDeprecateEOF == 0
}

// countPackets returns the number of packets in a list of definitions.
func (r *responseDecoder) countPackets(definitionCount uint64) uint64 {
	if definitionCount > 0 && r.usesEOFPackets() {
		return definitionCount + 1
	}
	return definitionCount
}

func (r *responseDecoder) decodePrepareOK(p packet) (isLast bool) {
	in := p.newReader()
	in.readBytes(1)
	r.prepared.Store(uint32(in.readFixedInt(4)), r.request.Prepared)
	columnCount := in.readFixedInt(2)
	parameterCount := in.readFixedInt(2)
	r.state = stateDefinitions
	r.definitionCount = r.countPackets(columnCount) + r.countPackets(parameterCount)
	return r.definitionCount == 0
}

func (r *responseDecoder) decodeDefinition(p packet) (isLast bool) {
	r.definitionCount--
	if r.definitionCount > 0 {
		return false
	}
	if r.request.Command == comStmtPrepare {
		return true
	}
	r.state = stateRows
	if r.usesEOFPackets() {
		_, status := r.parseStatus(p)
		return status&serverStatusCursorExists != 0 // the rows follow a later COM_STMT_FETCH
	}
	return false
}

// parseStatus parses an OK or an EOF packet.
func (r *responseDecoder) parseStatus(p packet) (affectedRows, status uint64) {
	in := p.newReader()
	if in.readFixedInt(1) == headerEOF && r.usesEOFPackets() {
		in.readBytes(2) // the warning count
		return 0, in.readFixedInt(2)
	}
	affectedRows = in.readLengthEncodedInt()
	in.readLengthEncodedInt() // last_insert_id
	return affectedRows, in.readFixedInt(2)
}

// completeResult applies the statement whose result p ends.
func (r *responseDecoder) completeResult(p packet) (isLast bool) {
	affectedRows, status := r.parseStatus(p)
	// A CALL returns any number of result sets, and then an OK.
	if statements := r.request.Statements; len(statements) > 0 && (statements[0].Kind != sqlproto.Call || p.hasHeader(headerOK)) {
		s := statements[0]
		r.request.Statements = statements[1:]
		if s.IsOpaque && affectedRows > 0 {
			s.RecordCall(true)
			s = sqlproto.Statement{Kind: sqlproto.Modify, Wire: "EXECUTE"}
		}
		r.AddResult(s, affectedRows > 0 && !s.IsWatchedCall() || r.hasRows, false)
	}
	inTransaction := status&serverStatusInTransaction != 0
	r.Actual.IsAutocommitOff = status&serverStatusAutocommit == 0
	r.Actual.IsOpen = r.Actual.IsAutocommitOff || inTransaction
	r.Actual.HasTouchedRows = r.Actual.HasTouchedRows && inTransaction
	r.state = stateResultStart
	r.hasRows = false
	return status&serverStatusMoreResults == 0
}

func (r *responseDecoder) decodeError(p packet) {
	if r.Actual.Step < faults.DBCommit { // an error does not undo what earlier statements have committed
		r.Actual.Step = 0
	}
	in := p.newReader()
	in.readBytes(1)
	if in.readFixedInt(2) == errorCodeDeadlock {
		r.Actual.End()
	}
}
