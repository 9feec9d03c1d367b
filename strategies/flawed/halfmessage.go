package flawed

import (
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/halfmessage"
)

func halfMessageVariants() []strategies.Strategy {
	newVariant := func(name, summary string, processes ...strategies.Process) strategies.Strategy {
		return deriveVariant(halfmessage.Strategy(), "half-message/"+name, summary, processes...)
	}
	absentMeansRollback := func(db strategies.DB, m strategies.Message) strategies.Decision {
		return halfmessage.Lookup(db, m, strategies.Rollback)
	}
	alwaysCommit := func(strategies.DB, strategies.Message) strategies.Decision { return strategies.Commit }
	return []strategies.Strategy{
		newVariant("absent-means-rollback", `The check-back reads "no marker yet" as rolled back`,
			halfmessage.App(halfmessage.Perform, absentMeansRollback)...),
		newVariant("commit-inside", "Answers COMMIT while the database transaction is still open",
			halfmessage.App(commitInsideTransaction, halfmessage.Settle)...),
		newVariant("marker-apart", "As check-only, with the marker in a transaction of its own",
			halfmessage.App(commitMarkerSeparately, halfmessage.CommitIfMarked)...),
		newVariant("check-always-commits", "The check-back answers COMMIT without a query",
			halfmessage.App(halfmessage.Perform, alwaysCommit)...),
		newVariant("idle-after-restart", "Connects to the broker only for its next send, as the official clients do",
			newApp(connectLazily)),
	}
}

func commitInsideTransaction(db strategies.DB, producer strategies.HalfProducer, op strategies.Op) error {
	return strategies.Transact(db, func(tx strategies.Tx) error {
		if err := halfmessage.Mark(tx, op); err != nil {
			return err
		}
		if err := op.Apply(tx); err != nil {
			return err
		}
		halves, err := halfmessage.Prepare(producer, op)
		if err == nil {
			halfmessage.End(halves, strategies.Commit)
		}
		return err
	})
}

func commitMarkerSeparately(db strategies.DB, producer strategies.HalfProducer, op strategies.Op) error {
	if err := halfmessage.Mark(db, op); err != nil {
		return err
	}
	return strategies.Transact(db, func(tx strategies.Tx) error { return halfmessage.SendUndecided(tx, producer, op) })
}

func connectLazily(env strategies.Env) strategies.Handler {
	db := env.DB()
	check := func(m strategies.Message) strategies.Decision { return halfmessage.Settle(db, m) }
	var producer strategies.HalfProducer
	return func(op strategies.Op) error {
		if producer == nil {
			connected, err := env.HalfProducer(halfmessage.Group, check)
			if err != nil {
				return err
			}
			producer = connected
		}
		return halfmessage.Perform(db, producer, op)
	}
}
