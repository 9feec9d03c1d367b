package link

import (
	"sync"
	"time"

	"github.com/Shopify/toxiproxy/v2/stream"
	"github.com/Shopify/toxiproxy/v2/toxics"
)

const toxicType = "commitgap_link"

// linksByName maps names to *Link. Toxiproxy builds toxics from JSON, so a linkToxic cannot be given a pointer.
var linksByName sync.Map

func init() { toxics.Register(toxicType, new(linkToxic)) }

// A linkToxic forwards, delays or blocks one direction of a link.
type linkToxic struct {
	LinkName string `json:"link"`
	Replies  bool   `json:"replies"`
}

// GetBufferSize lets chunks be timestamped on arrival while an earlier one is delayed, so that delays do not
// accumulate.
func (*linkToxic) GetBufferSize() int { return 256 }

// Pipe serves one direction of one connection.
func (toxic *linkToxic) Pipe(stub *toxics.ToxicStub) {
	if l, open := linksByName.Load(toxic.LinkName); open {
		toxic.forward(l.(*Link), stub)
	}
	stub.Close()
	for range stub.Input { //nolint:revive // Toxiproxy's reader exits only after its chunks are drained
	}
}

func (toxic *linkToxic) forward(l *Link, stub *toxics.ToxicStub) {
	for {
		var chunk *stream.StreamChunk
		select {
		case chunk = <-stub.Input:
		case <-l.closed:
			return
		}
		if chunk == nil {
			toxic.waitUntilForwardable(l, time.Now()) // the close is delayed and blocked like data
			return
		}
		if !toxic.waitUntilForwardable(l, chunk.Timestamp) {
			return
		}
		select {
		case stub.Output <- chunk:
		case <-l.closed: // after a failed write, Toxiproxy stops reading Output
			return
		}
	}
}

// waitUntilForwardable returns true once data sent at sentAt may be forwarded, and false if the Network closes first.
func (toxic *linkToxic) waitUntilForwardable(l *Link, sentAt time.Time) bool {
	for {
		state := l.state.Load()
		var delayElapsed <-chan time.Time
		if blocked := toxic.Replies && state.BlockReplies || !toxic.Replies && state.BlockRequests; !blocked {
			remaining := state.Delay - time.Since(sentAt)
			if remaining <= 0 {
				return true
			}
			delayElapsed = time.After(remaining)
		}
		select {
		case <-delayElapsed:
		case <-state.changed:
		case <-l.closed:
			return false
		}
	}
}
