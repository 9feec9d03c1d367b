package proxytest

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"testing"

	"github.com/commitgap/commitgap/live/internal/proxy"
)

// A Fixture is a protocol with sample traffic.
type Fixture struct {
	NewProtocol func() proxy.Protocol
	Handshake   []Exchange
	Write       Exchange // a request that is a step and has a lasting effect
	WriteSteps  []string // its Before and After
	// OversizedHeader starts a request that declares the maximum length.
	OversizedHeader []byte
	Malformed       []byte // nil if any bytes after the handshake are a valid frame
}

// A Case is the exchanges that follow the handshake, and the steps in them. It is an alias so that tables can omit keys.
type Case = struct {
	Name      string
	Exchanges []Exchange
	Steps     []string
}

func isSmall(e Exchange) bool { return len(e.Request)+len(e.Response) <= 4096 }

// RunCases runs each case with whole writes and, if it is small, one byte at a time.
func (f Fixture) RunCases(t *testing.T, cases []Case) {
	for _, c := range cases {
		for _, chunkSize := range []int{unchunked, 1} {
			if chunkSize == 1 && !isSmall(Pipeline(c.Exchanges...)) {
				continue
			}
			t.Run(fmt.Sprintf("%s/chunk size %d", c.Name, chunkSize), func(t *testing.T) {
				t.Parallel()
				r := new(Recorder)
				h := NewHarness(t, f.NewProtocol(), r)
				h.RunChunked(chunkSize, slices.Concat(f.Handshake, c.Exchanges)...)
				WaitUntil(t, "all steps are reported", func() bool { return len(r.Steps()) >= len(c.Steps) })
				if h.IsBusy() || len(h.Warnings()) > 0 {
					t.Errorf("at the end, IsBusy() = %v and Warnings() = %q", h.IsBusy(), h.Warnings())
				}
				h.Close()
				r.ExpectSteps(t, c.Steps...)
			})
		}
	}
}

// Connect returns a harness that has completed the handshake.
func (f Fixture) Connect(t *testing.T, recorder *Recorder) *Harness {
	h := NewHarness(t, f.NewProtocol(), recorder)
	h.RunExchanges(f.Handshake...)
	return h
}

// RunContract checks the behavior that a proxy must have with every protocol.
func (f Fixture) RunContract(t *testing.T) {
	t.Run("a held step outlives its sender", f.testHeldStepOutlivesSender)
	t.Run("the interceptor closes both sockets", f.testInterceptorClosesBothSockets)
	t.Run("CloseConnections discards a held step", f.testCloseDiscardsHeldStep)
	t.Run("the server responds before it sees the close", f.testCloseWaitsForResponse)
	t.Run("a long pipeline is forwarded before any response", f.testLongPipeline)
	t.Run("a declared length allocates no memory", f.testOversizedLength)
	t.Run("other protocols are rejected with a warning", f.testOtherProtocols)
	t.Run("the proxy outlives its upstream connection", f.testUpstreamClose)
}

func (f Fixture) testHeldStepOutlivesSender(t *testing.T) {
	r, reached, forward := HoldAt(f.WriteSteps[0])
	h, twoWrites := f.Connect(t, r), Pipeline(f.Write, f.Write)
	Must(h.Client.Write(twoWrites.Request))
	<-reached
	h.Client.Close()
	h.ExpectNoData(h.Server)
	forward <- true
	h.ExpectBytes(h.Server, twoWrites.Request)
	Must(h.Server.Write(twoWrites.Response))
	h.ExpectEOF(h.Server)
}

func (f Fixture) testInterceptorClosesBothSockets(t *testing.T) {
	h := f.Connect(t, CloseAt(f.WriteSteps[0], 1))
	Must(h.Client.Write(f.Write.Request))
	h.ExpectEOF(h.Server)
	h.ExpectEOF(h.Client)

	h = f.Connect(t, CloseAt(f.WriteSteps[1], 1))
	h.RunExchanges(Exchange{Request: f.Write.Request})
	Must(h.Server.Write(f.Write.Response))
	h.ExpectEOF(h.Client)
	h.ExpectEOF(h.Server)
}

func (f Fixture) testCloseDiscardsHeldStep(t *testing.T) {
	r, reached, forward := HoldAt(f.WriteSteps[0])
	h := f.Connect(t, r)
	Must(h.Client.Write(f.Write.Request))
	<-reached
	h.CloseConnections()
	h.ExpectEOF(h.Server) // without waiting for the interceptor
	forward <- true

	h.Reconnect() // as the restarted process does
	h.RunExchanges(f.Handshake...)
	h.RunExchanges(f.Write)
	r.ExpectSteps(t, f.WriteSteps[0], f.WriteSteps[0], f.WriteSteps[1])
	if sendCount := h.Stats().Sends; sendCount > 1 {
		t.Errorf("Stats().Sends = %d, expected at most 1", sendCount)
	}
}

func (f Fixture) testCloseWaitsForResponse(t *testing.T) {
	r := new(Recorder)
	h := f.Connect(t, r)
	h.RunExchanges(Exchange{Request: f.Write.Request})
	h.CloseConnections()
	h.ExpectEOF(h.Client)
	h.ExpectNoData(h.Server)
	if !h.IsBusy() {
		t.Error("IsBusy() = false before the server has responded")
	}
	Must(h.Server.Write(f.Write.Response))
	h.ExpectEOF(h.Server)
	r.ExpectSteps(t, f.WriteSteps[0])
}

func (f Fixture) testLongPipeline(t *testing.T) {
	f.Connect(t, nil).RunExchanges(Pipeline(slices.Repeat([]Exchange{f.Write}, 100_000)...))
}

func (f Fixture) testOversizedLength(t *testing.T) {
	h, data := f.Connect(t, nil), slices.Concat(f.OversizedHeader, LargeValue[:15<<20])
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	go h.Client.Write(data) //nolint:errcheck // the reader checks
	Must(io.CopyN(io.Discard, h.Server, int64(len(data))))
	runtime.GC()
	runtime.ReadMemStats(&after)
	if growth := int64(after.HeapAlloc) - int64(before.HeapAlloc); growth > 4*proxy.WindowSize {
		t.Errorf("the heap grew by %d bytes", growth)
	}
	runtime.KeepAlive(data)
}

func (f Fixture) testOtherProtocols(t *testing.T) {
	expectRejection := func(h *Harness, data []byte, warning string) {
		Must(h.Client.Write(data))
		h.ExpectEOF(h.Server)
		h.ExpectWarning(warning)
	}
	expectRejection(NewHarness(t, f.NewProtocol(), nil), []byte("\x16\x03\x01\x02\x00\x01"), "TLS")
	expectRejection(NewHarness(t, f.NewProtocol(), nil), []byte("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), "gRPC")
	if f.Malformed != nil {
		expectRejection(f.Connect(t, nil), f.Malformed, "protocol")
	}
}

func (f Fixture) testUpstreamClose(t *testing.T) {
	h := f.Connect(t, nil)
	h.Server.Close()
	h.ExpectEOF(h.Client)
	h.Reconnect()
	h.RunExchanges(f.Handshake...)
	h.RunExchanges(f.Write)
}
