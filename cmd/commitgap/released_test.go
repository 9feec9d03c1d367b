package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/scenarios"
)

// releasedExitStatuses has the exit status of `report` for each output directory that the release of format 1 wrote.
var releasedExitStatuses = map[string]int{"explore": 1, "compare": 0, "service": 1, "shard-1": 3, "shard-2": 3}

// enterReleasedCopy changes to a temporary copy of those directories.
func enterReleasedCopy(t *testing.T) {
	dir := t.TempDir()
	requireNoError(t, os.CopyFS(dir, os.DirFS("../../tests/testdata/released/format-1")))
	t.Chdir(dir)
}

// requireJSONSubset fails unless actualText has every value of expectedText, other than those of ignoredKeys.
func requireJSONSubset(t *testing.T, name, expectedText, actualText string, ignoredKeys ...string) {
	t.Helper()
	var compare func(path string, expected, actual any)
	compare = func(path string, expected, actual any) {
		switch expected := expected.(type) {
		case map[string]any:
			object, _ := actual.(map[string]any)
			for _, key := range ignoredKeys {
				delete(expected, key)
			}
			for key, value := range expected {
				compare(path+"/"+key, value, object[key])
			}
		case []any:
			list, _ := actual.([]any)
			if len(list) != len(expected) {
				t.Fatalf("%s has %d items, expected %d", path, len(list), len(expected))
			}
			for i := range expected {
				compare(fmt.Sprint(path, "/", i), expected[i], list[i])
			}
		default:
			if actual != expected {
				t.Errorf("%s is %v, expected %v", path, actual, expected)
			}
		}
	}
	var expected, actual any
	requireNoError(t, json.Unmarshal([]byte(expectedText), &expected))
	requireNoError(t, json.Unmarshal([]byte(actualText), &actual))
	compare(name, expected, actual)
}

func TestReportOpensReleasedResults(t *testing.T) {
	enterReleasedCopy(t)
	for dir, status := range releasedExitStatuses {
		files := readTree(t, dir)
		decoded, err := json.Marshal(readResult(t, dir))
		requireNoError(t, err)
		requireJSONSubset(t, dir, files["result.json"], string(decoded))

		out := dir + "-out"
		requireExit(t, status, "report "+dir+" --out "+out)
		ignoredKeys := []string{"replay"} // it names the output directory
		if readResult(t, dir).Shard != nil {
			ignoredKeys = append(ignoredKeys, "shard", "verdict") // the other shard is missing
		}
		requireJSONSubset(t, out, files["result.json"], readFile(t, out, "result.json"), ignoredKeys...)
		attachments := maps.Clone(files)
		delete(attachments, "result.json")
		delete(attachments, "commitgap.yaml")
		requireUnchanged(t, out, attachments)

		if readResult(t, dir).Shard == nil {
			requireExit(t, status, "report "+dir+" --out "+dir)
			requireUnchanged(t, dir, files)
		}
	}
	requireExit(t, 0, "report shard-1 shard-2 --out merged")
	if runCount := readResult(t, "merged").Stats.Runs; runCount != readResult(t, "shard-1").Stats.Runs+readResult(t, "shard-2").Stats.Runs {
		t.Errorf("the merged result has %d runs, not the shards' sum", runCount)
	}
}

func TestCheckOpensReleasedHistories(t *testing.T) {
	enterReleasedCopy(t)
	unchecked := map[string]bool{}
	paths, _ := filepath.Glob("*/histories/*")
	for _, path := range paths {
		unchecked[path] = true
	}
	for dir := range releasedExitStatuses {
		for _, saved := range readResult(t, dir).Cases {
			path := filepath.Join(dir, saved.HistoryFile)
			delete(unchecked, path)
			requireExit(t, map[models.Verdict]int{models.Pass: 0, models.Fail: 1}[saved.Verdict], "check "+path+" --out out")
			checked := readResult(t, "out").Cases[0]
			if !maps.Equal(checked.Counts, saved.Counts) {
				t.Errorf("%s has the anomalies %v, expected %v", path, checked.Counts, saved.Counts)
			}
			requireJSONSubset(t, path, readFile(t, path), string(checked.HistoryText))
		}
	}
	if len(paths) == 0 || len(unchecked) > 0 {
		t.Errorf("of %d histories, these were not checked: %v", len(paths), unchecked)
	}
}

func TestRunOpensReleasedWitnesses(t *testing.T) {
	enterReleasedCopy(t)
	paths, _ := filepath.Glob("*/witnesses/*")
	if len(paths) != 20 {
		t.Fatalf("%d witnesses, expected 20", len(paths))
	}
	for _, path := range paths {
		list, err := scenarios.Load(path)
		requireNoError(t, err)
		if actual := string(list[0].Marshal()); actual != readFile(t, path) {
			t.Errorf("%s is read as:\n%s", path, actual)
		}
	}
	for _, dir := range []string{"explore", "compare"} {
		for _, c := range readResult(t, dir).Cases {
			if c.Witness != "" {
				requireExit(t, 1, "run "+filepath.Join(dir, c.Witness), "["+c.Group.Kind.String()+"]")
			}
		}
	}
}
