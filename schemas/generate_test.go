package schemas

import (
	"bytes"
	"encoding"
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/live"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

var update = flag.Bool("update", false, "regenerate the schemas")

type schema = jsonschema.Schema

func TestSchemasAreUpToDate(t *testing.T) {
	for name, s := range map[string]*schema{
		"scenario": buildScenarioSchema(t),
		"service":  buildServiceSchema(t),
		"history":  inferSchema(t, reflect.TypeFor[models.History]()),
		"result":   inferSchema(t, reflect.TypeFor[models.Result]()),
	} {
		s.Schema, s.Title = "https://json-schema.org/draft/2020-12/schema", "A commitgap "+name+" file"
		s.Properties["format"].Const = jsonschema.Ptr[any](models.Format)
		expected, err := json.MarshalIndent(s, "", "  ")
		requireNoError(t, err)
		expected, path := append(expected, '\n'), name+".schema.json"
		if *update {
			requireNoError(t, os.WriteFile(path, expected, 0o644))
		}
		if actual, _ := os.ReadFile(path); !bytes.Equal(actual, expected) {
			t.Errorf("%s is stale; run: go test ./schemas -update", path)
		}
	}
}

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func inferSchema(t *testing.T, root reflect.Type) *schema {
	custom := map[reflect.Type]*schema{}
	findCustomSchemas(t, root, custom)
	s, err := jsonschema.ForType(root, &jsonschema.ForOptions{TypeSchemas: custom})
	requireNoError(t, err)
	return s
}

// findCustomSchemas adds a schema for each type within typ that has a custom encoding.
func findCustomSchemas(t *testing.T, typ reflect.Type, custom map[reflect.Type]*schema) {
	switch value := reflect.New(typ).Interface().(type) {
	case *faults.Duration:
		custom[typ] = &schema{Type: "string", Pattern: `^(([0-9]*\.)?[0-9]+(ns|us|µs|ms|s|m|h))+$`}
	case *faults.Fault:
		custom[typ] = inferSchema(t, reflect.TypeFor[faults.Spec]())
	case *models.Kinds:
		custom[typ] = inferSchema(t, reflect.TypeFor[[]models.Kind]())
	case *models.Verdict:
		custom[typ] = &schema{Enum: []any{models.Pass, models.Fail, models.Inconclusive}}
	case *models.Broker, *models.Database: // a saved history or result may name a product that this build lacks
		custom[typ] = &schema{Type: "string", Pattern: models.ServerNamePattern}
	case *servicefile.Template:
		custom[typ] = &schema{Types: []string{"string", "number", "boolean"}}
	case *servicefile.File:
		custom[typ] = &schema{Type: "string"}
	case *servicefile.Body:
		custom[typ] = &schema{}
	case enum:
		custom[typ] = &schema{Enum: listEnumNames(value)}
	}
	if custom[typ] != nil {
		return
	}
	switch typ.Kind() {
	case reflect.Map:
		custom[typ] = &schema{Types: []string{"null", "object"}, AdditionalProperties: inferSchema(t, typ.Elem())}
		if typ.Key().Kind() != reflect.String {
			custom[typ].PropertyNames = inferSchema(t, typ.Key())
		}
	case reflect.Pointer, reflect.Slice, reflect.Array:
		findCustomSchemas(t, typ.Elem(), custom)
	case reflect.Struct:
		for field := range typ.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				findCustomSchemas(t, field.Type, custom)
			}
		}
	}
}

type enum interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

// listEnumNames lists the names of a uint8 enumeration that round-trip through its text encoding.
func listEnumNames(value enum) []any {
	var list []any
	for i := range uint64(256) {
		reflect.ValueOf(value).Elem().SetUint(i)
		if text, _ := value.MarshalText(); value.UnmarshalText(text) == nil {
			list = append(list, string(text))
		}
	}
	return list
}

