package schemas

import (
	"path/filepath"
	"testing"

	"github.com/commitgap/commitgap"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/catalog"
)

// nonFailingT lets a subject fail without failing the test.
type nonFailingT struct{ *testing.T }

func (nonFailingT) Errorf(string, ...any) {}

const outcomeScenarios = `{name: valid, workload: {operations: 2, messages: 2, rollback: [2]}}
---
{name: crash, faults: [{do: kill, after: db.commit, for: 5s}], expect: {cdc: [lost]}, may: {half-message: [early]}}
---
{name: unfired, faults: [{do: hold, before: db.commit, nth: 99, for: 1s}]}
`

func runOutcomes(t commitgap.T, s strategies.Strategy, options ...commitgap.Option) *models.Result {
	return commitgap.Run(t, s, outcomeScenarios, options...)
}

func TestSavedFilesMatchSchemas(t *testing.T) {
	for name, command := range map[string]func(commitgap.T, strategies.Strategy, ...commitgap.Option) *models.Result{
		"run": runOutcomes, "explore": commitgap.Explore, "fuzz": commitgap.Fuzz,
	} {
		for _, strategy := range []string{"half-message", "cdc", "kafka-sync/consume", "dual-write/send-first"} {
			t.Run(name+" "+strategy, func(t *testing.T) {
				s, err := catalog.Find(strategy)
				requireNoError(t, err)
				out := t.TempDir()
				result := command(nonFailingT{t}, s, commitgap.Out(out), commitgap.Runs(100), commitgap.ExactlyOnce())
				if result.Verdict != models.Fail {
					t.Fatalf("the verdict is %s (%s), and only a failure fills in most of a result", result.Verdict, result.Incomplete)
				}
				requireNoError(t, validate(t, "result", readFile(t, filepath.Join(out, "result.json"))))
				for _, c := range result.Cases {
					requireNoError(t, validate(t, "history", readFile(t, filepath.Join(out, c.HistoryFile))))
					if c.Witness != "" {
						requireNoError(t, validate(t, "scenario", readFile(t, filepath.Join(out, c.Witness))))
					}
				}
			})
		}
	}
}
