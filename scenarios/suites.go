package scenarios

import (
	"embed"

	"github.com/commitgap/commitgap/internal/base/enum"
)

//go:embed suites/*.yaml
var suiteFiles embed.FS

// Suites returns the names of the built-in suites.
func Suites() []string { return []string{"core", "outages", "stock"} }

// Suite returns the scenarios of a built-in suite. Its error suggests the closest name.
func Suite(name string) ([]Scenario, error) {
	i, err := enum.Find("suite", name, Suites())
	if err != nil {
		return nil, err
	}
	path := "suites/" + Suites()[i] + ".yaml"
	data, err := suiteFiles.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}
