package runner

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/scenarios"
)

// ResolveScenario checks that a scenario is valid and names only processes and requests that the subject has. It normalizes
// those names, without modifying the slices and maps that s shares with other scenarios.
func ResolveScenario(subject driver.Subject, s *scenarios.Scenario) error {
	if err := s.Validate(); err != nil {
		return err
	}
	normalizeName := func(category string, name *string, valid []string, path string) error {
		i, err := enum.Find(category, *name, valid)
		if err != nil {
			return s.Source.Errorf(path, "%s: %v", subject.Name, err)
		}
		*name = valid[i]
		return nil
	}

	var roles []string
	for _, r := range subject.Roles {
		roles = append(roles, r.Name)
	}
	instances := map[string]int{}
	for _, role := range slices.Sorted(maps.Keys(s.Workload.Instances)) {
		n := s.Workload.Instances[role]
		if err := normalizeName("process", &role, roles, "workload.instances."+role); err != nil {
			return err
		}
		instances[role] = n
	}
	if len(instances) > 0 {
		s.Workload.Instances = instances
	}

	processes := slices.Clone(roles)
	for _, r := range subject.Roles {
		for i := range cmp.Or(instances[r.Name], r.Instances) {
			processes = append(processes, faults.InstanceName(r.Name, i+1))
		}
	}
	s.Faults = slices.Clone(s.Faults)
	for i := range s.Faults {
		if f := &s.Faults[i]; f.Process != "" {
			if err := normalizeName("process", &f.Process, processes, fmt.Sprintf("faults[%d].process", i)); err != nil {
				return err
			}
		}
	}
	requests := subject.RequestNames()
	s.Workload.Requests = slices.Clone(s.Workload.Requests)
	for i := range s.Workload.Requests {
		if err := normalizeName("operation", &s.Workload.Requests[i], requests, fmt.Sprintf("workload.requests[%d]", i)); err != nil {
			return err
		}
	}
	return nil
}
