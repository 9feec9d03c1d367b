package sim

import (
	"errors"
	"slices"
	"time"

	"github.com/commitgap/commitgap/faults"
)

// reconnectBackoff is a client's delay between connection attempts.
const reconnectBackoff = 50 * time.Millisecond

var errSendTimeout = errors.New("no reply from the broker within timers.send")

// A connection is an asynchronous client connection. A background task sends its calls in order, while callers wait
// with a timeout or not at all. A call that has timed out may still reach the server.
type connection struct {
	process *process
	server  faults.Server
	owner   connectionOwner

	queue         []*call
	next          int     // index of the first unfinished call in queue
	sender        *task   // the task that sends the queue, or nil
	awaitingReply []*call // calls that have left queue and may still await a reply
	open          bool
	dialCount     int  // distinguishes a TCP connection from its replacement
	generation    int  // the server's generation when the connection was opened
	pipelined     bool // queued calls are already in flight, and arrive even if the client disconnects
	abandoned     bool // the client has closed this connection and uses another

	inboundLocked  bool // a reply or check-back is at the proxy, and later ones wait behind it
	inboundWaiters waitList
}

// A connectionOwner is the client library that uses a connection.
type connectionOwner interface {
	// serve executes a call on the server.
	serve(*call) error
	// onConnect runs on the server for each new connection.
	onConnect(*connection)
	// onDisconnect runs after the connection is lost or abandoned.
	onDisconnect(*connection)
}

// A call is one request, with its retries.
type call struct {
	connection          *connection
	step                faults.Step
	command             string
	oneWay              bool
	attemptsLeft        int // 0 or less means unlimited until deadline
	createdAt, deadline time.Duration
	payload

	started, served, done bool
	err                   error
	waiters               waitList
}

func (p *process) connect(server faults.Server, owner connectionOwner) *connection {
	c := p.w.connections.allocate()
	*c = connection{process: p, server: server, owner: owner, queue: c.queue[:0], awaitingReply: c.awaitingReply[:0]}
	return c
}

// newCall queues a request. The caller must fill in its payload before it next blocks.
func (c *connection) newCall(step faults.Step, command string) *call {
	w := c.process.w
	request := w.calls.allocate()
	*request = call{
		connection: c, step: step, command: command, createdAt: w.now, deadline: w.now + time.Duration(w.history.Timers.Send),
		payload: payload{messages: request.messages[:0]}, waiters: request.waiters[:0],
	}
	c.enqueue(request)
	return request
}

func (c *connection) enqueue(request *call) {
	c.queue = append(c.queue, request)
	if w := c.process.w; c.sender == nil {
		c.sender = w.spawn(c.process, w.schedule.drawTaskStartDelay(), sendQueuedCalls, c)
	}
}

// lastUnsentCall returns the last queued call if it has not been sent, so that the caller can add to its batch.
func (c *connection) lastUnsentCall() *call {
	if n := len(c.queue); n > 0 && !c.queue[n-1].started {
		return c.queue[n-1]
	}
	return nil
}

func sendQueuedCalls(t *task) {
	c := t.arg.(*connection)
	for ; c.next < len(c.queue) && !c.process.dead; c.next++ {
		c.sendWithRetries(t, c.queue[c.next])
		if c.sender != t {
			return
		}
	}
	c.resetQueue()
}

func (c *connection) resetQueue() { c.queue, c.next, c.sender = c.queue[:0], 0, nil }

// handOffQueue passes the rest of the queue to another task, so that a delayed reply does not block later requests.
func (c *connection) handOffQueue(request *call) {
	c.awaitingReply = append(slices.DeleteFunc(c.awaitingReply, func(request *call) bool { return request.done }), request)
	c.next++
	if c.next == len(c.queue) {
		c.resetQueue()
		return
	}
	c.sender = c.process.w.spawn(c.process, 0, sendQueuedCalls, c)
	if c.sender != nil {
		c.sender.inFlight = true
	}
}

func (c *connection) sendWithRetries(t *task, request *call) {
	w := t.w
	for !c.process.dead && (!c.abandoned || c.pipelined && c.isOpen()) {
		if c.process.paused && !c.pipelined {
			t.returnToProcess()
		}
		if !c.isOpen() && !request.oneWay {
			c.dial(t)
		}
		if c.pipelined && !request.started && c.isOpen() {
			t.requestElapsed = w.now - request.createdAt
		}
		request.started = true
		attempted := c.isOpen()
		if attempted && c.sendOnce(t, request) {
			return
		}
		if request.oneWay || attempted && request.attemptsLeft == 1 {
			break
		}
		if attempted {
			request.attemptsLeft--
		}
		t.sleep(reconnectBackoff)
		if w.now >= request.deadline {
			c.abandon()
		}
		if c.sender != t { // the queue was handed off, so the retry goes to its tail
			if !request.done {
				c.enqueue(request)
			}
			return
		}
	}
	request.finish(errConnectionLost)
}

func (c *connection) isOpen() bool {
	return c.open && c.generation == c.process.w.servers[c.server].generation
}

func (c *connection) dial(t *task) {
	generation := t.w.servers[c.server].generation
	if t.roundTrip(c.server) && !c.abandoned {
		c.open, c.generation = true, generation
		c.dialCount++
		c.owner.onConnect(c)
	}
}

// sendOnce reports whether the call has finished. Retrying a served call is idempotent only if owner.serve makes it so.
func (c *connection) sendOnce(t *task, request *call) bool {
	if !t.sendRequest(c.server, request.step, request.command) || !c.isOpen() {
		c.disconnect()
		return false
	}
	err := c.owner.serve(request)
	request.served = request.served || err == nil
	step := request.step
	if err != nil && !request.oneWay {
		step = 0
	}
	forwarded, dialCount := false, c.dialCount
	if request.oneWay {
		forwarded = t.interceptStep(faults.After, step, request.command)
	} else {
		if c.pipelined {
			c.handOffQueue(request)
		}
		c.lockInbound(t)
		forwarded = c.isOpen() && c.dialCount == dialCount && t.interceptStep(faults.After, step, request.command)
		c.unlockInbound()
	}
	if !forwarded {
		if c.dialCount == dialCount {
			c.disconnect()
		}
		return request.oneWay
	}
	request.finish(err)
	return true
}

// lockInbound carries a server message to the proxy, and waits behind any message that is held there.
func (c *connection) lockInbound(t *task) {
	t.waitForReturnPath(c.server)
	for c.inboundLocked {
		c.inboundWaiters.wait(t)
	}
	c.inboundLocked = true
}

func (c *connection) unlockInbound() {
	c.inboundLocked = false
	c.inboundWaiters.wakeAll(c.process.w)
}

func (c *connection) disconnect() {
	if c.open {
		c.open = false
		c.owner.onDisconnect(c)
	}
}

// abandon closes the connection and fails every unfinished call with errSendTimeout.
func (c *connection) abandon() {
	if c.abandoned {
		return
	}
	c.abandoned = true
	for _, request := range slices.Concat(c.awaitingReply, c.queue[c.next:]) {
		request.finish(errSendTimeout)
	}
	c.owner.onDisconnect(c)
}

func (request *call) finish(err error) {
	if !request.done {
		request.done, request.err = true, err
		request.waiters.wakeAll(request.connection.process.w)
	}
}

// Wait implements [strategies.Receipt].
func (request *call) Wait() error {
	c := request.connection
	t := c.process.enterCall()
	if request.done {
		c.process.countSpin(t)
	}
	for !request.done {
		if t.w.now >= request.deadline {
			c.abandon()
			break
		}
		request.waiters.waitUntil(t, request.deadline)
	}
	return request.err
}
