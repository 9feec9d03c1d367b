package runner

import (
	"slices"
	"testing"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

func TestPartitioningScenarioRestartsEveryProcessBetweenOperations(t *testing.T) {
	subject := driver.Subject{
		IsService: true,
		Roles:     []driver.Role{{Name: "app", Instances: 1}, {Name: "relay", Instances: 2}},
		Requests: []driver.Request{
			{Name: "refuse", RollsBack: true, Topics: []string{"orders"}}, {Name: "silent"},
			{Name: "place", Topics: []string{"orders"}}, {Name: "pay", Topics: []string{"payments"}},
		},
	}
	if _, ok := PartitioningScenario(subject, scenarios.Scenario{}); ok {
		t.Error("PartitioningScenario returned a scenario under order: none")
	}
	scenario, _ := PartitioningScenario(subject, scenarios.Scenario{Contract: models.Contract{Order: models.PerKey}})
	if _, err := scenarios.Parse("witness.yaml", scenario.Marshal()); err != nil {
		t.Fatal(err)
	}
	if err := ResolveScenario(subject, &scenario); err != nil {
		t.Fatal(err)
	}

	actual := slices.Clone(scenario.Workload.Requests)
	for _, fault := range scenario.Faults {
		actual[fault.Operation-1] += " -" + fault.Process
	}
	round := []string{"place -app -relay-1 -relay-2", "place", "pay"}
	expected := append([]string{"place", "place", "pay", "pay"}, slices.Repeat(round, partitionRestartCount)...)
	if !slices.Equal(actual, expected) {
		t.Errorf("operations and kills = %q, expected %q", actual, expected)
	}
}
