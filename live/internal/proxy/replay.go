package proxy

import (
	"bytes"
	"io"
)

// Replay decodes one connection in memory and deterministically: first all requests, then all responses. It returns the
// bytes that the decoder forwarded in each direction, and the errors with which it stopped. Fuzz tests use it.
func Replay(config Config, requests, responses []byte) (toServer, toClient ReplayResult, err error) {
	p, err := newProxy(config)
	if err != nil {
		return toServer, toClient, err
	}
	c := p.addConn(discardSocket{}, discardSocket{})
	c.markRequestsDone() // so that no request waits for a response
	decoder := config.Protocol.NewDecoder(c)
	replay := func(forward func(*Stream) error, input []byte) ReplayResult {
		var output bytes.Buffer
		s := newStream(bytes.NewReader(input), &output)
		err := forward(s)
		s.Release()
		s.Flush()
		return ReplayResult{output.Bytes(), err}
	}
	toServer = replay(decoder.ForwardRequests, requests)
	return toServer, replay(decoder.ForwardResponses, responses), nil
}

// A ReplayResult is the outcome of one direction of [Replay].
type ReplayResult struct {
	Output []byte
	Err    error
}

type discardSocket struct{ io.Reader }

func (discardSocket) Write(data []byte) (int, error) { return len(data), nil }
func (discardSocket) Close() error                   { return nil }
