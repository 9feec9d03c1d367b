package proxy

import "context"

// WaitFlags say what waits for a request's response.
type WaitFlags struct {
	MayWrite    bool // [Proxy.IsBusy]
	MayCommit   bool // [Proxy.WaitForCommits]
	DelaysClose bool // the close of the upstream connection, since the request's effect outlasts the connection
}

// An InFlightRequest has been forwarded and has no response yet.
type InFlightRequest struct {
	flags     WaitFlags
	conn      *Conn
	completed chan struct{}
}

// TrackRequest registers a request, or returns nil if nothing can wait for it. Call it before forwarding, so that no
// effect of an unregistered request is ever visible.
func (c *Conn) TrackRequest(flags WaitFlags) *InFlightRequest {
	if flags == (WaitFlags{}) {
		return nil
	}
	c.proxy.mu.Lock()
	defer c.proxy.mu.Unlock()
	if c.responsesDone.Load() {
		return nil
	}
	r := &InFlightRequest{flags: flags, conn: c, completed: make(chan struct{})}
	c.proxy.inFlight[r] = struct{}{}
	return r
}

// TrackBrokerRequest is TrackRequest for a request that changes a broker's state.
func (c *Conn) TrackBrokerRequest() *InFlightRequest {
	return c.TrackRequest(WaitFlags{MayWrite: true, DelaysClose: true})
}

// Complete records the response. It is idempotent, and r may be nil.
func (r *InFlightRequest) Complete() {
	if r == nil {
		return
	}
	p := r.conn.proxy
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, isInFlight := p.inFlight[r]; isInFlight {
		delete(p.inFlight, r)
		close(r.completed)
	}
}

// completeAllRequests completes current and future requests, once no response can arrive.
func (c *Conn) completeAllRequests() {
	c.responsesDone.Store(true)
	for _, r := range c.proxy.listInFlight(func(r *InFlightRequest) bool { return r.conn == c }) {
		r.Complete()
	}
}

func (p *Proxy) listInFlight(matches func(*InFlightRequest) bool) (requests []*InFlightRequest) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r := range p.inFlight {
		if matches(r) {
			requests = append(requests, r)
		}
	}
	return requests
}

func waitForCompletion(ctx context.Context, requests []*InFlightRequest) error {
	for _, r := range requests {
		select {
		case <-r.completed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
