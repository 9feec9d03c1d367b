package scenarios

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// Load reads a scenario file, or a directory's *.yaml, *.yml and *.json files in name order.
// Every error is an [*InputError].
func Load(path string) ([]Scenario, error) {
	files, err := listScenarioFiles(path)
	if err != nil {
		return nil, yamlfile.NewFileError(path, err)
	}
	var loaded []Scenario
	for _, file := range files {
		data, err := yamlfile.ReadFile(file)
		if err != nil {
			return nil, err
		}
		parsed, err := Parse(file, data)
		if err != nil {
			return nil, err
		}
		loaded = append(loaded, parsed...)
	}
	return loaded, nil
}

// scenarioKey matches a key that distinguishes a scenario, even an invalid one, from other YAML and JSON files.
var scenarioKey = regexp.MustCompile(`(?i)\b(workload|faults|strategies)["']?\s*:`)

// HasScenario reports whether path is, or is a directory with, a file that is meant as a scenario. It can be invalid.
func HasScenario(path string) bool {
	files, _ := listScenarioFiles(path)
	return slices.ContainsFunc(files, func(file string) bool {
		data, _ := yamlfile.ReadFile(file) // an unreadable file is empty
		text, _ := yamlfile.DecodeText(Source{}, data)
		_, err := Parse(file, data)
		return err == nil || scenarioKey.MatchString(text)
	})
}

func listScenarioFiles(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	entries, err := os.ReadDir(path)
	var files []string
	for _, e := range entries {
		isScenarioFile := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(e.Name())))
		if isScenarioFile && !e.IsDir() && !strings.HasPrefix(e.Name(), ".") {
			files = append(files, filepath.Join(path, e.Name()))
		}
	}
	if err == nil && len(files) == 0 {
		err = errors.New("the directory has no *.yaml, *.yml or *.json file")
	}
	return files, err
}

// Parse reads the content of the scenario file called name: one valid scenario for each YAML document, with its
// defaults filled in. Every error is an [*InputError].
func Parse(name string, data []byte) ([]Scenario, error) {
	documents, err := yamlfile.ParseDocuments(name, data)
	if err != nil {
		return nil, err
	}
	for _, root := range documents {
		if err := yamlfile.CheckFormat(name, root); err != nil {
			return nil, err
		}
	}
	list := make([]Scenario, len(documents))
	for i, root := range documents {
		if list[i], err = parseScenario(name, root); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// A scenarioFile is the file representation of a Scenario.
type scenarioFile struct {
	Format      int                      `json:"format"`
	Name        string                   `json:"name"`
	Description string                   `json:"description"`
	Strategies  []string                 `json:"strategies"`
	Service     string                   `json:"service"`
	World       models.World             `json:"world"`
	Database    models.Database          `json:"database"`
	Seed        uint64                   `json:"seed"`
	Racy        bool                     `json:"racy"`
	Workload    workloadFile             `json:"workload"`
	Faults      []faults.Spec            `json:"faults"`
	Contract    models.Contract          `json:"contract"`
	Timers      timersOrStock            `json:"timers"`
	Expect      map[string][]models.Kind `json:"expect"`
	May         map[string][]models.Kind `json:"may"`
}

type workloadFile struct {
	Operations int            `json:"operations"`
	Keys       int            `json:"keys"`
	Clients    int            `json:"clients"`
	Messages   numberOrList   `json:"messages"`
	Rollback   []int          `json:"rollback"`
	Instances  map[string]int `json:"instances"`
	Eager      bool           `json:"eager"`
	Rate       int            `json:"rate"`
	Requests   []string       `json:"requests"`
}

type numberOrList []int

func (l *numberOrList) DecodeNode(d yamlfile.Decoder, n *yamlfile.Node, loc yamlfile.Location) error {
	if n.IsScalar() {
		*l = make([]int, 1)
		return d.Decode(n, &(*l)[0], loc)
	}
	return d.Decode(n, (*[]int)(l), loc)
}

type timersOrStock models.Timers

func (t *timersOrStock) DecodeNode(d yamlfile.Decoder, n *yamlfile.Node, loc yamlfile.Location) error {
	if !n.IsScalar() {
		return d.Decode(n, (*models.Timers)(t), loc)
	}
	return d.DecodeScalar(n, loc, func(text string) error {
		*t = timersOrStock(models.StockTimers())
		_, err := enum.Find("timer preset", text, []string{"stock"})
		return err
	})
}

func parseScenario(name string, root *yamlfile.Node) (Scenario, error) {
	if root.Get("processes") != nil && root.Get("operations") != nil {
		return Scenario{}, Source{File: name}.ErrorAt(root.Line, "this is a service file, not a scenario; pass it with --service")
	}
	base := filepath.Base(name)
	file := scenarioFile{Name: strings.TrimSuffix(base, filepath.Ext(base))}
	source, err := yamlfile.Decode(name, root, &file)
	if err != nil {
		return Scenario{}, err
	}
	if err := file.validateKeys(source); err != nil {
		return Scenario{}, err
	}
	w := file.Workload
	s := Scenario{
		Name: file.Name, Description: file.Description, Strategies: file.Strategies, Service: file.Service,
		World: file.World, Database: file.Database, Seed: file.Seed, Racy: file.Racy,
		Workload: Workload{
			Operations: w.Operations, Keys: w.Keys, Clients: w.Clients, Messages: w.Messages, Rollback: w.Rollback,
			Instances: w.Instances, Eager: w.Eager, Rate: w.Rate, Requests: w.Requests,
		},
		Contract: file.Contract, Timers: models.Timers(file.Timers),
		Expect: toKindSets(file.Expect), May: toKindSets(file.May), Source: source,
	}
	for _, spec := range file.Faults {
		s.Faults = append(s.Faults, spec.Fault())
	}
	err = s.Validate()
	return s, err
}

// validateKeys finds the errors that a Scenario cannot represent, such as an explicit zero.
func (f *scenarioFile) validateKeys(source Source) error {
	v := yamlfile.Validator{Source: source}
	v.CheckNotZero("workload", "operations", int64(f.Workload.Operations))
	v.CheckNotZero("workload", "keys", int64(f.Workload.Keys))
	v.CheckNotZero("workload", "clients", int64(f.Workload.Clients))
	v.CheckNotZero("timers", "checks", int64(f.Timers.Checks))
	for _, timer := range listTimerDurations(models.Timers(f.Timers)) {
		v.CheckNotZero("timers", timer.key, int64(timer.value))
	}
	for i, spec := range f.Faults {
		path := yamlfile.ItemPath("faults", i)
		v.Require(spec.Do != 0, path, missingDoMessage)
		v.Require(yamlfile.CountTrue(spec.Before != 0, spec.After != 0, source.Has(path+".at")) == 1, path,
			"a fault needs exactly one of before, after and at")
		v.CheckNotZero(path, "operation", int64(spec.Operation))
		v.CheckNotZero(path, "nth", int64(spec.Nth))
		v.CheckNotZero(path, "delay", int64(spec.Delay))
	}
	return v.Err
}

func toKindSets(lists map[string][]models.Kind) map[string]models.Kinds {
	if len(lists) == 0 {
		return nil
	}
	sets := make(map[string]models.Kinds, len(lists))
	for subject, list := range lists {
		sets[subject] = models.KindsOf(list...)
	}
	return sets
}
