package scenarios

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/goccy/go-yaml"
	"golang.org/x/text/encoding/unicode"

	"github.com/commitgap/commitgap/faults"
	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/scenarios/internal/filetest"
)

// parseOne returns the only scenario of a file, without its source.
func parseOne(t interface{ Fatalf(string, ...any) }, text string) Scenario {
	list, err := Parse("s.yaml", []byte(text))
	if err != nil || len(list) != 1 {
		t.Fatalf("%d scenarios, error %v, from\n%s", len(list), err, text)
	}
	list[0].Source = Source{}
	return list[0]
}

func TestParseFillsDefaults(t *testing.T) {
	got := parseOne(t, "faults: [{do: slow, after: broker.send, for: 2s}]")
	expected := Scenario{Name: "s", Workload: Workload{Operations: 3, Keys: 1, Clients: 1}, Faults: []faults.Fault{{
		Do: faults.Slow, Site: faults.Site{Operation: 1, Phase: faults.After, Step: faults.BrokerSend, Nth: 1},
		To: faults.Broker, Delay: 100 * time.Millisecond, For: 2 * time.Second,
	}}}
	if !reflect.DeepEqual(got, expected) {
		t.Errorf("got  %+v\nexpected %+v", got, expected)
	}
}

func TestEquivalentEncodingsParseEqually(t *testing.T) {
	utf16 := func(order unicode.Endianness) string {
		text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(canonicalScenario)
		return text
	}
	json, err := yaml.YAMLToJSON([]byte(canonicalScenario))
	if err != nil {
		t.Fatal(err)
	}
	expected := parseOne(t, canonicalScenario)
	for name, text := range map[string]string{
		"CRLF":            strings.ReplaceAll(canonicalScenario, "\n", "\r\n"),
		"BOM":             "\ufeff" + canonicalScenario,
		"UTF-16LE":        utf16(unicode.LittleEndian),
		"UTF-16BE":        utf16(unicode.BigEndian),
		"comments":        "# top\n" + strings.ReplaceAll(canonicalScenario, "\n", " # why\n\n  # more\n"),
		"blank lines":     strings.ReplaceAll(canonicalScenario, "\n", "  \n \t\n\n"),
		"empty documents": "%YAML 1.2\n---\n# none\n---\n" + canonicalScenario + "---\n",
		"JSON":            string(json),
		"JSON, compact":   strings.ReplaceAll(string(json), `": `, `":`),
		"JSON, with tabs": strings.NewReplacer(`, "`, ",\n\t\"", `{"`, "{\n\t\"").Replace(string(json)),
		"anchors":         strings.NewReplacer("messages: 2", "messages: &two 2", "operation: 2", "<<: {operation: *two, do: drop}").Replace(canonicalScenario),
		"other case": strings.NewReplacer("faults", "Faults", "kill", "KILL", "db.commit", "DB.Commit", "kafka", "Kafka",
			"stock", "Stock", "lost", "LOST", "process: relay", "PROCESS: Relay", "app:", "App:").Replace(canonicalScenario),
	} {
		t.Run(name, func(t *testing.T) {
			if got := parseOne(t, text); !reflect.DeepEqual(got, expected) {
				t.Errorf("got\n%s", got.Marshal())
			}
		})
	}
}

