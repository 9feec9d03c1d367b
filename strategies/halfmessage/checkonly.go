package halfmessage

import "github.com/commitgap/commitgap/strategies"

// CheckOnly returns the variant that is commonly written with Spring. It sends inside the open transaction, where the
// outcome is not yet known, so every message waits for a check-back. The message of a rolled-back transaction is
// checked until the broker parks it.
func CheckOnly() strategies.Strategy {
	return strategies.Strategy{
		Name:      "half-message/check-only",
		Summary:   "Marker and half message inside the open transaction, always UNKNOWN; the check-back commits if the marker exists",
		Needs:     "RocketMQ, a marker table, a producer that reconnects within the check budget, and consumers that tolerate duplicates and a check interval of delay",
		Broker:    strategies.RocketMQ,
		Tables:    []string{Markers},
		Processes: App(performWithoutDecision, CommitIfMarked),
	}
}

func performWithoutDecision(db strategies.DB, producer strategies.HalfProducer, op strategies.Op) error {
	return strategies.Transact(db, func(tx strategies.Tx) error {
		if err := Mark(tx, op); err != nil {
			return err
		}
		return SendUndecided(tx, producer, op)
	})
}

// SendUndecided sends the half messages, reports UNKNOWN for them, and makes the business write.
func SendUndecided(tx strategies.Tx, producer strategies.HalfProducer, op strategies.Op) error {
	halves, err := Prepare(producer, op)
	End(halves, strategies.Unknown)
	if err != nil {
		return err
	}
	return op.Apply(tx)
}

// CommitIfMarked returns Unknown while there is no marker, since the transaction may still be open.
func CommitIfMarked(db strategies.DB, m strategies.Message) strategies.Decision {
	return Lookup(db, m, strategies.Unknown)
}
