package main

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/internal/driver"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// addScenarioToPlan adds a scenario to the description of the whole work, which is equal in shards that belong together.
func (s *session) addScenarioToPlan(factory driver.EnvironmentFactory, scenario scenarios.Scenario, extra ...any) {
	if s.shard.Of > 0 {
		s.planData = fmt.Appendln(s.planData, factory.Subject().Name, factory.World(), string(scenario.Marshal()), extra)
	}
}

// addInputsToPlan adds the flags that no scenario records, and the content of the service's files. It omits paths, env_file
// and the environment, which differ between machines and can hold secrets.
func (s *session) addInputsToPlan() error {
	if s.shard.Of == 0 {
		return nil
	}
	s.planData = fmt.Appendln(s.planData, s.versions)
	if s.serviceFile == nil {
		return nil
	}
	s.planData = fmt.Appendln(s.planData, s.serviceFile.Database)
	for _, path := range append(listReferencedFiles(s.serviceFile), s.servicePath) {
		digest, err := hashTextFile(path)
		if err != nil {
			return asInputError(err)
		}
		s.planData = append(s.planData, digest...)
	}
	return nil
}

func (s *session) hashPlan(command string) string {
	digest := sha256.Sum256(fmt.Append(s.planData, command, getVersion(), s.shard.Of))
	return fmt.Sprintf("%x", digest[:8])
}

// listReferencedFiles returns the paths of a service's migrations, file templates and SQL statements.
func listReferencedFiles(service *servicefile.Service) (paths []string) {
	for _, migration := range service.Migrate {
		paths = append(paths, migration.Scripts...)
	}
	for _, process := range service.Processes {
		for _, file := range process.Files {
			paths = append(paths, file.Path)
		}
	}
	for _, step := range service.Setup {
		if step.SQL != "" {
			paths = append(paths, step.SQL)
		}
	}
	for _, operation := range service.Operations {
		if operation.SQL != "" {
			paths = append(paths, operation.SQL)
		}
	}
	return paths
}

// hashTextFile streams the file, since a migration can be large. It ignores a BOM and the CR of each CRLF, which
// depend on the checkout.
func hashTextFile(path string) ([]byte, error) {
	file, err := limits.OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	reader := bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	hash := sha256.New()
	for {
		line, isPrefix, err := reader.ReadLine()
		if err == io.EOF {
			return hash.Sum(nil), nil
		}
		if err != nil {
			return nil, err
		}
		hash.Write(line)
		if !isPrefix {
			hash.Write([]byte{'\n'})
		}
	}
}
