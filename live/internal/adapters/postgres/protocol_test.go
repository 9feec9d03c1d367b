package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live/internal/proxy"
	"github.com/commitgap/commitgap/live/internal/proxy/proxytest"
)

type exchange = proxytest.Exchange

func encodeMessage(messageType byte, body string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{messageType}, uint32(4+len(body))), body...)
}

func encodeQuery(sql string) []byte       { return encodeMessage('Q', sql+"\x00") }
func encodeParse(name, sql string) []byte { return encodeMessage('P', name+"\x00"+sql+"\x00\x00\x00") }
func encodeExecute(name string) []byte {
	return slices.Concat(encodeMessage('B', "\x00"+name+"\x00\x00\x00\x00\x00\x00\x00"), encodeMessage('E', "\x00\x00\x00\x00\x00"))
}

// encodeCompletion returns command tags, then ReadyForQuery unless status is empty.
func encodeCompletion(status string, tags ...string) (response []byte) {
	for _, tag := range tags {
		response = append(response, encodeMessage('C', tag+"\x00")...)
	}
	if status == "" {
		return response
	}
	return append(response, encodeMessage('Z', status)...)
}

func newQueryExchange(sql, status string, tags ...string) exchange {
	return exchange{Request: encodeQuery(sql), Response: encodeCompletion(status, tags...)}
}

func encodeXLogData(position uint64, payload string) []byte {
	return encodeMessage('d', "w"+string(binary.BigEndian.AppendUint64(nil, position))+string(make([]byte, 16))+payload)
}

func newStatusUpdate(flushed uint64) exchange {
	return exchange{Request: encodeMessage('d', "r"+string(binary.BigEndian.AppendUint64(make([]byte, 8), flushed))+string(make([]byte, 17)))}
}

var (
	syncMessage, flushMessage, rowMessage, errorMessage = encodeMessage('S', ""), encodeMessage('H', ""), encodeMessage('D', "\x00\x00"), encodeMessage('E', "SERROR\x00\x00")

	handshakeExchanges = []exchange{{Request: []byte("\x00\x00\x00\x09\x00\x03\x00\x00\x00"), Response: slices.Concat(encodeMessage('R', "\x00\x00\x00\x00"), encodeCompletion("I"))}}
	beginExchange      = newQueryExchange("BEGIN", "T", "BEGIN")
	insertExchange     = newQueryExchange("INSERT INTO t VALUES (1)", "T", "INSERT 0 1")
	commitExchange     = newQueryExchange("commit", "I", "COMMIT")
	autocommitExchange = newQueryExchange("INSERT INTO t VALUES (1)", "I", "INSERT 0 1")
)

