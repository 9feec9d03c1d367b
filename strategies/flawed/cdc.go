package flawed

import (
	"strconv"

	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/cdc"
)

func cdcVariants() []strategies.Strategy {
	newVariant := func(name, summary string, slot func(strategies.Env) string, batch func(strategies.Env) cdc.Batch) strategies.Strategy {
		relay := strategies.Process{Name: "relay", Start: func(env strategies.Env) (strategies.Handler, error) {
			cdc.Follow(env, slot(env), batch(env))
			return nil, nil
		}}
		return deriveVariant(cdc.Strategy(), "cdc/"+name, summary, relay)
	}
	fixedSlot := func(strategies.Env) string { return cdc.Slot }
	uniqueSlot := func(env strategies.Env) string { return cdc.Slot + strconv.FormatInt(env.Now().UnixMicro(), 36) }
	return []strategies.Strategy{
		newVariant("confirm-on-receive", "Confirms the position read, not the position published", fixedSlot, confirmOnReceive),
		newVariant("latest-ack", "A producer for each key; confirms whichever acknowledgement came last", fixedSlot, confirmLatestAck),
		newVariant("mid-transaction", "Confirms a transaction's end after its first row", fixedSlot, confirmMidTransaction),
		newVariant("start-from-now", "Creates a new slot at every start", uniqueSlot, cdc.Forward),
	}
}

// publishWithRetry retries until rows are published, so that each variant has only its intended bug.
func publishWithRetry(env strategies.Env, producer strategies.Producer, rows []strategies.Row) {
	strategies.Retry(env, func() error { return strategies.PublishRows(producer, rows) })
}

func confirmOnReceive(env strategies.Env) cdc.Batch {
	producer := env.Producer()
	return func(stream strategies.ChangeStream, changes []strategies.Change) error {
		err := stream.Confirm(changes[len(changes)-1].End)
		for _, change := range changes {
			publishWithRetry(env, producer, change.Rows)
		}
		return err
	}
}

func confirmLatestAck(env strategies.Env) cdc.Batch {
	producers := map[string]strategies.Producer{}
	return func(stream strategies.ChangeStream, changes []strategies.Change) error {
		for _, change := range changes {
			key := change.Rows[0].Msg.Key
			if producers[key] == nil {
				producers[key] = env.Producer()
			}
			env.Go(func() {
				publishWithRetry(env, producers[key], change.Rows)
				_ = stream.Confirm(change.End) // the next Read reports a broken stream
			})
		}
		return nil
	}
}

func confirmMidTransaction(env strategies.Env) cdc.Batch {
	producer := env.Producer()
	return func(stream strategies.ChangeStream, changes []strategies.Change) (err error) {
		for _, change := range changes {
			for i := range change.Rows {
				publishWithRetry(env, producer, change.Rows[i:i+1])
				err = stream.Confirm(change.End)
			}
		}
		return err
	}
}
