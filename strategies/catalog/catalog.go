// Package catalog lists the built-in strategies.
package catalog

import (
	"slices"

	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/cdc"
	"github.com/commitgap/commitgap/strategies/dualwrite"
	"github.com/commitgap/commitgap/strategies/flawed"
	"github.com/commitgap/commitgap/strategies/halfmessage"
	"github.com/commitgap/commitgap/strategies/kafkasync"
	"github.com/commitgap/commitgap/strategies/outbox"
)

// Main returns the common variants of the four strategies, and the two dual-write controls.
func Main() []strategies.Strategy {
	return []strategies.Strategy{
		halfmessage.Strategy(), halfmessage.CheckOnly(), outbox.Strategy(), cdc.Strategy(),
		kafkasync.Strategy(), kafkasync.Consuming(), kafkasync.ConsumingIdempotent(),
		dualwrite.Strategy(), dualwrite.SendFirst(),
	}
}

// Relatives returns the other correct variants of the outbox.
func Relatives() []strategies.Strategy {
	return []strategies.Strategy{outbox.Consuming(), outbox.XidCursor(), outbox.Leased()}
}

// Flawed returns the variants that each have one deliberate bug.
func Flawed() []strategies.Strategy { return flawed.All() }

// All returns every built-in strategy.
func All() []strategies.Strategy { return slices.Concat(Main(), Relatives(), Flawed()) }

// Find returns the strategy called name, ignoring case. Its error suggests the closest name.
func Find(name string) (strategies.Strategy, error) {
	all := All()
	validNames := make([]string, len(all))
	for i, s := range all {
		validNames[i] = s.Name
	}
	i, err := enum.Find("strategy", name, validNames)
	if err != nil {
		return strategies.Strategy{}, err
	}
	return all[i], nil
}
