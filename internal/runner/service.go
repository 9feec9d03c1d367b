package runner

import (
	"slices"

	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// ServiceSubject describes a service to the driver. An operation that is not an HTTP request belongs to the first role.
func ServiceSubject(s *servicefile.Service) driver.Subject {
	subject := driver.Subject{Name: s.Name, Broker: s.Broker, IsService: true}
	for _, p := range s.Processes {
		if !p.Helper {
			subject.Roles = append(subject.Roles, driver.Role{Name: p.Name, Instances: p.Instances})
		}
	}
	for _, op := range s.Operations {
		r := driver.Request{Name: op.Name, Role: subject.Roles[0].Name, RollsBack: !op.Commits, IsConsumed: op.Produce != nil}
		if op.HTTP != nil && slices.ContainsFunc(subject.Roles, func(role driver.Role) bool { return role.Name == op.HTTP.To }) {
			r.Role = op.HTTP.To
		}
		for _, m := range op.Messages {
			r.Topics = append(r.Topics, m.Topic)
		}
		subject.Requests = append(subject.Requests, r)
	}
	return subject
}
