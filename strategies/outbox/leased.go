package outbox

import (
	"time"

	"github.com/commitgap/commitgap/strategies"
)

// Leased returns an outbox with two relays, which claim rows with a lease. When one crashes or hangs, the other takes
// over as the leases expire. Both relays handle every key, so a key's messages can be reordered.
func Leased() strategies.Strategy {
	relays := Relay(func(env strategies.Env) Pass { return DrainClaimed(env, env.Timers().Lease) })
	relays.Instances = 2
	return strategies.Strategy{
		Name:      "outbox/leased",
		Summary:   "Two relays claim rows, and a claim expires",
		Needs:     "an outbox table, relays with roughly equal clocks, and consumers that tolerate duplicates and any order",
		Tables:    []string{Table},
		Processes: []strategies.Process{App(), relays},
	}
}

// DrainClaimed returns the pass of a relay that claims rows for the duration lease. A row's N is its lease expiry.
func DrainClaimed(env strategies.Env, lease time.Duration) Pass {
	db, producer := env.DB(), env.Producer()
	return func() bool {
		var rows []strategies.Row
		err := strategies.Transact(db, func(tx strategies.Tx) (err error) {
			now := env.Now()
			rows, err = tx.Select(Table, strategies.Query{BelowN: now.UnixMilli(), SkipLocked: true, Limit: Batch})
			if len(rows) > 0 {
				claim := strategies.Set{Owner: env.Instance(), N: now.Add(lease).UnixMilli()}
				_, err = tx.Update(Table, strategies.Query{Seqs: Seqs(rows)}, claim)
			}
			return err
		})
		return err == nil && len(rows) > 0 && strategies.PublishRows(producer, rows) == nil && Remove(db, rows) == nil
	}
}
