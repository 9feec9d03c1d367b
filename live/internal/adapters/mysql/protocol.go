package mysql

import (
	"errors"
	"io"
	"sync/atomic"

	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/sqlproto"
)

// The commands, named as in the protocol's documentation.
const (
	comQuit             = 0x01
	comQuery            = 0x03
	comFieldList        = 0x04
	comStatistics       = 0x09
	comChangeUser       = 0x11
	comBinlogDump       = 0x12
	comStmtPrepare      = 0x16
	comStmtExecute      = 0x17
	comStmtSendLongData = 0x18
	comStmtClose        = 0x19
	comStmtFetch        = 0x1c
	comBinlogDumpGTID   = 0x1e
)

// The capability flags.
const (
	capabilityCompress         = 1 << 5
	capabilitySSL              = 1 << 11
	capabilityDeprecateEOF     = 1 << 24
	capabilityOptionalMetadata = 1 << 25
	capabilityZstd             = 1 << 26
	capabilityQueryAttributes  = 1 << 27

	// unsupportedCapabilities would each hide packets from the decoder, so no client is offered them.
	unsupportedCapabilities = capabilityCompress | capabilitySSL | capabilityOptionalMetadata | capabilityZstd
)

// lastPreparedID is the id by which a MariaDB client executes a statement without waiting for its real id.
const lastPreparedID = 0xffffffff

var wireDialect = &sqlproto.Dialect{
	SQLDialect:            Adapter{}.Dialect(),
	DashCommentsNeedSpace: true, ImplicitCommits: true, AutocommitVariable: true, DoTakesExpressions: true,
	ConfirmComment: "/* cdc.confirm */",
}

// A protocol is the state of one client process's connections to MySQL or MariaDB.
type protocol struct{ calls sqlproto.CallTracker }

// newProtocol returns a protocol that uses detector, which may be nil.
func newProtocol(detector sqlproto.WriteDetector) *protocol {
	return &protocol{calls: sqlproto.CallTracker{Detector: detector}}
}

func (p *protocol) NewDecoder(conn *proxy.Conn) proxy.Decoder {
	return &decoder{Session: sqlproto.NewSession(conn, &p.calls), conn: conn}
}

// A decoder decodes one connection.
type decoder struct {
	*sqlproto.Session
	conn *proxy.Conn

	offeredCapabilities, negotiatedCapabilities atomic.Uint32

	isUploading atomic.Bool                                  // LOAD DATA LOCAL is sending a file
	prepared    proxy.BoundedMap[uint32, sqlproto.Statement] // by statement id
}

func (d *decoder) ForwardRequests(s *proxy.Stream) error {
	if err := d.forwardLogin(s); err != nil {
		return err
	}
	return s.ForEachMessage(d.forwardRequest)
}

func (d *decoder) forwardLogin(s *proxy.Stream) error {
	if err := s.RejectTLSAndGRPC(); err != nil {
		if errors.Is(err, io.EOF) && d.offeredCapabilities.Load() != 0 {
			d.conn.RecordTLSRefusal()
		}
		return err
	}
	p, err := readPacket(s, proxy.BufferSize)
	if err != nil {
		return err
	}
	requested := uint32(p.newReader().readFixedInt(4))
	if requested&capabilitySSL != 0 {
		return proxy.ErrTLS
	}
	if requested&(capabilityCompress|capabilityZstd) != 0 {
		return proxy.Warning("a client requires compression of MySQL's protocol, which hides its steps: disable that in its settings")
	}
	d.conn.RecordPlaintextLogin()
	d.negotiatedCapabilities.Store(requested & d.offeredCapabilities.Load())
	d.Pending.Push(&sqlproto.Request{EndsBatch: true, Command: comChangeUser}) // which has the same responses
	return p.forward(s)
}

func (d *decoder) forwardRequest(s *proxy.Stream) error {
	p, err := readPacket(s, proxy.WindowSize)
	switch {
	case err != nil:
	case d.isUploading.Load():
		d.isUploading.Store(len(p.payload()) > 0)
	case p.sequenceID() == 0 && len(p.payload()) > 0:
		err = d.submitCommand(s, p.newReader())
	}
	if err != nil {
		return err
	}
	return p.forward(s)
}

func (d *decoder) submitCommand(s *proxy.Stream, in *payloadReader) error {
	request := &sqlproto.Request{EndsBatch: true, Command: byte(in.readFixedInt(1))}
	switch request.Command {
	case comQuit, comStmtSendLongData: // no response
		return nil
	case comStmtClose: // no response
		d.prepared.Delete(uint32(in.readFixedInt(4)))
		return nil
	case comQuery:
		if d.negotiatedCapabilities.Load()&capabilityQueryAttributes != 0 {
			in.skipQueryAttributes()
		}
		request.Statements = wireDialect.Classify(string(in.data))
	case comStmtPrepare:
		request.Prepared = wireDialect.ClassifyFirst(string(in.data))
		d.prepared.Store(lastPreparedID, request.Prepared)
	case comStmtExecute, comStmtFetch:
		request.Statements = []sqlproto.Statement{d.prepared.Get(uint32(in.readFixedInt(4)))}
	}
	return d.SubmitRequest(s, request)
}
