package main

import (
	"testing"
	"time"

	"github.com/commitgap/commitgap/scenarios"
)

func TestWitnessesStayWithinTheOutage(t *testing.T) {
	enterTempDir(t)
	const outage = 100 * time.Millisecond
	requireExit(t, 1, "fuzz --strategy outbox/parallel-relays,outbox/id-cursor --order per-key --only slow --runs 300 --seed 1 --out out --outage "+outage.String())
	witnesses, err := scenarios.Load("out/witnesses")
	requireNoError(t, err)
	slowCount := 0
	for _, witness := range witnesses {
		var total time.Duration
		for _, f := range witness.Faults {
			total += f.Length() + 2*f.Delay
			if f.Delay > 0 {
				slowCount++
			}
		}
		if total > outage {
			t.Errorf("the faults last %s:\n%s", total, witness.Marshal())
		}
	}
	if slowCount == 0 {
		t.Error("no witness has a slow link")
	}
}
