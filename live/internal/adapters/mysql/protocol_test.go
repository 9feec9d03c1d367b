package mysql

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/proxy/proxytest"
)

type exchange = proxytest.Exchange

// encodePackets frames payloads as packets that are numbered from sequenceID.
func encodePackets(sequenceID byte, payloads ...string) (packets []byte) {
	for _, payload := range payloads {
		for isContinued := true; isContinued; sequenceID++ {
			size := min(len(payload), maxPayloadSize)
			packets = append(binary.LittleEndian.AppendUint32(packets, uint32(size)|uint32(sequenceID)<<24), payload[:size]...)
			payload = payload[size:]
			isContinued = size == maxPayloadSize
		}
	}
	return packets
}

func encodeGreeting(capabilities uint32) []byte {
	c := binary.LittleEndian.AppendUint32(nil, capabilities)
	return encodePackets(0, "\x0a9.6.0\x00"+"id..saltsalt\x00"+string(c[:2])+"\xff\x02\x00"+string(c[2:])+"\x15"+string(make([]byte, 10))+"salt\x00")
}

func newHandshake(capabilities uint32) []exchange {
	return []exchange{
		{Response: encodeGreeting(0xffffffff), Rewritten: encodeGreeting(0xffffffff &^ unsupportedCapabilities)},
		{Request: encodePackets(1, string(binary.LittleEndian.AppendUint32(nil, capabilities))+"user"), Response: encodePackets(2, "\xfeother plugin\x00")},
		{Request: encodePackets(3, ""), Response: encodePackets(4, "\x01\x03", encodeOK(0, statusIdle))},
	}
}

const (
	statusIdle, statusExplicit = serverStatusAutocommit, serverStatusAutocommit | serverStatusInTransaction
	duplicateKeyError          = "\xff\x26\x04#23000duplicate"
)

func encodeOK(rowCount, status byte) string {
	return string([]byte{headerOK, rowCount, 0, status, 0, 0, 0})
}
func encodeEOF(status byte) string { return string([]byte{headerEOF, 0, 0, status, 0}) } // valid as both an OK and an EOF packet

func newQueryExchange(sql string, response ...string) exchange {
	return exchange{Request: encodePackets(0, "\x03"+sql), Response: encodePackets(1, response...)}
}

var (
	beginExchange, commitExchange      = newQueryExchange("START TRANSACTION", encodeOK(0, statusExplicit)), newQueryExchange("COMMIT", encodeOK(0, statusIdle))
	insertExchange, autocommitExchange = newQueryExchange("INSERT INTO t", encodeOK(1, statusExplicit)), newQueryExchange("INSERT INTO t", encodeOK(1, statusIdle))
	autocommitOffExchange              = newQueryExchange("SET autocommit=0", encodeOK(0, 0))
	autocommitOffInsert                = newQueryExchange("INSERT INTO t", encodeOK(1, serverStatusInTransaction))
	readSteps                          = []string{"after db.read SELECT t"}
)

