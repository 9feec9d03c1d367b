//go:build servers && !windows

package compare

import (
	"os"
	"testing"
	"time"

	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies/cdc"
	"github.com/commitgap/commitgap/strategies/outbox"
)

func TestMain(m *testing.M) {
	live.Main(outbox.Strategy(), cdc.Strategy())
	os.Exit(m.Run())
}

func TestRelaysOnRealServers(t *testing.T) {
	lab, err := live.New(live.Options{Durable: true, Direct: true})
	requireNoError(t, err)
	defer func() { requireNoError(t, lab.Close()) }()
	subjects := []Subject{newSubject(t, "outbox", "outbox"), newSubject(t, "cdc", "cdc")}
	subjects[0].Live, err = lab.Stage(outbox.Strategy())
	requireNoError(t, err)
	subjects[1].Live, err = lab.Stage(cdc.Strategy())
	requireNoError(t, err)

	_, results := runComparison(t, Options{Sampling: Sampling{Repeats: 1, Duration: time.Second}}, subjects...)
	for _, c := range results {
		costs := c.Live
		t.Logf("%s delivered %.0f of %.0f a second", c.Name, costs.Sustained.Median, costs.Written.Median)
		// A relay that sent one row at a time would fall far behind the writers, regardless of machine load.
		if costs.Sustained.Median <= costs.Written.Median/2 || costs.LogBytes.Median < 100 || costs.EndToEnd.Samples != fixedRate {
			t.Errorf("%s: %+v", c.Name, costs)
		}
		if kill := costs.Recoveries[0]; kill.Duplicates.Median == 0 || kill.Seconds.Median == 0 || c.Compliance(models.Contract{}) != models.Meets {
			t.Errorf("%s %s, and after a kill has %+v", c.Name, c.Compliance(models.Contract{}), kill)
		}
	}
}