func buildScenarioSchema(t *testing.T) *schema {
	s := lowerKeys(inferSchema(t, reflect.TypeFor[scenarios.Scenario]()))
	delete(s.Properties, "source")
	s.Properties["format"] = &schema{}
	workload, timers := lowerKeys(s.Properties["workload"]), s.Properties["timers"]
	workload.Properties["messages"].Types = []string{"integer", "array"}
	s.Properties["timers"] = &schema{AnyOf: []*schema{timers, {Enum: []any{"stock"}}}}
	s.Properties["database"] = buildProductEnum(live.Products().Databases)

	page := readPage(t, "scenarios.md")
	page.describe(s, "Top level")
	page.describe(workload, "Workload")
	page.describe(s.Properties["faults"].Items, "Faults")
	readPage(t, "anomalies.md").describe(s.Properties["contract"], "Contracts")
	page.describe(timers, "Timers")
	s.Properties["faults"].Items.Required = []string{"do"}
	return s
}

func buildServiceSchema(t *testing.T) *schema {
	s := inferSchema(t, reflect.TypeFor[servicefile.Service]())
	process, operation := inferSchema(t, reflect.TypeFor[servicefile.Process]()), inferSchema(t, reflect.TypeFor[servicefile.Operation]())
	s.Properties["format"] = &schema{}
	s.Properties["database"] = buildProductEnum(live.Products().Databases)
	s.Properties["broker"] = buildProductEnum(live.Products().Brokers)
	s.Properties["processes"] = &schema{Type: "object", AdditionalProperties: process}
	s.Properties["operations"] = &schema{Type: "object", AdditionalProperties: operation}
	operation.Properties["like"] = &schema{Type: "string"}
	migration, step, message := s.Properties["migrate"].Items, s.Properties["setup"].Items, operation.Properties["messages"].Items
	delete(migration.Properties, "http")
	delete(migration.Properties, "produce")

	readPage(t, "anomalies.md").describe(s.Properties["contract"], "Contracts")
	page := readPage(t, "service-file.md")
	page.describe(s, "Top level")
	page.describe(s.Properties["known"].Items, "Known findings")
	page.describe(s.Properties["topics"].AdditionalProperties, "Topics")
	page.describe(migration, "Actions")
	page.describe(process, "Processes")
	page.describe(process.Properties["ready"], "Readiness")
	page.describe(step, "Actions", "Setup")
	page.describe(operation, "Actions", "Operations")
	for _, action := range []*schema{step, operation} {
		page.describe(action.Properties["http"], "Requests")
		page.describe(action.Properties["produce"], "Records")
	}
	page.describe(message, "Messages")
	page.describe(message.Properties["match"], "Matching")
	page.describe(message.Properties["only"], "Matching")
	s.Required, message.Required = []string{"deadline", "processes", "operations"}, []string{"topic"}
	s.Properties["known"].Items.Required = []string{"kind"}
	return s
}

func buildProductEnum(products []servicefile.Product) *schema {
	s := &schema{}
	for _, product := range products {
		s.Enum = append(s.Enum, product.Name)
	}
	return s
}

func lowerKeys(s *schema) *schema {
	properties := map[string]*schema{}
	for key, property := range s.Properties {
		properties[strings.ToLower(key)] = property
	}
	s.Properties = properties
	return s
}

// A docPage holds the last cell of each table row in a page of the docs, by heading and by the key in its first cell.
type docPage struct {
	t            *testing.T
	descriptions map[[2]string]string
}

func readPage(t *testing.T, name string) docPage {
	text, err := os.ReadFile("../docs/" + name)
	requireNoError(t, err)
	p, heading := docPage{t, map[[2]string]string{}}, ""
	for _, m := range regexp.MustCompile("(?m)^(?:##+ (.*)|\\| `(\\w+)` .*\\| (.*\\.) \\|)$").FindAllStringSubmatch(string(text), -1) {
		if m[1] != "" {
			heading = m[1]
		}
		p.descriptions[[2]string{heading, m[2]}] = m[3]
	}
	return p
}

// describe makes the keys of object optional, and sets their descriptions from the tables under headings.
func (p docPage) describe(object *schema, headings ...string) {
	object.Required, object.PropertyOrder = nil, nil
	for key, property := range object.Properties {
		for _, heading := range headings {
			property.Description += p.descriptions[[2]string{heading, key}]
		}
		if property.Description == "" {
			p.t.Errorf("the docs do not explain the key %s under %q", key, headings)
		}
	}
}
