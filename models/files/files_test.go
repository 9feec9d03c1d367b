package files_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
	"github.com/commitgap/commitgap/models/internal/historytest"
	"github.com/commitgap/commitgap/models/spec"
)

func newSampleHistory() *models.History {
	return historytest.Parse("k1 p1", "plan i1 c1v1 fault0"+historytest.FirstWait+"i2 c2v2 d2 end")
}

func encodeHistory(h *models.History) string {
	var text bytes.Buffer
	_ = files.WriteHistory(&text, h)
	return text.String()
}

func encodeSampleResult(t historytest.Fataler) string {
	r := models.Result{Cases: []models.Case{historytest.NewCheckedCase(t, newSampleHistory())}}
	r.Finalize()
	data, _ := json.MarshalIndent(r, "", " ")
	return string(data)
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func addBOMAndCRLF(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n\r\n") }

func TestFilesRoundTrip(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file.json")
	expected := newSampleHistory()
	for _, text := range []string{encodeHistory(expected), addBOMAndCRLF(encodeHistory(expected))} {
		if actual, err := files.ReadHistory(writeFile(t, path, text)); err != nil || !reflect.DeepEqual(actual, expected) {
			t.Errorf("read %+v, %v", actual, err)
		}
	}
	for _, text := range []string{encodeSampleResult(t), addBOMAndCRLF(encodeSampleResult(t))} {
		r, err := files.ReadResult(writeFile(t, path, text))
		if again, _ := json.MarshalIndent(r, "", " "); err != nil || string(again) != encodeSampleResult(t) {
			t.Errorf("read %s, %v", again, err)
		}
	}
}

func TestInvalidHistoryErrorHasLineNumber(t *testing.T) {
	valid := encodeHistory(newSampleHistory())
	edit := func(old, replacement string) string { return strings.Replace(valid, old, replacement, 1) }
	for expected, text := range map[string]string{
		"h.json:1: not a commitgap history: it does not begin":  "name: a scenario\n",
		`h.json:1: not a commitgap history: it has no "events"`: encodeSampleResult(t),
		`h.json:1: not a commitgap history: it lacks "format"`:  edit(`"format":1,`, ""),
		"h.json:1: this history has format 2, from a later":     edit(`"format":1`, `"format":2`),
		`h.json:1: unknown world "moon"`:                        edit(`"sim"`, `"moon"`),
		`h.json:6: the fault has no "do"`:                       edit(`"do":"kill",`, ""),
		"h.json:9: \"messages\" must be from 0 to 64":           edit(`"messages":1`, `"messages":-1`),
		"h.json:9: key -1 is out of range":                      edit(`"key":1`, `"key":-1`),
		`h.json:13: the "invoked" event refers to operation 7`:  edit(`"op":1`, `"op":7`),
		`h.json:13: the "invoked" event refers to process 1`:    edit(`"op":1`, `"op":1,"process":1`),
		"h.json:13: operation 1 cannot be answered here":        edit(`"invoked"`, `"answered"`),
		`h.json:13: not a commitgap history: "op" has an`:       edit(`"op":1`, `"op":"one"`),
		`h.json:14: unknown event "comitted"; did you mean`:     edit("committed", "comitted"), //nolint:misspell // intentional
		"h.json:14: invalid character":                          edit(`"committed"`, "committed"),
		"h.json:14: the history is truncated":                   valid[:strings.Index(valid, "committed")],
		`h.json:15: the "fault" event refers to fault 3`:        edit(`"type":"fault"`, `"type":"fault","n":3`),
		`h.json:16: the "stage" event refers to stage 9`:        edit(`"stage","n":1`, `"stage","n":9`),
		"h.json:28: there is more text after the history":       valid + valid,
		"h.json:2: more than the limit of 240 processes":        edit(`"processes":[`, `"processes":[`+strings.Repeat("{},", 300)),
	} {
		if _, err := files.ParseHistory("h.json", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
}

func TestInvalidResultErrorHasLineNumber(t *testing.T) {
	valid := encodeSampleResult(t)
	edit := func(old, replacement string) string { return strings.Replace(valid, old, replacement, 1) }
	for expected, text := range map[string]string{
		`r.json:1: not a commitgap result: it has no "cases"`: encodeHistory(newSampleHistory()),
		`r.json:3: invalid verdict "fine"`:                    edit(`"fail"`, `"fine"`),
		"r.json:2: shard index 5 is out of range":             edit(`"format"`, `"shard":{"index":5,"of":4},"format"`),
		"r.json:12: in the case that begins here: a step's":   edit(`"event": `, `"event": 9`+`9, "was": `),
		"r.json:12: in the case that begins here: an event's": edit(`"type": "invoked"`, `"type": "invoked", "process": 4`),
	} {
		if _, err := files.ParseResult("r.json", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), expected) {
			t.Errorf("got %v, expected %s", err, expected)
		}
	}
	for cut := 1; cut < len(valid); cut += 7 {
		if _, err := files.ParseResult("r.json", []byte(valid[:cut])); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("cut at %d: %v", cut, err)
		}
	}
}

func TestOversizedFileIsRejectedBeforeReading(t *testing.T) {
	path := writeFile(t, filepath.Join(t.TempDir(), "result.json"), "")
	if err := os.Truncate(path, limits.ResultBytes+1); err != nil {
		t.Fatal(err)
	}
	if _, err := files.ReadResult(path); err == nil || !strings.Contains(err.Error(), path+": larger than the limit") {
		t.Errorf("got %v", err)
	}
}

func TestAttachmentsAreReadOnlyFromTheirDirectories(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "histories", "a.json"), encodeHistory(newSampleHistory()))
	writeFile(t, filepath.Join(dir, "logs", "a.log"), "started")
	writeFile(t, filepath.Join(dir, "notes.txt"), "private")
	r, err := files.ReadResult(writeFile(t, filepath.Join(dir, "result.json"), `{"format": 1, "verdict": "fail", "cases": [
		{"verdict": "fail", "history": "histories/a.json", "logs": {"app": "logs/a.log", "b": "notes.txt", "c": "logs/../notes.txt"}},
		{"verdict": "fail", "history": "histories/gone.json"}]}`))
	if err != nil {
		t.Fatal(err)
	}
	if c := r.Cases[0]; c.HistoryText == nil || !reflect.DeepEqual(c.Logs, map[string]string{"app": "started"}) || r.Cases[1].HistoryText != nil {
		t.Errorf("got %+v", r.Cases)
	}
}

func FuzzHistory(f *testing.F) {
	for _, test := range historytest.Examples {
		f.Add([]byte(encodeHistory(historytest.Parse(test.Operations, test.Events))))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		h, err := files.ParseHistory("h.json", data)
		if err != nil {
			return
		}
		c := historytest.NewCheckedCase(t, h)
		spec.Visualize(&c)
		if again, err := files.ParseHistory("h.json", []byte(encodeHistory(h))); err != nil || encodeHistory(again) != encodeHistory(h) {
			t.Errorf("it does not round-trip: %v", err)
		}
	})
}
