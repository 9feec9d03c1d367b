// Package dualwrite has the control strategies: two independent writes, in either order. Both are incorrect, so a
// harness that passes them is broken.
package dualwrite

import "github.com/commitgap/commitgap/strategies"

// Strategy returns "commit, then send". A failure in between loses the message.
func Strategy() strategies.Strategy {
	return newDualWrite("dual-write", "Commit, then send", commitOperation, sendMessages)
}

// SendFirst returns "send, then commit". A failure in between, or a rollback, leaves a phantom message.
func SendFirst() strategies.Strategy {
	return newDualWrite("dual-write/send-first", "Send, then commit", sendMessages, commitOperation)
}

type writeFunc func(strategies.DB, strategies.Producer, strategies.Op) error

func commitOperation(db strategies.DB, _ strategies.Producer, op strategies.Op) error {
	return strategies.Transact(db, op.Apply)
}

func sendMessages(_ strategies.DB, producer strategies.Producer, op strategies.Op) error {
	return strategies.Publish(producer, op.Messages())
}

func newDualWrite(name, summary string, first, second writeFunc) strategies.Strategy {
	start := func(env strategies.Env) (strategies.Handler, error) {
		db, producer := env.DB(), env.Producer()
		return func(op strategies.Op) error {
			if err := first(db, producer, op); err != nil {
				return err
			}
			return second(db, producer, op)
		}, nil
	}
	return strategies.Strategy{
		Name: name, Summary: summary, Needs: "nothing but a way to repair what goes wrong",
		Processes: []strategies.Process{{Name: strategies.App, Start: start}},
	}
}