var decoderCases = []proxytest.Case{
	{"a transaction", []exchange{beginExchange, insertExchange, commitExchange, autocommitExchange}, slices.Concat(proxytest.WriteSteps, proxytest.CommitSteps, proxytest.AutocommitSteps)},
	{"autocommit off", []exchange{autocommitOffExchange, autocommitOffInsert, newQueryExchange("COMMIT", encodeOK(0, 0)), autocommitOffInsert, newQueryExchange("SET autocommit=1", encodeOK(0, statusIdle)), autocommitExchange},
		slices.Concat(proxytest.WriteSteps, proxytest.CommitSteps, proxytest.WriteSteps, proxytest.ExpandPhases("db.commit SET autocommit"), proxytest.AutocommitSteps)},
	{"implicit commits", []exchange{
		beginExchange, insertExchange, beginExchange, insertExchange, newQueryExchange("CREATE TEMPORARY TABLE u (a INT)", encodeOK(0, statusExplicit)),
		newQueryExchange("TRUNCATE u", encodeOK(0, statusIdle)), commitExchange, newQueryExchange("DROP TABLE u", encodeOK(0, statusIdle)),
	}, slices.Repeat(slices.Concat(proxytest.WriteSteps, proxytest.ExpandPhases("db.commit implicit COMMIT")), 2)},
	{"an empty poll", []exchange{beginExchange, newQueryExchange("SELECT * FROM t", "\x01", "column", encodeEOF(statusExplicit)), newQueryExchange("DELETE FROM t", encodeOK(0, statusExplicit)), commitExchange}, nil},
	{"rows that look like responses", []exchange{newQueryExchange("SELECT * FROM t", "\x01", "column", "\x00", "\xfb", encodeEOF(statusIdle))}, readSteps},
	{"an error", []exchange{newQueryExchange("INSERT INTO t", duplicateKeyError), newQueryExchange("INSERT IGNORE INTO t", encodeOK(0, statusIdle))}, slices.Repeat(proxytest.AutocommitSteps[:1], 2)},
	{"a deadlock", []exchange{beginExchange, insertExchange, newQueryExchange("DELETE FROM t", "\xff\xbd\x04"), commitExchange}, proxytest.WriteSteps},
	{"several statements", []exchange{newQueryExchange("DELETE FROM u; INSERT INTO t; x", encodeOK(0, statusIdle|serverStatusMoreResults), encodeOK(1, statusIdle|serverStatusMoreResults), duplicateKeyError)}, proxytest.AutocommitSteps},
	{"a pipeline", []exchange{proxytest.Pipeline(beginExchange, insertExchange, commitExchange)}, []string{proxytest.WriteSteps[0], proxytest.CommitSteps[0], proxytest.WriteSteps[1], proxytest.CommitSteps[1]}},
	{"a prepared statement", []exchange{
		{Request: encodePackets(0, "\x16INSERT INTO t VALUES (?)"), Response: encodePackets(1, "\x00\x07\x00\x00\x00\x00\x00\x01\x00\x00\x00\x00", "parameter")},
		{Request: encodePackets(0, "\x18\x07\x00\x00\x00long data")}, {Request: encodePackets(0, "\x17\x07\x00\x00\x00"), Response: autocommitExchange.Response},
		{Request: encodePackets(0, "\x19\x07\x00\x00\x00")}, {Request: encodePackets(0, "\x17\x07\x00\x00\x00"), Response: encodePackets(1, duplicateKeyError)},
	}, proxytest.AutocommitSteps},
	{"a procedure", []exchange{newQueryExchange("CALL p()", "\x01", "column", "row", encodeEOF(statusIdle|serverStatusMoreResults), encodeOK(0, statusIdle))}, proxytest.ExpandPhases("db.commit CALL")},
	{"a binlog position", []exchange{newQueryExchange("/* cdc.confirm */ UPDATE s", encodeOK(1, statusIdle))}, proxytest.ExpandPhases("cdc.confirm UPDATE s")},
	{"the binlog", []exchange{{Request: encodePackets(0, "\x12position"), Response: encodePackets(1, "\x00event", "\x00event")}, {Response: encodePackets(3, "\x00event")}}, nil},
	{"a file whose packet numbers wrap", []exchange{
		newQueryExchange("LOAD DATA LOCAL INFILE 'f' INTO TABLE t", "\xfbf"),
		{Request: encodePackets(255, "a", "\x03INSERT INTO u", ""), Response: encodePackets(2, encodeOK(2, statusIdle))}, autocommitExchange,
	}, slices.Concat(proxytest.ExpandPhases("db.commit LOAD t"), proxytest.AutocommitSteps)},
	{"large values", []exchange{
		newQueryExchange("INSERT INTO t VALUES ('"+string(proxytest.LargeValue)+"')", encodeOK(1, statusIdle)),
		newQueryExchange("SELECT * FROM t", "\x01", "column", "\xfe"+string(proxytest.LargeValue), encodeEOF(statusIdle)), autocommitExchange,
	}, slices.Concat(proxytest.AutocommitSteps, readSteps, proxytest.AutocommitSteps)},
}