var decoderCases = []proxytest.Case{
	{"a transaction", []exchange{beginExchange, insertExchange, commitExchange}, slices.Concat(proxytest.WriteSteps, proxytest.CommitSteps)},
	{"a rollback", []exchange{beginExchange, insertExchange, newQueryExchange("ROLLBACK", "I", "ROLLBACK"), beginExchange, commitExchange}, proxytest.WriteSteps},
	{"a savepoint", []exchange{beginExchange, insertExchange, newQueryExchange("ROLLBACK TO a", "T", "ROLLBACK"), commitExchange}, slices.Concat(proxytest.WriteSteps, proxytest.CommitSteps)},
	{"autocommit", []exchange{autocommitExchange, newQueryExchange("UPDATE t SET a = 1", "I", "UPDATE 2")}, append(proxytest.ExpandPhases("db.commit INSERT t"), "after db.commit UPDATE t")},
	{"an empty poll", []exchange{beginExchange, newQueryExchange("SELECT * FROM t", "T", "SELECT 0"), newQueryExchange("DELETE FROM t", "T", "DELETE 0"), commitExchange}, nil},
	{"a read", []exchange{beginExchange, {Request: encodeQuery("SELECT * FROM t"), Response: slices.Concat(rowMessage, encodeCompletion("T", "SELECT 1"))}, commitExchange},
		slices.Concat([]string{"after db.read SELECT t"}, proxytest.CommitSteps)},
	{"validation", []exchange{{Request: encodeQuery(""), Response: slices.Concat(encodeMessage('I', ""), encodeCompletion("I"))}, {Request: encodeQuery("SELECT 1"), Response: slices.Concat(rowMessage, encodeCompletion("I", "SELECT 1"))}}, nil},
	{"a conflict", []exchange{beginExchange, newQueryExchange("INSERT INTO t VALUES (1) ON CONFLICT DO NOTHING", "T", "INSERT 0 0"), commitExchange}, proxytest.WriteSteps[:1]},
	{"a failed transaction", []exchange{beginExchange, insertExchange, {Request: insertExchange.Request, Response: slices.Concat(errorMessage, encodeCompletion("E"))}, newQueryExchange("COMMIT", "I", "ROLLBACK")},
		slices.Concat(proxytest.WriteSteps, proxytest.WriteSteps[:1], proxytest.CommitSteps[:1])},
	{"a rejected commit", []exchange{beginExchange, insertExchange, {Request: commitExchange.Request, Response: slices.Concat(errorMessage, encodeCompletion("I"))}}, slices.Concat(proxytest.WriteSteps, proxytest.CommitSteps[:1])},
	{"a deferred constraint in autocommit", []exchange{{Request: slices.Concat(encodeParse("", "INSERT INTO t"), encodeExecute(""), syncMessage), Response: slices.Concat(encodeCompletion("", "INSERT 0 1"), errorMessage, encodeCompletion("I"))}},
		proxytest.AutocommitSteps[:1]},
	{"several statements", []exchange{newQueryExchange("BEGIN; INSERT INTO t VALUES (';'); COMMIT", "I", "BEGIN", "INSERT 0 1", "COMMIT")}, proxytest.CommitSteps},
	{"an error after the commit", []exchange{{Request: encodeQuery("BEGIN; DELETE FROM t; COMMIT; x"), Response: slices.Concat(encodeCompletion("", "BEGIN", "DELETE 1", "COMMIT"), errorMessage, encodeCompletion("I"))}},
		proxytest.CommitSteps[1:]},
	{"a prepared commit", []exchange{
		{Request: slices.Concat(encodeParse("S_1", "COMMIT"), syncMessage), Response: encodeCompletion("I")},
		proxytest.Pipeline(beginExchange, exchange{Request: slices.Concat(encodeParse("", "INSERT INTO t"), encodeExecute(""), encodeExecute(""), syncMessage), Response: encodeCompletion("T", "INSERT 0 1", "INSERT 0 1")}),
		{Request: slices.Concat(encodeExecute("S_1"), syncMessage), Response: encodeCompletion("I", "COMMIT")},
		{Request: slices.Concat(encodeMessage('C', "SS_1\x00"), encodeExecute("S_1"), syncMessage), Response: slices.Concat(errorMessage, encodeCompletion("I"))},
	}, slices.Concat(proxytest.WriteSteps, proxytest.CommitSteps)},
	{"a pipeline", []exchange{proxytest.Pipeline(beginExchange, insertExchange, commitExchange, autocommitExchange)},
		[]string{proxytest.WriteSteps[0], proxytest.CommitSteps[0], proxytest.AutocommitSteps[0], proxytest.WriteSteps[1], proxytest.CommitSteps[1], proxytest.AutocommitSteps[1]}},
	{"a flush before the sync", []exchange{
		{Request: slices.Concat(encodeParse("", "INSERT INTO t"), encodeExecute(""), flushMessage), Response: encodeCompletion("", "INSERT 0 1")}, {Request: syncMessage, Response: encodeCompletion("I")},
	}, proxytest.AutocommitSteps},
	{"an error before the sync", []exchange{
		{Request: slices.Concat(encodeParse("", "INSERT INTO t"), encodeExecute(""), flushMessage), Response: errorMessage}, {Request: syncMessage, Response: encodeCompletion("I")}, autocommitExchange,
	}, slices.Concat(proxytest.AutocommitSteps[:1], proxytest.AutocommitSteps)},
	{"a suspended portal", []exchange{{Request: slices.Concat(encodeParse("", "SELECT * FROM t"), encodeExecute(""), syncMessage), Response: slices.Concat(rowMessage, encodeMessage('s', ""), encodeCompletion("I"))}},
		[]string{"after db.read SELECT t"}},
	{"EXECUTE", []exchange{newQueryExchange("EXECUTE p(1)", "I", "INSERT 0 1")}, []string{"after db.commit INSERT"}},
	{"COPY", []exchange{
		{Request: encodeQuery("COPY t FROM STDIN"), Response: encodeMessage('G', "\x00\x00\x00")},
		{Request: slices.Concat(encodeMessage('d', "row one, which starts like a status update\n"), encodeMessage('d', string(proxytest.LargeValue)), encodeMessage('c', "")), Response: encodeCompletion("I", "COPY 2")},
	}, proxytest.ExpandPhases("db.commit COPY t")},
	{"COPY in the extended protocol", []exchange{
		{Request: slices.Concat(encodeParse("", "COPY t FROM STDIN"), encodeExecute(""), syncMessage), Response: encodeMessage('G', "\x00\x00\x00")},
		{Request: slices.Concat(encodeMessage('d', "1\n"), encodeMessage('c', ""), syncMessage), Response: encodeCompletion("I", "COPY 1")}, autocommitExchange,
	}, slices.Concat(proxytest.ExpandPhases("db.commit COPY t"), proxytest.AutocommitSteps)},
	{"large values", []exchange{
		{Request: slices.Concat(encodeParse("", "INSERT INTO t"), encodeMessage('B', "\x00\x00"+string(proxytest.LargeValue)), encodeMessage('E', "\x00"), syncMessage), Response: autocommitExchange.Response},
		newQueryExchange("INSERT INTO t VALUES ('"+string(proxytest.LargeValue)+"')", "I", "INSERT 0 1"),
		{Request: encodeQuery("TABLE t"), Response: slices.Concat(encodeMessage('D', string(proxytest.LargeValue)), encodeCompletion("I", "SELECT 1"))},
	}, slices.Concat(proxytest.AutocommitSteps, proxytest.AutocommitSteps, []string{"after db.read SELECT t"})},
	{"replication", []exchange{
		{Request: encodeQuery("START_REPLICATION SLOT s LOGICAL 0/0"), Response: encodeMessage('W', "\x00\x00\x00")},
		newStatusUpdate(10), // nothing has been streamed
		{Response: slices.Concat(encodeXLogData(20, "B"), encodeXLogData(25, "C"))}, newStatusUpdate(30), // an empty transaction
		{Response: slices.Concat(encodeXLogData(40, "I"), encodeXLogData(60, "I"))}, newStatusUpdate(30), newStatusUpdate(40), // before the rows
		newStatusUpdate(50), newStatusUpdate(50), newStatusUpdate(70), newStatusUpdate(80),
	}, slices.Repeat(proxytest.ExpandPhases("cdc.confirm status update"), 2)},
}

