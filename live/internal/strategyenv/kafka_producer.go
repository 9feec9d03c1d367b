package strategyenv

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/commitgap/commitgap/live/internal/adapters/kafka"
	"github.com/commitgap/commitgap/strategies"
)

// A produceBatch holds the messages that a task sent between two yields, and is their receipt.
type produceBatch struct {
	scheduler *taskScheduler
	records   []*kgo.Record
	deadline  time.Time
	done      chan struct{}
	err       error
}

func (b *produceBatch) Wait() error {
	b.scheduler.yield(func() { <-b.done })
	return b.err
}

func completeBatches(batches []*produceBatch, err error) {
	for _, batch := range batches {
		batch.records = nil
		batch.err = err
		close(batch.done)
	}
}

// A producer has at most one request in flight.
type producer struct {
	env             *clientEnv
	transactionalID string
	openBatch       *produceBatch // dispatched at the next yield

	// While isSending, only the goroutine of sendBatches uses these.
	client  *kafka.Client
	session *kafka.Producer

	mu             sync.Mutex
	isSending      bool
	queue          []*produceBatch
	transactionErr error // the transaction's first error, which fails its later sends too
}

func (e *clientEnv) Producer() strategies.Producer { return &producer{env: e} }

func (p *producer) Send(m strategies.Message) strategies.Receipt {
	if p.openBatch == nil {
		scheduler := &p.env.scheduler
		deadline := time.Now().Add(time.Duration(p.env.config.Timers.Send))
		p.openBatch = &produceBatch{scheduler: scheduler, deadline: deadline, done: make(chan struct{})}
		scheduler.yieldHooks = append(scheduler.yieldHooks, p.dispatchBatch)
	}
	p.openBatch.records = append(p.openBatch.records, encodeKafkaRecord(m))
	return p.openBatch
}

func (p *producer) dispatchBatch() {
	batches := []*produceBatch{p.openBatch}
	p.openBatch = nil
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.transactionErr != nil:
		completeBatches(batches, p.transactionErr)
	case p.isSending:
		p.queue = append(p.queue, batches...)
	default:
		p.isSending = true
		go p.sendBatches(batches)
	}
}

// sendBatches sends batches, and then those that were queued meanwhile. An error fails the queued ones too.
func (p *producer) sendBatches(batches []*produceBatch) {
	for len(batches) > 0 {
		err := p.produceRecords(batches)
		if err != nil && p.transactionalID == "" {
			p.disconnect()
		}
		p.mu.Lock()
		if err != nil {
			batches = append(batches, p.queue...)
			p.queue = nil
			if p.transactionalID != "" {
				p.transactionErr = err
			}
		}
		p.isSending = len(p.queue) > 0
		completeBatches(batches, err)
		batches = p.queue
		p.queue = nil
		p.mu.Unlock()
	}
}

func (p *producer) produceRecords(batches []*produceBatch) error {
	ctx, cancel := context.WithDeadline(p.env.ctx, batches[0].deadline)
	defer cancel()
	var records []*kgo.Record
	for _, batch := range batches {
		records = append(records, batch.records...)
	}
	if err := p.connect(ctx); err != nil {
		return err
	}
	return p.session.Produce(ctx, kafka.Partition{Topic: p.env.config.Namespace.eventsTopic()}, records)
}

func (p *producer) connect(ctx context.Context) (err error) {
	if p.session != nil {
		return nil
	}
	if p.client, err = kafka.NewClient(p.env.config.BrokerAddress); err != nil {
		return err
	}
	if p.session, err = p.client.NewProducer(ctx, p.transactionalID, time.Duration(p.env.config.Timers.Transaction)); err != nil {
		p.disconnect()
	}
	return err
}

func (p *producer) disconnect() {
	if p.client != nil {
		go p.client.Close()
	}
	p.client = nil
	p.session = nil
}
