package servicefile

import (
	_ "embed"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/internal/base/enum"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// InitTemplate is the commented service file that `commitgap init` writes.
//
//go:embed init_template.yaml
var InitTemplate string

// A serviceFile is the file representation of a Service.
type serviceFile struct {
	Format int `json:"format"`
	Service
	NamedProcesses  processList   `json:"processes"`
	NamedOperations operationList `json:"operations"`
}

// Load reads a service file, and validates all that needs no running process.
// Every error is an [*yamlfile.InputError].
func Load(path string, products Products) (*Service, error) {
	data, err := yamlfile.ReadFile(path)
	if err != nil {
		return nil, err
	}
	dir, err := filepath.Abs(filepath.Dir(path))
	if err != nil {
		return nil, yamlfile.NewFileError(path, err)
	}
	return parse(path, dir, data, products)
}

func parse(name, dir string, data []byte, products Products) (*Service, error) {
	documents, err := yamlfile.ParseDocuments(name, data)
	if err != nil {
		return nil, err
	}
	root := documents[0]
	if err := yamlfile.CheckFormat(name, root); err != nil {
		return nil, err
	}
	if len(documents) > 1 {
		return nil, yamlfile.Source{File: name}.ErrorAt(documents[1].Line, "a service file has one YAML document; remove the --- above")
	}
	database, err := findProduct(name, root, "database", products.Databases)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(products.Databases, func(p Product) bool { return p.Name == products.DatabaseOverride }); i >= 0 {
		database = products.Databases[i]
	}
	broker, err := findProduct(name, root, "broker", products.Brokers)
	if err != nil {
		return nil, err
	}
	file := serviceFile{Service: Service{Name: filepath.Base(dir), Dir: dir, Env: map[string]string{}}}
	if file.Source, err = yamlfile.Decode(name, root, &file); err != nil {
		return nil, err
	}
	s := &file.Service
	s.Processes, s.Operations = file.NamedProcesses, file.NamedOperations
	s.Dialect = database.Dialect
	if err := errors.Join(s.Database.UnmarshalText([]byte(database.Name)), s.Broker.UnmarshalText([]byte(broker.Name))); err != nil {
		return nil, err
	}
	if err := validateService(s, slices.Concat(database.Placeholders, broker.Placeholders)); err != nil {
		return nil, err
	}
	return s, nil
}

// DecodeNode implements [yamlfile.NodeDecoder].
func (f *File) DecodeNode(d yamlfile.Decoder, n *yamlfile.Node, loc yamlfile.Location) error {
	return d.Decode(n, &f.Path, loc)
}

type processList []Process

func (l *processList) DecodeNode(d yamlfile.Decoder, n *yamlfile.Node, loc yamlfile.Location) error {
	return d.DecodeEntries(n, loc, strings.ToLower, func(value *yamlfile.Node, loc yamlfile.Location) error {
		*l = append(*l, Process{Name: loc.Key, Instances: 1})
		return d.Decode(value, &(*l)[len(*l)-1], loc)
	})
}

type operationList []Operation

func (l *operationList) DecodeNode(d yamlfile.Decoder, n *yamlfile.Node, loc yamlfile.Location) error {
	if len(n.Entries) > limits.Requests {
		return d.ErrorAt(loc.Line, "the service has more than the limit of %d operations", limits.Requests)
	}
	return d.DecodeEntries(n, loc, strings.ToLower, func(value *yamlfile.Node, loc yamlfile.Location) error {
		value, err := resolveLike(d.Source, n, value, []string{loc.Key})
		if err != nil {
			return err
		}
		file := struct {
			Like string `json:"like"`
			Operation
		}{Operation: Operation{Name: loc.Key, Commits: true}}
		err = d.Decode(value, &file, loc)
		*l = append(*l, file.Operation)
		return err
	})
}

// resolveLike returns operation with the keys that it inherits through "like". chain has the names being resolved.
func resolveLike(source yamlfile.Source, operations, operation *yamlfile.Node, chain []string) (*yamlfile.Node, error) {
	like := operation.Get("like")
	if like == nil || !like.IsScalar() {
		return operation, nil
	}
	var names []string
	for _, e := range operations.Entries {
		names = append(names, strings.ToLower(e.Key))
	}
	i, err := enum.Find("operation", like.Text, names)
	if err != nil {
		return nil, source.ErrorAt(like.Line, "like: %w", err)
	}
	if slices.Contains(chain, names[i]) {
		return nil, source.ErrorAt(like.Line, `cyclic "like" reference: %s -> %s`, strings.Join(chain, " -> "), names[i])
	}
	base, err := resolveLike(source, operations, operations.Entries[i].Value, append(chain, names[i]))
	if err != nil {
		return nil, err
	}
	return inheritKeys(base, operation), nil
}

var actionKeys = []string{"http", "produce", "exec", "sql"}

// inheritKeys returns own plus the keys of base that own lacks, recursing into http and produce. An action of
// another kind replaces base's action, statuses and env.
func inheritKeys(base, own *yamlfile.Node) *yamlfile.Node {
	ownAction := slices.ContainsFunc(actionKeys, func(key string) bool { return own.Get(key) != nil })
	merged := *own
	merged.Entries = slices.Clone(own.Entries)
	for _, e := range base.Entries {
		key := strings.ToLower(e.Key)
		ownIndex := slices.IndexFunc(own.Entries, func(e yamlfile.Entry) bool { return strings.EqualFold(e.Key, key) })
		replaced := slices.Contains(actionKeys, key) || (key == "success" || key == "failure") && own.Get("http") == nil ||
			key == "env" && own.Get("exec") == nil
		switch {
		case ownIndex >= 0 && (key == "http" || key == "produce"):
			merged.Entries[ownIndex].Value = inheritKeys(e.Value, own.Entries[ownIndex].Value)
		case ownIndex < 0 && (!ownAction || !replaced):
			merged.Entries = append(merged.Entries, e)
		}
	}
	return &merged
}
