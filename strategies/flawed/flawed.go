// Package flawed has variants of the strategies, each with one deliberate bug of a kind that real projects have
// shipped. They test that commitgap detects such bugs. Do not copy them.
package flawed

import (
	"slices"

	"github.com/commitgap/commitgap/strategies"
)

// All returns the flawed variants.
func All() []strategies.Strategy {
	return slices.Concat(outboxAppVariants(), outboxRelayVariants(), cdcVariants(), halfMessageVariants(), kafkaSyncVariants())
}

// deriveVariant returns base with a new name and summary. Each of processes replaces base's process of the same name.
func deriveVariant(base strategies.Strategy, name, summary string, processes ...strategies.Process) strategies.Strategy {
	base.Name, base.Summary, base.Needs = name, summary, ""
	for _, p := range processes {
		base.Processes[slices.IndexFunc(base.Processes, func(old strategies.Process) bool { return old.Name == p.Name })] = p
	}
	return base
}

// newApp returns an app process whose Start never fails.
func newApp(start func(strategies.Env) strategies.Handler) strategies.Process {
	return strategies.Process{Name: strategies.App, Start: func(env strategies.Env) (strategies.Handler, error) {
		return start(env), nil
	}}
}