func TestParseErrorsHaveLineAndCause(t *testing.T) {
	fault := func(text string) string { return "name: x\nfaults:\n  - {" + text + "}\n" }
	for _, c := range []struct {
		text string
		line int
		part string
	}{
		{"", 1, "empty"},
		{"# nothing\n---\n", 1, "empty"},
		{"n\x00a\x00", 0, "UTF-8"},
		{"- a", 1, "must be a mapping"},
		{"novel: 1\n---\nformat: 2", 3, "needs a newer commitgap"},
		{"format: one", 1, "format must be 1"},
		{"name: x\nfalts: []", 2, `unknown key "falts"; did you mean "faults"?`},
		{"name: x\nname: y", 2, "duplicate key"},
		{"name: x\n\nName: y", 3, `duplicate key "Name"; it is also on line 1`},
		{"expect:\n  cdc: []\n  CDC: []", 3, "duplicate key"},
		{"workload:\n\tkeys: 2", 2, "a tab is used as indentation"},
		{"workload:\n  keys: 2\n\tclients: 2", 3, "a tab is used as indentation"},
		{"faults:\n\t- do: kill", 2, "a tab is used as indentation"},
		{"seed: 1\nname:\u00a0x", 2, "no-break space"},
		{"workload:\n\u00a0\u00a0keys: 2", 2, "no-break space"},
		{"faults:\n-\u00a0do: kill", 2, "no-break space"},
		{"description: |\n  a:\u00a0b\nname: 'a:\u00a0b'\nseed:", 4, "seed has no value"},
		{"name: [", 1, "not valid YAML"},
		{"name: *x", 1, "no anchor"},
		{"name: !x y", 1, "put it in quotes"},
		{"name: [a]", 1, "single value"},
		{"seed:", 1, "seed has no value"},
		{"seed: 99999999999999999999", 1, "too large"},
		{"racy: maybe", 1, "true or false"},
		{"world: lve", 1, `did you mean "live"?`},
		{"timers: stok", 1, `did you mean "stock"?`},
		{"timers: {poll: 0s}", 1, "poll must be more than 0"},
		{"strategies: outbox", 1, "must be a list"},
		{"strategies:\n- cdc\n- CDC", 3, "listed twice"},
		{"strategies: [cdc]\nservice: shop", 2, "not both"},
		{"world: sim\nservice: shop", 1, "only in the world live"},
		{"processes: {}\noperations: {}", 1, "--service"},
		{"workload: {operations: 0}", 1, "more than 0"},
		{"workload: {keys: -1}", 1, "non-negative integer"},
		{"workload:\n  messages: 0", 2, "messages must be from 1"},
		{"workload:\n  rollback: [4]", 2, "no operation 4"},
		{"expect:\n  cdc: [lots]", 2, `did you mean "lost"?`},
		{"expect:\n  cdc: [duplicate]", 2, "delivery: exactly-once"},
		{"may:\n  cdc: [reordered]", 2, "order: per-key"},
		{"expect: {cdc: [lost]}\nmay: {cdc: [lost]}", 2, "both expect and may"},
		{fault("after: db.commit"), 3, "needs do"},
		{fault("do: kil, after: db.commit"), 3, `did you mean "kill"?`},
		{fault("do: kill, after: db.comit"), 3, `did you mean "db.commit"?`},
		{fault("do: kill"), 3, "exactly one of"},
		{fault("do: kill, before: db.commit, after: db.commit"), 3, "exactly one of"},
		{fault("do: kill, at: 0s, after: db.commit"), 3, "exactly one of"},
		{fault("do: kill, before: db.read"), 3, "only the reply shows"},
		{fault("do: kill, after: db.read, operation: 4"), 3, "no operation 4"},
		{fault("do: kill, after: db.read, operation: 0"), 3, "more than 0"},
		{fault("do: kill, after: db.read, for: 5"), 3, "a number and a unit"},
		{fault("do: kill, after: db.read, until: 2"), 3, "kill takes no until"},
		{fault("do: kill, after: db.read, to: db"), 3, "kill takes no to"},
		{fault("do: kill, at: 1s, nth: 2"), 3, "nth counts steps"},
		{fault("do: kill, at: 1s, wait: 1s"), 3, "wait delays a step"},
		{fault("do: drop, after: db.read, wait: 1s"), 3, "drop takes no wait"},
		{fault("do: drop, at: 1s"), 3, "acts on a step"},
		{fault("do: hold, at: 1s, for: 1s"), 3, "acts on a step"},
		{fault("do: hold, after: db.read"), 3, "hold needs until"},
		{fault("do: hold, after: db.read, until: 1"), 3, "greater than the fault's operation 1, not 1"},
		{fault("do: hold, after: db.read, until: 4"), 3, "no operation 4"},
		{fault("do: pause, after: db.read"), 3, "pause needs for"},
		{fault("do: partition, after: db.read"), 3, "partition needs for"},
		{fault("do: partition, at: 1s, for: 1s"), 3, "partition needs to"},
		{fault("do: partition, after: db.read, for: 1s, delay: 1s"), 3, "takes no delay"},
		{fault("do: slow, after: db.read"), 3, "slow needs for"},
		{fault("do: slow, after: db.read, for: 1s, direction: replies"), 3, "takes no direction"},
		{fault("do: kill-server, after: db.read"), 3, "kill-server needs to"},
	} {
		t.Run(c.part, func(t *testing.T) {
			_, err := Parse("s.yaml", []byte(c.text))
			filetest.ExpectInputError(t, err, c.line, c.part)
		})
	}
}

