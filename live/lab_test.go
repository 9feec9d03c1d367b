package live_test

import (
	"strings"
	"testing"

	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
)

func TestInvalidOptionsAndStrategiesAreRejected(t *testing.T) {
	conflicting := commitThenSend
	conflicting.Tables = []string{"ledger"}
	for expected, c := range map[string]struct {
		options  live.Options
		strategy strategies.Strategy
	}{
		"live.Main":           {strategy: strategies.Strategy{Name: "never given", Processes: commitThenSend.Processes}},
		"only on PostgreSQL":  {live.Options{Database: models.MySQL}, postgresOnly},
		`table "ledger"`:      {strategy: conflicting},
		"way to run servers":  {options: live.Options{Servers: "cloud"}},
		"no version or image": {options: live.Options{Versions: map[string]string{"kafka": "--flag"}}},
	} {
		lab, err := live.New(c.options)
		if err == nil {
			_, err = lab.Stage(c.strategy)
			lab.Close()
		}
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("got %v, expected an error with %q", err, expected)
		}
	}
}