func TestPipelinedCommitIsAStepOnlyIfARowWasTouched(t *testing.T) {
	for rowCount, expected := range [][]string{nil, slices.Concat([]string{"after db.write DELETE t"}, proxytest.CommitSteps)} {
		r := new(proxytest.Recorder)
		h := proxytest.NewHarness(t, newProtocol(nil), r)
		poll := newQueryExchange("DELETE FROM t", "T", fmt.Sprint("DELETE ", rowCount))
		h.RunExchanges(handshakeExchanges[0], beginExchange)
		proxytest.Must(h.Client.Write(slices.Concat(poll.Request, commitExchange.Request)))
		h.ExpectBytes(h.Server, poll.Request)
		proxytest.Must(h.Server.Write(poll.Response))
		h.ExpectBytes(h.Client, poll.Response)
		h.ExpectBytes(h.Server, commitExchange.Request)
		h.RunExchanges(exchange{Response: commitExchange.Response})
		r.ExpectSteps(t, expected...)
	}
}

func TestWholeBatchAndResponseAreHeld(t *testing.T) {
	batch := slices.Concat(encodeParse("", "INSERT INTO t"), encodeExecute(""))
	r, reached, forward := proxytest.HoldAt(proxytest.AutocommitSteps[1])
	h := proxytest.NewHarness(t, newProtocol(nil), r)
	h.RunExchanges(handshakeExchanges...)
	proxytest.Must(h.Client.Write(batch))
	h.ExpectNoData(h.Server)
	proxytest.Must(h.Client.Write(syncMessage))
	h.ExpectBytes(h.Server, slices.Concat(batch, syncMessage))
	proxytest.Must(h.Server.Write(encodeCompletion("", "INSERT 0 1")))
	h.ExpectNoData(h.Client)
	proxytest.Must(h.Server.Write(encodeCompletion("I")))
	<-reached
	h.ExpectNoData(h.Client)
	forward <- true
	h.ExpectBytes(h.Client, autocommitExchange.Response)
}

