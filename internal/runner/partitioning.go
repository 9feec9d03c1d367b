package runner

import (
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/checker"
	"github.com/commitgap/commitgap/scenarios"
)

// partitionRestartCount is how often the partitioning scenario restarts a service. A sticky partitioner picks a random
// partition at each start, so it passes with a probability of 3^-10 on three partitions, and 2^-10 on two.
const partitionRestartCount = 10

// PartitioningScenario returns the scenario that shows whether a service keeps a key's records on one partition. The
// result ok is false if base has no order contract, or if the subject is not a service that publishes.
//
// All operations have one key. Each kind is first sent twice in a row, which moves a round-robin partitioner, and then
// once after each restart of every process, which moves a sticky one.
func PartitioningScenario(subject driver.Subject, base scenarios.Scenario) (scenario scenarios.Scenario, ok bool) {
	var publishing, requests []string
	for _, request := range subject.Requests {
		if !request.RollsBack && len(request.Topics) > 0 {
			publishing = append(publishing, request.Name)
			requests = append(requests, request.Name, request.Name)
		}
	}
	if !subject.IsService || base.Contract.Order == models.Unordered || len(publishing) == 0 {
		return scenarios.Scenario{}, false
	}

	subject.Roles = slices.Clone(subject.Roles)
	for i, role := range subject.Roles {
		if count, overridden := base.Workload.Instances[role.Name]; overridden {
			subject.Roles[i].Instances = count
		}
	}
	processes := subject.Processes()

	scenario = base
	scenario.Name = "one-partition-per-key"
	scenario.Description = "The records of one key stay on one partition, also across restarts"
	scenario.Faults = nil
	for range min(partitionRestartCount, limits.Faults/len(processes)) {
		// The kills fire as this extra operation is invoked, when the previous one has completed, so they interrupt no send.
		requests = append(requests, publishing[0])
		for _, process := range processes {
			site := faults.Site{Process: process.Name, Operation: len(requests)}
			scenario.Faults = append(scenario.Faults, faults.Fault{Do: faults.Kill, Site: site})
		}
		requests = append(requests, publishing...)
	}
	scenario.Workload = scenarios.Workload{
		Operations: len(requests), Keys: 1, Clients: 1, Requests: requests, Instances: base.Workload.Instances,
	}
	return scenario, true
}

// HasSplitKey reports whether a history has a key whose records were on several partitions.
func HasSplitKey(h *models.History) bool {
	if len(h.Placements) == 0 {
		return false
	}
	var c checker.Checker
	c.Check(h)
	return c.HasSplitKey()
}