func TestInputOverALimitIsRejectedQuickly(t *testing.T) {
	lines := func(n int, line func(i int) string) string {
		var text strings.Builder
		for i := range n {
			text.WriteString(line(i) + "\n")
		}
		return text.String()
	}
	formatOverLimit := func(format string, limit int) string { return fmt.Sprintf(format, limit+1) }
	aliasBomb := "a0: &a0 [x]\n" + lines(12, func(i int) string {
		return fmt.Sprintf("a%d: &a%[1]d [%sx]", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	})
	for _, c := range []struct{ name, text, part string }{
		{"size", strings.Repeat("#", limits.FileBytes+1), "larger than the limit"},
		{"size by aliases", "a: &a " + strings.Repeat("x", limits.FileBytes/2) + "\nb: [*a, *a]", "larger than the limit"},
		{"brackets", strings.Repeat("[", 100_000), "nested deeper"},
		{"dashes", strings.Repeat("- ", 100_000), "nested deeper"},
		{"indentation", lines(limits.Nesting+1, func(i int) string { return strings.Repeat(" ", i) + "a:" }), "nested deeper"},
		{"long paths", lines(1000, func(i int) string { return strings.Repeat(" ", i) + strings.Repeat("k", limits.KeyBytes) + ":" }) +
			strings.Repeat(" ", 1000) + "[" + strings.Repeat("1,", limits.Values/2) + "]", "nested deeper"},
		{"wide mapping", lines(limits.Values, func(i int) string { return fmt.Sprintf("k%d:", i) }), "keys and values"},
		{"depth by aliases", "a0: &a0 x\n" + lines(limits.Nesting, func(i int) string { return fmt.Sprintf("a%d: &a%[1]d [*a%d]", i+1, i) }), "nested deeper"},
		{"key", strings.Repeat("k", limits.KeyBytes+1) + ": 1", "a key is longer"},
		{"aliases", "a: &a 1\nb:\n" + strings.Repeat("- *a\n", limits.Aliases+1), "aliases"},
		{"alias bomb", aliasBomb, "keys and values"},
		{"values", "[" + strings.Repeat("1,", limits.Values) + "1]", "keys and values"},
		{"operations", formatOverLimit("workload: {operations: %d}", limits.Operations), "operations must be from"},
		{"keys", formatOverLimit("workload: {keys: %d}", limits.Keys), "keys must be from"},
		{"clients", formatOverLimit("workload: {clients: %d}", limits.Clients), "clients must be from"},
		{"rate", formatOverLimit("workload: {rate: %d}", limits.Rate), "rate must be from"},
		{"messages", formatOverLimit("workload: {messages: [1, %d]}", limits.Messages), "messages must be from"},
		{"instances", formatOverLimit("workload: {instances: {app: %d}}", limits.Instances), "instances must be from"},
		{"processes", "workload:\n instances:\n" + lines(limits.Processes+1, func(i int) string { return fmt.Sprintf("  p%d: 1", i) }), "all processes together"},
		{"faults", "faults:\n" + strings.Repeat("- {do: kill, at: 1s}\n", limits.Faults+1), "number of faults"},
		{"nth", formatOverLimit("faults: [{do: kill, after: db.read, nth: %d}]", limits.Nth), "nth must be from"},
		{"checks", formatOverLimit("timers: {checks: %d}", limits.Checks), "checks must be from"},
		{"fault's duration", "faults: [{do: kill, at: 1s, for: 24h1s}]", "for must be from 0s to 24h"},
		{"timer", "timers: {lease: 25h}", "lease must be from 0s to 24h"},
	} {
		t.Run(c.name, func(t *testing.T) {
			startTime := time.Now()
			_, err := Parse("s.yaml", []byte(c.text))
			filetest.ExpectInputError(t, err, -1, c.part)
			if elapsed := time.Since(startTime); elapsed > 20*time.Second {
				t.Errorf("took %s", elapsed)
			}
		})
	}
}

func TestErrorfNamesTheLineOfAPath(t *testing.T) {
	list, err := Parse("s.yaml", []byte("name: first\n---\nstrategies:\n  - outbox\n  - cdc\nfaults:\n  - do: kill\n    at: 1s\nExpect:\n  CDC: [lost]\n"))
	if err != nil {
		t.Fatal(err)
	}
	for path, line := range map[string]int{"strategies[1]": 5, "faults[0].at": 8, "faults[0].process": 7, "expect.cdc": 10, "world": 3} {
		if got, expected := list[1].Source.Errorf(path, "no %s", "good").Error(), fmt.Sprintf("s.yaml:%d: no good", line); got != expected {
			t.Errorf("%s: got %q, expected %q", path, got, expected)
		}
	}
}

func TestValidateTreatsAScenarioBuiltInGoLikeAFile(t *testing.T) {
	shared := []faults.Fault{{Do: faults.Kill}, {Do: faults.Pause}}
	s := Scenario{Faults: shared}
	filetest.ExpectInputError(t, s.Validate(), 0, "faults[1]: pause needs for")
	if s.Workload.Operations != 3 || s.Faults[0].Operation != 1 || shared[0].Operation != 0 {
		t.Errorf("defaults belong in the scenario, not in the caller's slice: %+v, %+v", s, shared)
	}
}

func TestLoadReadsADirectoryInOrder(t *testing.T) {
	dir := filetest.WriteFiles(t, map[string]string{
		"c.JSON": "{}", "a.yaml": "name: a1\n---\nname: a2", "b.yml": "seed: 1", "notes.txt": "[", ".#a.yaml": "[", "inner/x.txt": "",
	})
	list, err := Load(dir)
	var got []string
	for _, s := range list {
		got = append(got, s.Name)
	}
	if expected := []string{"a1", "a2", "b", "c"}; err != nil || !reflect.DeepEqual(got, expected) {
		t.Errorf("got %v, %v; expected %v", got, err, expected)
	}
	_, err = Load(filepath.Join(dir, "inner"))
	filetest.ExpectInputError(t, err, 0, "the directory has no")
	if _, err = Load(filepath.Join(dir, "absent.yaml")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing file", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(canonicalScenario)
	f.Add("name: &a x\ndescription: |\n  text\n---\n{\"workload\": {<<: {keys: 2}, requests: [*a]}}")
	f.Fuzz(func(t *testing.T, text string) {
		list, err := Parse("s.yaml", []byte(text))
		if err != nil {
			filetest.ExpectInputError(t, err, -1, "")
		}
		for _, expected := range list {
			expected.Source = Source{}
			if got := parseOne(t, string(expected.Marshal())); expected.Name != "" && !reflect.DeepEqual(got, expected) {
				t.Errorf("got  %#v\nexpected %#v", got, expected)
			}
		}
	})
}
