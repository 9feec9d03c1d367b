package reports_test

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/explain"
	"github.com/commitgap/commitgap/reports"
	"github.com/commitgap/commitgap/strategies/catalog"
)

var runCount = flag.Int("runs", 10, "random runs of each strategy")

func generateScenario(random *rand.Rand) string {
	pick := func(options ...string) string { return options[random.IntN(len(options))] }
	text := fmt.Sprintf("format: 1\nname: random\nworld: sim\nseed: %d\ncontract: {order: %s}\n", random.Uint32(), pick("none", "per-key")) +
		fmt.Sprintf("workload: {operations: 6, keys: 2, clients: %s, messages: %s, rollback: [4]}\nfaults:\n", pick("1", "3"), pick("1", "2"))
	for range 1 + random.IntN(3) {
		text += fmt.Sprintf("- {do: %s, for: %s, %s: %s, operation: %d}\n",
			pick("kill", "pause", "drop", "hold", "partition, to: broker", "partition, to: db", "kill-server, to: db", "kill-server, to: broker"),
			pick("10ms", "300ms", "5s"), pick("before", "after"), pick("db.commit", "db.commit", "db.write", "broker.send"), 1+random.IntN(6))
	}
	return text
}

// For any simulated run, the checkers agree, and each finding has a complete explanation and a diagram.
func TestAnySimulatedRunIsExplained(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var found models.Kinds
	for _, strategy := range catalog.All() {
		for range *runCount {
			text := generateScenario(random)
			c, err := explain.NewCase(runScenario(t, strategy.Name, text))
			if err != nil {
				t.Fatalf("%s: %v\n%s", strategy.Name, err, text)
			}
			found |= c.Found()
			for _, f := range c.Findings {
				last := f.Excerpt.Events[f.Steps[len(f.Steps)-1].Event]
				explanation := fmt.Sprint(f.Sentence, f.Steps)
				if len(f.Steps) < 3 || len(f.Steps) > 6 || strings.Contains(explanation, "%!") || last.Type != models.StageBegan && int(last.Op) != f.Operation {
					t.Fatalf("%s: malformed explanation: %s\n%s", strategy.Name, explanation, text)
				}
			}
			if err := reports.HTML(io.Discard, &models.Result{Cases: []models.Case{c}}); err != nil {
				t.Fatal(err)
			}
		}
	}
	if len(found.List()) < 5 {
		t.Errorf("expected at least 5 anomaly kinds, found %s", found)
	}
}
