package sim

import (
	"math"
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/strategies"
)

const maxSendAttempts = 3

var endCommands = [...]string{
	strategies.Unknown:  "END_TRANSACTION unknown",
	strategies.Commit:   "END_TRANSACTION commit",
	strategies.Rollback: "END_TRANSACTION rollback",
}

// A halfProducer implements [strategies.HalfProducer].
type halfProducer struct {
	process    *process
	group      string
	check      func(strategies.Message) strategies.Decision
	connection *connection
	registered bool // has connected once, and so reconnects automatically
}

func (p *process) HalfProducer(group string, check func(strategies.Message) strategies.Decision) (strategies.HalfProducer, error) {
	p.enterCall()
	created := &halfProducer{process: p, group: group, check: check}
	created.connect()
	if err := created.connection.newCall(0, "").Wait(); err != nil {
		return nil, err
	}
	created.registered = true
	return created, nil
}

func (p *halfProducer) connect() {
	p.connection = p.process.connect(faults.Broker, p)
	p.connection.pipelined = true
}

func (p *halfProducer) Prepare(m strategies.Message) (strategies.HalfMessage, error) {
	p.process.enterCall()
	request := p.connection.newCall(faults.BrokerSend, "half message")
	request.messages, request.attemptsLeft = append(request.messages, m), maxSendAttempts
	if err := request.Wait(); err != nil {
		return nil, err
	}
	return (*halfMessage)(request), nil
}

// A halfMessage is the call that stored the half message.
type halfMessage call

func (h *halfMessage) End(decision strategies.Decision) {
	p := h.connection.owner.(*halfProducer)
	t := p.process.enterCall()
	p.process.countSpin(t)
	p.sendDecision(h.halfIndex, decision)
	// The decision is one-way, so it races with the caller's next request to another server.
	if lag := t.w.schedule.drawTaskStartDelay(); lag > 0 {
		t.sleep(lag)
	}
}

func (p *halfProducer) sendDecision(index int, decision strategies.Decision) {
	if p.connection.isOpen() {
		request := p.connection.newCall(faults.BrokerCommit, endCommands[decision])
		request.oneWay, request.halfIndex, request.decision = true, index, decision
	}
}

// serve stores a new copy of the half message on each attempt, because RocketMQ has no idempotent producer.
func (p *halfProducer) serve(request *call) error {
	switch broker := &p.process.w.rocketMQ; request.step {
	case faults.BrokerSend:
		request.halfIndex = broker.storeHalf(halfCopy{message: request.messages[0], group: p.group, createdAt: request.createdAt})
	case faults.BrokerCommit:
		broker.endTransaction(request.halfIndex, request.decision)
	}
	return nil
}

func (p *halfProducer) onConnect(c *connection) {
	broker := &p.process.w.rocketMQ
	if m := (groupMember{c, p}); !slices.Contains(broker.members, m) {
		broker.members = append(broker.members, m)
	}
}

// onDisconnect reconnects without waiting for a send, because check-backs need a connection.
func (p *halfProducer) onDisconnect(c *connection) {
	if c != p.connection || !p.registered || p.process.dead {
		return
	}
	if c.abandoned {
		p.connect()
	}
	p.connection.newCall(0, "").deadline = math.MaxInt64
}

type checkRequest struct {
	groupMember
	halfIndex int
}

func deliverCheckBack(t *task) {
	const command = "check-back"
	request, w := t.arg.(*checkRequest), t.w
	c := request.connection
	t.inFlight = true
	t.replyLatency, _ = w.schedule.drawRoundTrip()
	w.costs.RoundTrips++
	c.lockInbound(t)
	listening := c.isOpen() && !c.abandoned
	arrived := listening && t.interceptStep(faults.Before, faults.BrokerCheck, command)
	if arrived {
		// The process handles the check-back immediately, regardless of faults in the After phase.
		w.spawn(t.process, w.schedule.drawTaskStartDelay(), handleCheckBack, request)
	}
	if listening && (!arrived || !t.interceptStep(faults.After, faults.BrokerCheck, command)) {
		c.disconnect()
	}
	c.unlockInbound()
}

func handleCheckBack(t *task) {
	request := t.arg.(*checkRequest)
	decision := request.producer.check(t.w.rocketMQ.halves[request.halfIndex].message)
	t.process.enterCall()
	request.producer.sendDecision(request.halfIndex, decision)
}
