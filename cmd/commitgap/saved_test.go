package main

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/models"
)

// saveLossReport writes the reports of one lost message to the directory "out", and returns its case.
func saveLossReport(t *testing.T) models.Case {
	enterTempDir(t)
	writeFile(t, "lossy.yaml", lossyScenario)
	requireExit(t, 1, "run lossy.yaml --out out")
	return readResult(t, "out").Cases[0]
}

func TestOutContainsEveryReport(t *testing.T) {
	c := saveLossReport(t)
	files := readTree(t, "out")
	for name, content := range map[string]string{
		"result.json": `"kind": "lost"`, "report.html": "never published", "summary.md": "kafka-sync",
		c.Witness: "after: db.commit", c.HistoryFile: `"events"`,
	} {
		if !strings.Contains(files[name], content) {
			t.Errorf("%q does not contain %s", name, content)
		}
	}
	var junit struct {
		Failures []string `xml:"testsuite>testcase>failure"`
	}
	requireNoError(t, xml.Unmarshal([]byte(files["junit.xml"]), &junit))
	if len(junit.Failures) != 1 {
		t.Errorf("junit.xml has %d failures, expected 1", len(junit.Failures))
	}
	requireExit(t, 1, strings.TrimPrefix(c.Replay, "commitgap"), "[lost]")
}

func TestOutModifiesOnlyItsOwnFiles(t *testing.T) {
	c := saveLossReport(t)
	foreign := []string{"notes.txt", "witnesses/mine.yaml", "histories/mine.json", c.Witness}
	for _, name := range foreign {
		writeFile(t, filepath.Join("out", name), "mine")
	}
	requireExit(t, 1, "run lossy.yaml --out out")
	requireExit(t, 0, "run core/no-fault --out out")
	files := readTree(t, "out")
	for _, name := range foreign {
		if files[name] != "mine" {
			t.Errorf("%s was changed or removed", name)
		}
	}
	if _, kept := files[c.HistoryFile]; kept {
		t.Errorf("the stale %s is still there", c.HistoryFile)
	}

	writeFile(t, "site/report.html", "mine")
	requireExit(t, 2, "run --out site", "refusing to overwrite", "report.html")
	if files := readTree(t, "site"); len(files) != 1 || files["report.html"] != "mine" {
		t.Errorf("the rejected directory contains %v", files)
	}
}

func TestUnwritableOutIsRejectedBeforeAnyRun(t *testing.T) {
	enterTempDir(t)
	writeFile(t, "file", "")
	unwritable := []string{"file", "file/below"}
	if os.Geteuid() > 0 { // permissions do not apply to root
		requireNoError(t, os.Mkdir("read-only", 0o555))
		unwritable = append(unwritable, "read-only")
	}
	for _, out := range unwritable {
		if output := requireExit(t, 2, "run --out "+out, "output directory "+out); strings.Contains(output, "PASS") {
			t.Errorf("the cases were run:\n%s", output)
		}
	}
	requireExit(t, 0, "run core/no-fault --out writable")
}

func TestCheckRechecksASavedHistory(t *testing.T) {
	requireExit(t, 1, "check out/"+saveLossReport(t).HistoryFile, "Operation 2 was committed", "[lost]")

	requireExit(t, 0, "run core/relay-crash-after-send --strategy outbox --out out")
	duplicated := "out/" + readResult(t, "out").Cases[0].HistoryFile
	requireExit(t, 0, "check "+duplicated)
	requireExit(t, 1, "check --delivery exactly-once "+duplicated, "[duplicate]")
}

func TestReportRendersAndMerges(t *testing.T) {
	c := saveLossReport(t)
	requireExit(t, 1, "report out/result.json --out again", "[lost]")
	for _, name := range []string{c.Witness, c.HistoryFile} {
		if readFile(t, "again", name) != readFile(t, "out", name) {
			t.Errorf("%s has changed", name)
		}
	}
	requireExit(t, 0, "run lossy.yaml --strategy outbox --out passing")
	requireExit(t, 0, "report passing")
	requireExit(t, 1, "report passing out --out both", "outbox", "kafka-sync")
	if n := len(readResult(t, "both").Cases); n != 2 {
		t.Errorf("%d cases, expected 2", n)
	}
}

func TestCorruptAndUnrelatedFilesAreRejected(t *testing.T) {
	history := readFile(t, "out", saveLossReport(t).HistoryFile)
	result := readFile(t, "out/result.json")
	for command, validText := range map[string]string{"check": history, "report": result} {
		for text, phrase := range map[string]string{
			validText[:len(validText)/2]: "truncated",
			validText[:len(validText)-2]: "truncated",
			validText + validText:        "more text",
			"":                           "not a commitgap",
			lossyScenario:                "not a commitgap",
			`{"name": "thing"}`:          "not a commitgap",
			`{"format": 2}`:              "later",
		} {
			writeFile(t, "bad.json", text)
			requireExit(t, 2, command+" bad.json", "bad.json:", phrase)
		}
	}
	writeFile(t, "history.json", history)
	requireExit(t, 2, "report history.json", "not a commitgap result")
	requireExit(t, 2, "check out/result.json", "not a commitgap history")
}

func TestAWitnessFailsAgainUnderRun(t *testing.T) {
	enterTempDir(t)
	for _, commandLine := range []string{"explore", "fuzz --runs 300 --seed 3"} {
		requireExit(t, 1, commandLine+" --strategy kafka-sync,dual-write/send-first,outbox/id-cursor --out found")
		for _, c := range readResult(t, "found").Cases {
			if c.Group != nil {
				requireExit(t, 1, "run found/"+c.Witness, "["+c.Group.Kind.String()+"]")
			}
		}
		requireExit(t, 1, "run found/witnesses")
	}
}