func TestMySQLStepsWithEOFPacketsAndAttributes(t *testing.T) {
	const twoAttributes = "\x02\x01" + "\x00\x01" + "\xfe\x00\x01a" + "\x03\x00\x01b" + "\x06COMMIT" + "1234"
	fixture := decoderFixture
	fixture.Handshake = newHandshake(capabilityQueryAttributes)
	fixture.RunCases(t, []proxytest.Case{
		{"no attributes", []exchange{newQueryExchange("\x00\x01SELECT * FROM t", "\x01", "column", encodeEOF(statusIdle), "row", encodeEOF(statusIdle))}, readSteps},
		{"no rows", []exchange{newQueryExchange("\x00\x01SELECT * FROM t", "\x01", "column", encodeEOF(statusIdle), encodeEOF(statusIdle))}, nil},
		{"attributes", []exchange{newQueryExchange(twoAttributes+"INSERT INTO t", encodeOK(1, statusIdle))}, proxytest.AutocommitSteps},
		{"a cursor", []exchange{
			{Request: encodePackets(0, "\x16SELECT * FROM t"), Response: encodePackets(1, "\x00\x07\x00\x00\x00\x01\x00\x00\x00", "column", encodeEOF(statusIdle))},
			{Request: encodePackets(0, "\x17\x07\x00\x00\x00"), Response: encodePackets(1, "\x01", "column", encodeEOF(statusIdle|serverStatusCursorExists))},
			{Request: encodePackets(0, "\x1c\x07\x00\x00\x00"), Response: encodePackets(1, "\x00row", encodeEOF(statusIdle))},
		}, readSteps},
	})
}

func TestMySQLWarnsAboutClientThatRequiresTLS(t *testing.T) {
	for expected, login := range map[string][]byte{"offered no TLS": nil, string(proxy.ErrTLS): encodePackets(1, "\x00\x08\x00\x00")} {
		h := proxytest.NewHarness(t, newProtocol(nil), new(proxytest.Recorder))
		h.RunExchanges(newHandshake(0)[0])
		proxytest.Must(h.Client.Write(login))
		h.Client.Close()
		h.ExpectEOF(h.Server)
		h.ExpectWarning(expected)
	}
}

var decoderFixture = proxytest.Fixture{
	NewProtocol: func() proxy.Protocol { return newProtocol(nil) },
	Handshake:   newHandshake(capabilityDeprecateEOF), Write: autocommitExchange, WriteSteps: proxytest.AutocommitSteps,
	OversizedHeader: []byte("\xfe\xff\xff\x00\x03"),
}

func TestDecoderSteps(t *testing.T) { decoderFixture.RunCases(t, decoderCases) }

func TestProxyContract(t *testing.T) { decoderFixture.RunContract(t) }

func BenchmarkLatency(b *testing.B) { decoderFixture.BenchmarkLatency(b) }

func FuzzDecoder(f *testing.F) {
	oracle := proxytest.Oracle{GetFrameSize: func(data []byte) int {
		if len(data) < 4 {
			return 0
		}
		return 4 + int(binary.LittleEndian.Uint32(data)&0xffffff)
	}}
	oracle.Rewrite = func(e exchange) exchange {
		packets, _ := oracle.SplitFrames(e.Response)
		if len(packets) == 0 || !bytes.HasPrefix(packets[0][4:], []byte{10}) {
			return e
		}
		if _, greeting, _ := bytes.Cut(packets[0][4:], []byte{0}); len(greeting) >= 31 {
			greeting[13] &^= 0x20 // compression
			greeting[14] &^= 0x08 // TLS
			greeting[19] &^= 0x06 // optional metadata and zstd
			clear(greeting[27:31])
		}
		return e
	}
	decoderFixture.Fuzz(f, decoderCases, oracle)
}
