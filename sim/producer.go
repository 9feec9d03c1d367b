package sim

import (
	"errors"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/strategies"
)

var errMustAbort = errors.New("a request of this transaction failed, so it can only be aborted")

// A producer implements [strategies.TxProducer] and, without a transactional id, [strategies.Producer]. It replaces its
// client after a timeout or after being fenced.
type producer struct {
	process         *process
	transactionalID string // empty for a non-transactional producer
	client          *producerClient

	inTransaction bool    // a request has been sent in the current transaction
	sends         []*call // Produce calls of the current transaction
	commitFailed  bool    // only Abort is valid now
}

// A producerClient is one producer id and epoch, with its connection.
type producerClient struct {
	connection      *connection
	transactionalID string
	id              *transactionalID
	epoch           int
}

func (p *process) newProducer(transactionalID string) *producer {
	p.countSpin(p.enterCall())
	created := p.w.kafka.producers.allocate()
	*created = producer{process: p, transactionalID: transactionalID, sends: created.sends[:0]}
	return created
}

func (p *process) Producer() strategies.Producer { return p.newProducer("") }

func (p *process) TxProducer(id string) (strategies.TxProducer, error) {
	if id == "" {
		panic("Env.TxProducer: id must not be empty")
	}
	created := p.newProducer(id)
	if err := created.ensureConnection().newCall(0, "").Wait(); err != nil {
		return nil, err
	}
	return created, nil
}

func (p *producer) ensureConnection() *connection {
	if p.client == nil || p.client.connection.abandoned && !p.inTransaction {
		p.client = &producerClient{transactionalID: p.transactionalID}
		p.client.connection = p.process.connect(faults.Broker, p.client)
	}
	return p.client.connection
}

func (p *producer) Send(m strategies.Message) strategies.Receipt {
	p.process.countSpin(p.process.enterCall())
	c := p.ensureConnection()
	request := c.lastUnsentCall()
	if request == nil || request.step != faults.BrokerSend || request.done {
		request = c.newCall(faults.BrokerSend, "Produce")
		if p.transactionalID != "" {
			p.inTransaction, p.sends = true, append(p.sends, request)
		}
	}
	request.messages = append(request.messages, m)
	return request
}

func (p *producer) Commit(consumed ...strategies.Offset) error {
	p.process.countSpin(p.process.enterCall())
	if p.commitFailed {
		return errMustAbort
	}
	err := p.commitTransaction(consumed)
	p.commitFailed = err != nil
	if err == nil {
		p.inTransaction, p.sends = false, p.sends[:0]
	}
	return err
}

func (p *producer) commitTransaction(consumed []strategies.Offset) error {
	for _, request := range p.sends {
		if err := request.Wait(); err != nil {
			return err
		}
	}
	if len(consumed) > 0 {
		request := p.ensureConnection().newCall(faults.BrokerOffsets, "TxnOffsetCommit")
		p.inTransaction, request.offsets = true, consumed
		if err := request.Wait(); err != nil {
			return err
		}
	}
	if !p.inTransaction {
		return nil
	}
	return p.endTransaction(strategies.Commit, "EndTxn commit")
}

func (p *producer) endTransaction(decision strategies.Decision, command string) error {
	request := p.client.connection.newCall(faults.BrokerCommit, command)
	request.decision = decision
	return request.Wait()
}

func (p *producer) Abort() {
	p.process.countSpin(p.process.enterCall())
	if !p.inTransaction {
		return
	}
	if c := p.client.connection; !c.abandoned && p.endTransaction(strategies.Rollback, "EndTxn abort") != nil {
		c.abandon()
	}
	p.inTransaction, p.commitFailed, p.sends = false, false, p.sends[:0]
}

func (c *producerClient) onConnect(connection *connection) {
	if c.transactionalID != "" && c.id == nil {
		c.id = connection.process.w.kafka.initProducer(c.transactionalID)
		c.epoch = c.id.epoch
	}
}

func (c *producerClient) onDisconnect(*connection) {}

// serve is idempotent: the broker deduplicates a batch by its sequence number, and an EndTxn by its decision.
func (c *producerClient) serve(request *call) error {
	broker := &c.connection.process.w.kafka
	switch {
	case request.step == 0 || request.served && request.step == faults.BrokerCommit:
	case c.id != nil && c.id.epoch != c.epoch:
		return errFenced
	case request.served:
	case c.id == nil:
		broker.appendBatch(request.messages, nil)
	case request.step == faults.BrokerSend:
		broker.appendBatch(request.messages, broker.ensureTransaction(c.id))
	case request.step == faults.BrokerOffsets:
		transaction := broker.ensureTransaction(c.id)
		transaction.offsets = append(transaction.offsets, request.offsets...)
	case c.id.open != nil:
		broker.endTransaction(c.id.open, request.decision)
	}
	return nil
}
