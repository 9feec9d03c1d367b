package reports

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
	"github.com/commitgap/commitgap/models/merge"
)

var formats = map[string]func(io.Writer, *models.Result) error{
	"terminal": newTerminalWriter(Options{Verbose: true}), "junit": writeJUnit, "markdown": writeMarkdown, "html": HTML,
}

func TestReportsEscapeControlCharacters(t *testing.T) {
	for name, write := range formats {
		text := render(t, write, newUnsafeTextResult(t))
		isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\n' || r == '\u202e' }
		if !utf8.ValidString(text) || strings.ContainsFunc(text, isControl) || !strings.Contains(text, `\x1b`) {
			t.Errorf("%s does not escape control characters", name)
		}
	}
}

func TestHTMLEscapesUserText(t *testing.T) {
	page := render(t, HTML, newUnsafeTextResult(t))
	if strings.Contains(page, "<script>alert") || !strings.Contains(page, "&lt;script&gt;alert") {
		t.Error("a user's tag is not escaped")
	}
}

func TestMarkdownEscapesUserText(t *testing.T) {
	var out strings.Builder
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	if err := renderer.Convert([]byte(render(t, writeMarkdown, newUnsafeTextResult(t))), &out); err != nil {
		t.Fatal(err)
	}
	for _, markup := range []string{"<script", "<a ", "<h1", "<em"} {
		if strings.Contains(out.String(), markup) {
			t.Errorf("a user's text became %s>", markup)
		}
	}
	assertContains(t, out.String(), "<td>&lt;script&gt;alert('x')&lt;/script&gt;&quot;'|]]&gt;\\x1b[2J", "<td><strong>LOST!</strong></td>")
}

func parseJUnit(t *testing.T, r *models.Result) (report struct {
	Tests    int `xml:"tests,attr"`
	Failures int `xml:"failures,attr"`
	Errors   int `xml:"errors,attr"`
	Cases    []struct {
		Name    string `xml:"name,attr"`
		Failure string `xml:"failure"`
		Logs    string `xml:"system-err"`
	} `xml:"testsuite>testcase"`
}) {
	if err := xml.Unmarshal([]byte(render(t, writeJUnit, r)), &report); err != nil {
		t.Fatal(err)
	}
	return report
}

func TestJUnit(t *testing.T) {
	if report := parseJUnit(t, newResultWithEveryStatus(t)); report.Tests != 5 || report.Failures != 2 || report.Errors != 1 {
		t.Errorf("got %+v", report)
	}
	if report := parseJUnit(t, newResult()); report.Errors != 1 {
		t.Errorf("no cases look like a pass: %+v", report)
	}
	first := parseJUnit(t, newUnsafeTextResult(t)).Cases[0]
	if first.Name != escapeControls(unsafeText) {
		t.Errorf("the name became %q", first.Name)
	}
	assertContains(t, first.Failure, "its message was never published", "    3. ", "Replay: ")
	assertContains(t, first.Logs, "</script>\"'|]]>")
}

// FuzzResult renders whatever the reader accepts.
func FuzzResult(f *testing.F) {
	f.Add([]byte(render(f, writeJSON, newResult(newCase(f, newDualWriteHistory(1, 1))))))
	f.Add([]byte(render(f, writeJSON, &models.Result{Format: 1, Verdict: models.Pass, Cases: []models.Case{}, Comparison: newComparisonResult(f, "s").Comparison})))
	f.Add([]byte(`{"format":1,"verdict":"fail","shard":{"index":1,"of":2},"searches":[{"subject":"s","runs":-1}],"cases":[
		{"subject":"s","verdict":"fail","group":{"kind":"torn"},"findings":[{"breaks":true,"steps":[{"event":0}],
		"excerpt":{"lanes":[{}],"events":[{"type":"fault"},{"type":"stage","n":9},{"type":"after","fault":{"to":"db"}}]}}]}]}`))
	path := filepath.Join(f.TempDir(), "result.json")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o666); err != nil {
			t.Fatal(err)
		}
		r, err := files.ReadResult(path)
		if err != nil {
			assertContains(t, err.Error(), path+":")
			return
		}
		merged, err := merge.Results(r, r)
		if err != nil {
			t.Fatal(err)
		}
		for _, write := range formats {
			render(t, write, merged)
		}
	})
}

func TestTruncateCountsRunesOfAnyWidth(t *testing.T) {
	for text, expected := range map[string]string{
		strings.Repeat("订", 21):      strings.Repeat("订", 21), // wider than the limit, with fewer runes
		strings.Repeat("订", 41):      strings.Repeat("订", 39) + "…",
		strings.Repeat("\u0301", 41): strings.Repeat("\u0301", 39) + "…", // no width
	} {
		if actual := truncate(text, 40); actual != expected {
			t.Errorf("truncate(%q, 40) = %q, expected %q", text, actual, expected)
		}
	}
}
