package strategies

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
)

// namePattern restricts table and process names to those that mean the same in every server and file format.
var namePattern = regexp.MustCompile(`^[a-z][a-z0-9_]{0,39}$`)

// Validate returns an error if the strategy cannot run.
func (s Strategy) Validate() error {
	if s.Name == "" {
		return errors.New("the strategy's Name is empty")
	}
	var processes []string
	for _, p := range s.Processes {
		if p.Start == nil {
			return fmt.Errorf("%s: process %q has no Start", s.Name, p.Name)
		}
		processes = append(processes, p.Name)
	}
	for _, names := range [][]string{s.Tables, processes} {
		for i, name := range names {
			if !namePattern.MatchString(name) || slices.Index(names, name) != i {
				return fmt.Errorf("%s: table or process name %q must be unique and match %s", s.Name, name, namePattern)
			}
		}
	}
	if !slices.Contains(processes, App) {
		return fmt.Errorf("%s has no process named %q to receive operations", s.Name, App)
	}
	if s.Consumes && s.Broker != Kafka {
		return fmt.Errorf("%s: Consumes requires Broker to be Kafka, got %s", s.Name, s.Broker)
	}
	return nil
}
