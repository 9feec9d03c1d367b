package commitgap_test

import (
	"context"
	"fmt"

	"github.com/commitgap/commitgap"
	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/strategies"
	"github.com/commitgap/commitgap/strategies/dualwrite"
	"github.com/commitgap/commitgap/strategies/outbox"
)

// exampleT replaces a test's *testing.T, which would print each failure's explanation and witness.
type exampleT struct{}

func (exampleT) Helper()                  {}
func (exampleT) Context() context.Context { return context.Background() }
func (exampleT) Logf(string, ...any)      {}
func (exampleT) Errorf(string, ...any)    {}

var t exampleT

func ExampleRun() {
	const crash = `
faults:
  - {do: kill, after: db.commit, operation: 2}`

	for _, s := range []strategies.Strategy{outbox.Strategy(), dualwrite.Strategy()} {
		result := commitgap.Run(t, s, crash)
		fmt.Printf("%s %s [%s]\n", s.Name, result.Verdict, result.Cases[0].Broken())
	}
	// Output:
	// outbox pass []
	// dual-write fail [lost]
}

func ExampleExplore() {
	result := commitgap.Explore(t, dualwrite.Strategy(), commitgap.Only(faults.Drop))
	for _, found := range result.Cases {
		fmt.Println(found.Group.Kind, "through", found.Group.Cause)
	}
	// Output:
	// lost through a fault after db.commit of app
	// lost through a fault before broker.send of app
	// lost through a fault after broker.send of app
}

func ExampleFuzz() {
	result := commitgap.Fuzz(t, outbox.Strategy(), commitgap.PerKeyOrder(), commitgap.Runs(2000))
	fmt.Println(result.Verdict, "after", result.Stats.Runs, "runs")
	// Output: pass after 2000 runs
}
