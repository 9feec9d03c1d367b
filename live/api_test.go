//go:build servers

package live_test

import (
	"testing"
	"time"

	"github.com/commitgap/commitgap"
	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// failureIgnoringT lets a check report a finding without failing the test.
type failureIgnoringT struct{ *testing.T }

func (failureIgnoringT) Errorf(string, ...any) {}

func TestGoAPIOnRealServers(t *testing.T) {
	t.Parallel()
	options := []commitgap.Option{
		commitgap.On(postgres), commitgap.Jobs(4), commitgap.Only(faults.Kill), commitgap.Outage(100 * time.Millisecond),
		commitgap.Workload(scenarios.Workload{Operations: 1}),
	}
	if fuzzed := commitgap.Fuzz(t, logRelay, append(options, commitgap.Runs(4))...); fuzzed.Searches[0].CrossChecked != 4 {
		t.Errorf("Searches = %+v, expected 4 cross-checked runs", fuzzed.Searches)
	}
	explored := commitgap.Explore(failureIgnoringT{t}, commitThenSend, options...)
	first := explored.Cases[0]
	if first.World != models.Live || first.Group == nil || first.Group.Kind != models.Lost || first.Group.Cause != "a fault after db.commit of app" {
		t.Errorf("%s: %+v; %s", explored.Verdict, first.Group, explored.Incomplete)
	}
}
