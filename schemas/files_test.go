package schemas

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/commitgap/commitgap/scenarios"
	"github.com/commitgap/commitgap/scenarios/servicefile"
)

// validate checks each document of a YAML or JSON file against a committed schema.
func validate(t *testing.T, name string, file []byte) error {
	data, err := os.ReadFile(name + ".schema.json")
	requireNoError(t, err)
	var s schema
	requireNoError(t, json.Unmarshal(data, &s))
	resolved, err := s.Resolve(nil)
	requireNoError(t, err)
	for decoder, first := yaml.NewDecoder(bytes.NewReader(file)), true; ; first = false {
		var document any
		if err = decoder.Decode(&document); errors.Is(err, io.EOF) && !first {
			return nil
		}
		requireNoError(t, err)
		if err := resolved.Validate(document); err != nil {
			return err
		}
	}
}

func readFile(t *testing.T, path string) []byte {
	data, err := os.ReadFile(path)
	requireNoError(t, err)
	return data
}

func readYAMLBlocks(t *testing.T, page string) (blocks [][]byte) {
	for _, m := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(readFile(t, "../docs/"+page), -1) {
		blocks = append(blocks, m[1])
	}
	if len(blocks) == 0 {
		t.Fatalf("%s has no example", page)
	}
	return blocks
}

func TestScenarioFilesMatchSchemaAndParse(t *testing.T) {
	files := readYAMLBlocks(t, "scenarios.md")
	requireNoError(t, filepath.WalkDir("../scenarios", func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(path, "suites") && filepath.Ext(path) == ".yaml" {
			files = append(files, readFile(t, path))
		}
		return err
	}))
	for _, file := range files {
		_, err := scenarios.Parse("scenario.yaml", file)
		if err := errors.Join(err, validate(t, "scenario", file)); err != nil {
			t.Errorf("%v in\n%s", err, file)
		}
	}
}

func TestServiceFilesMatchSchema(t *testing.T) {
	blocks := readYAMLBlocks(t, "service-file.md")
	head, _, _ := bytes.Cut(blocks[0], []byte("operations:"))
	combined := bytes.Join(append([][]byte{head}, blocks[1:]...), nil)
	files := [][]byte{[]byte(servicefile.InitTemplate), blocks[0], combined}
	examples, _ := filepath.Glob("../examples/*/commitgap*.yaml")
	for _, path := range examples {
		files = append(files, readFile(t, path))
	}
	for _, file := range files {
		if err := validate(t, "service", file); err != nil {
			t.Errorf("%v in\n%s", err, file)
		}
	}
}

func TestSchemasRejectInvalidFiles(t *testing.T) {
	for _, c := range []struct{ schema, file, part string }{
		{"scenario", "falts: []", "falts"},
		{"scenario", "faults: [{do: kil}]", "kil"},
		{"scenario", "faults: [{do: kill, for: '5'}]", "pattern"},
		{"scenario", "timers: stok", "stok"},
		{"scenario", "database: oracle", "oracle"},
		{"service", "{database: oracle, deadline: 1s, processes: {}, operations: {}}", "oracle"},
		{"service", "{broker: pulsar, deadline: 1s, processes: {}, operations: {}}", "pulsar"},
		{"service", "{processes: {}, operations: {}}", "deadline"},
		{"service", "{deadline: 1s, processes: {app: {run: ./app}}, operations: {}}", "./app"},
		{"history", "events: [{at: 0, type: happened}]", "happened"},
		{"result", "verdict: good", "good"},
	} {
		if err := validate(t, c.schema, []byte(c.file)); err == nil || !strings.Contains(err.Error(), c.part) {
			t.Errorf("%s: got %v, expected an error about %s", c.file, err, c.part)
		}
	}
}