func TestPreparedNamesBelongToTheirConnection(t *testing.T) {
	r := new(proxytest.Recorder)
	h := proxytest.NewHarness(t, newProtocol(nil), r)
	h.RunExchanges(handshakeExchanges[0], exchange{Request: slices.Concat(encodeParse("S_1", "INSERT INTO t"), syncMessage), Response: encodeCompletion("I")})
	h.Reconnect()
	h.RunExchanges(handshakeExchanges[0], exchange{Request: slices.Concat(encodeExecute("S_1"), syncMessage), Response: slices.Concat(errorMessage, encodeCompletion("I"))})
	r.ExpectSteps(t)
}

func TestPostgresRefusesEncryptionAndForwardsCancels(t *testing.T) {
	h := proxytest.NewHarness(t, newProtocol(nil), new(proxytest.Recorder))
	for _, code := range []uint32{gssRequestCode, sslRequestCode} {
		proxytest.Must(h.Client.Write(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 8}, code)))
		h.ExpectBytes(h.Client, []byte("N"))
	}
	h.Client.Close()
	h.ExpectEOF(h.Server)
	h.ExpectWarning("offered no TLS")
	h.Reconnect()
	h.RunExchanges(exchange{Request: append(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 16}, cancelRequestCode), "pid key "...)})
	if warnings := h.Warnings(); len(warnings) > 0 {
		t.Errorf("after the client reconnected without TLS, the warnings are %q", warnings)
	}
}

var decoderFixture = proxytest.Fixture{
	NewProtocol: func() proxy.Protocol { return newProtocol(nil) },
	Handshake:   handshakeExchanges, Write: autocommitExchange, WriteSteps: proxytest.AutocommitSteps,
	OversizedHeader: []byte("Q\x7f\xff\xff\xff"), Malformed: []byte("Q\x00\x00\x00\x01"),
}

func TestDecoderSteps(t *testing.T) { decoderFixture.RunCases(t, decoderCases) }

func TestProxyContract(t *testing.T) { decoderFixture.RunContract(t) }

func BenchmarkLatency(b *testing.B) { decoderFixture.BenchmarkLatency(b) }

func TestWaitForCommits(t *testing.T) {
	const shortTimeout = 20 * time.Millisecond
	r, reached, forward := proxytest.HoldAt(proxytest.CommitSteps[1])
	h := decoderFixture.Connect(t, r)
	timesOut := func(timeout time.Duration) bool {
		ctx, cancel := context.WithTimeout(t.Context(), timeout)
		defer cancel()
		return h.WaitForCommits(ctx) != nil
	}
	h.RunExchanges(beginExchange, exchange{Request: insertExchange.Request})
	if timesOut(shortTimeout) {
		t.Error("WaitForCommits waits for a write, which may be blocked on a lock")
	}
	h.RunExchanges(exchange{Response: insertExchange.Response}, exchange{Request: commitExchange.Request})
	if !timesOut(shortTimeout) {
		t.Error("WaitForCommits does not wait for a commit")
	}
	proxytest.Must(h.Server.Write(commitExchange.Response))
	<-reached
	if timesOut(shortTimeout) {
		t.Error("WaitForCommits waits for a held response")
	}
	forward <- true

	h.RunExchanges(exchange{Request: encodeQuery("SELECT place_order()")})
	if !timesOut(shortTimeout) {
		t.Error("WaitForCommits does not wait for a function in autocommit")
	}
	h.Server.Close()
	if timesOut(proxytest.Timeout) {
		t.Error("WaitForCommits waits for a server that has disconnected")
	}
}

func FuzzDecoder(f *testing.F) {
	isEncryptionRequest := func(data []byte) bool {
		return bytes.HasPrefix(data, []byte("\x00\x00\x00\x08\x04\xd2\x16\x2f")) || bytes.HasPrefix(data, []byte("\x00\x00\x00\x08\x04\xd2\x16\x30"))
	}
	f.Add(append([]byte("\x00\x00\x00\x08\x04\xd2\x16\x2f"), handshakeExchanges[0].Request...), handshakeExchanges[0].Response)
	decoderFixture.Fuzz(f, decoderCases, proxytest.Oracle{
		GetStartupSize: func(data []byte) int { return max(proxytest.ReadLength(data, 0), 8) },
		GetFrameSize:   func(data []byte) int { return 1 + max(proxytest.ReadLength(data, 1), 4) },
		Rewrite: func(e exchange) exchange {
			for isEncryptionRequest(e.Request) {
				e.Request = e.Request[8:]
			}
			return e
		},
	})
}
