package deployment

import (
	"context"

	"github.com/commitgap/commitgap/live/internal/adapter"
)

type input struct {
	record adapter.Record
	onDone func(error)
}

// Publish stores a record in the broker: once, in the order of the calls, and through any outage. It does not block.
// onDone is called without the driver's mutex.
func (d *Deployment) Publish(record adapter.Record, onDone func(error)) {
	d.inputs.Put(input{record, onDone})
}

func (d *Deployment) publishInputs(ctx context.Context) error {
	for {
		batch := d.inputs.TakeAll(ctx)
		if len(batch) == 0 {
			return nil
		}
		records := make([]adapter.Record, len(batch))
		for i, in := range batch {
			records[i] = in.record
		}
		err := d.config.Lease.Broker.Publish(ctx, records...)
		for _, in := range batch {
			in.onDone(err)
		}
	}
}
