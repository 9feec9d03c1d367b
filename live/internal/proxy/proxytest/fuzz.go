package proxytest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"testing"

	"github.com/commitgap/commitgap/live/internal/proxy"
)

// AdvertisedAddress is the proxy's address in fuzz tests. Nothing connects to it.
const AdvertisedAddress = "127.0.0.1:1"

// An Oracle describes a protocol's framing and its documented rewrites, independently of the decoder.
type Oracle struct {
	// GetFrameSize returns the size of the frame at the start of data, or 0 if it is unknown.
	GetFrameSize func(data []byte) int
	// GetStartupSize, if set, replaces GetFrameSize for the first request.
	GetStartupSize func(data []byte) int
	// Rewrite returns the bytes that the proxy should forward. nil means unchanged.
	Rewrite func(input Exchange) Exchange
}

// Fuzz checks that the decoder forwards a prefix of its input, unchanged apart from the oracle's rewrites, and that it
// forwards every complete frame unless it stops with a warning.
func (f Fixture) Fuzz(fuzz *testing.F, seeds []Case, oracle Oracle) {
	for _, c := range seeds {
		if seed := Pipeline(slices.Concat(f.Handshake, c.Exchanges)...); isSmall(seed) {
			fuzz.Add(seed.Request, seed.Response)
		}
	}
	fuzz.Fuzz(func(t *testing.T, requests, responses []byte) {
		config := proxy.Config{Protocol: f.NewProtocol(), Interceptor: new(Recorder).Intercept, AdvertisedAddress: AdvertisedAddress}
		toServer, toClient, err := proxy.Replay(config, requests, responses)
		if err != nil {
			t.Fatal(err)
		}
		expected := Exchange{Request: requests, Response: responses}
		if oracle.Rewrite != nil {
			expected = oracle.Rewrite(Exchange{Request: slices.Clone(requests), Response: slices.Clone(responses)})
		}
		startupSize := 0
		if oracle.GetStartupSize != nil {
			startupSize = oracle.GetStartupSize(expected.Request)
		}
		oracle.checkOutput(t, "server", toServer, expected.Request, startupSize)
		oracle.checkOutput(t, "client", toClient, expected.Response, 0)
	})
}

func (o Oracle) checkOutput(t *testing.T, receiver string, result proxy.ReplayResult, expected []byte, startupSize int) {
	rest, isPrefix := bytes.CutPrefix(expected, result.Output)
	if !isPrefix {
		t.Fatalf("the %s received %q, expected a prefix of %q", receiver, result.Output, expected)
	}
	if _, isWarning := errors.AsType[proxy.Warning](result.Err); isWarning || startupSize > len(expected) {
		return
	}
	if _, incomplete := o.SplitFrames(expected[startupSize:]); len(rest) > len(incomplete) {
		t.Errorf("the %s did not receive the complete frames in %q (%v)", receiver, rest, result.Err)
	}
}

// SplitFrames returns the complete frames at the start of data, and the bytes that follow them.
func (o Oracle) SplitFrames(data []byte) (frames [][]byte, rest []byte) {
	for size := o.GetFrameSize(data); 0 < size && size <= len(data); size = o.GetFrameSize(data) {
		frames = append(frames, data[:size:size])
		data = data[size:]
	}
	return frames, data
}

// ReadLength returns the big-endian int32 at offset, or 0 if data is too short.
func ReadLength(data []byte, offset int) int {
	if len(data) < offset+4 {
		return 0
	}
	return int(int32(binary.BigEndian.Uint32(data[offset:])))
}
