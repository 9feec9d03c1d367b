package strategyenv

import (
	"context"
	"errors"

	"github.com/commitgap/commitgap/strategies"
)

// A txProducer has no request in flight once flush has returned, so Commit and Abort may then use its client.
type txProducer struct {
	producer
	lastBatch *produceBatch // the transaction's latest dispatched batch
	isOpen    bool          // the broker may have an open transaction
}

func (e *clientEnv) TxProducer(id string) (strategies.TxProducer, error) {
	p := &txProducer{producer: producer{env: e, transactionalID: e.config.Namespace.qualifyName(id)}}
	if err := e.callBroker(p.connect); err != nil {
		return nil, err
	}
	return p, nil
}

func (p *txProducer) Send(m strategies.Message) strategies.Receipt {
	if p.openBatch == nil {
		p.env.scheduler.yieldHooks = append(p.env.scheduler.yieldHooks, p.trackBatch)
	}
	return p.producer.Send(m)
}

// trackBatch runs just before a batch is dispatched.
func (p *txProducer) trackBatch() {
	if p.openBatch != nil {
		p.lastBatch = p.openBatch
		p.isOpen = true
	}
}

// flush waits for the transaction's sends, and returns its first error.
func (p *txProducer) flush() error {
	p.trackBatch()
	for p.lastBatch != nil {
		batch := p.lastBatch
		_ = batch.Wait() // its error is in transactionErr
		if p.lastBatch == batch {
			p.lastBatch = nil
		}
	}
	return p.transactionErr
}

func (p *txProducer) Commit(consumed ...strategies.Offset) error {
	if err := p.flush(); err != nil {
		return err
	}
	p.isOpen = p.isOpen || len(consumed) > 0
	if !p.isOpen {
		return nil
	}
	p.transactionErr = p.env.scheduler.yieldWithError(func() error {
		if err := p.addOffsets(consumed); err != nil {
			return err
		}
		return p.env.callWithSendTimeout(func(ctx context.Context) error { return p.session.EndTransaction(ctx, true) })
	})
	p.isOpen = p.transactionErr != nil
	return p.transactionErr
}

func (p *txProducer) addOffsets(consumed []strategies.Offset) error {
	offsetsByGroup := map[string]map[int32]int64{}
	for _, offset := range consumed {
		if offsetsByGroup[offset.Group] == nil {
			offsetsByGroup[offset.Group] = map[int32]int64{}
		}
		offsetsByGroup[offset.Group][offset.Partition] = offset.Next
	}
	names := p.env.config.Namespace
	for group, offsets := range offsetsByGroup {
		if err := p.env.callWithSendTimeout(func(ctx context.Context) error {
			if err := p.connect(ctx); err != nil {
				return err
			}
			return p.session.AddOffsets(ctx, names.qualifyName(group), names.inputsTopic(), offsets)
		}); err != nil {
			return err
		}
	}
	return nil
}

func (p *txProducer) Abort() {
	if errors.Is(p.flush(), context.DeadlineExceeded) {
		p.disconnect() // a client that has timed out is replaced
	}
	if p.isOpen && p.session != nil {
		p.env.scheduler.yield(func() {
			if p.env.callWithSendTimeout(func(ctx context.Context) error { return p.session.EndTransaction(ctx, false) }) != nil {
				p.disconnect()
			}
		})
	}
	p.isOpen = false
	p.transactionErr = nil
}
