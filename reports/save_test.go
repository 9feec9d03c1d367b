package reports

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
	"github.com/commitgap/commitgap/models/spec"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// readTree returns the content of every file under dir, by relative path.
func readTree(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	requireNoError(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			data, _ := os.ReadFile(filepath.Join(dir, name))
			files[name] = string(data)
		}
		return err
	}))
	return files
}

func newLossResult(t *testing.T, scenario string) *models.Result {
	c := renameCase(newCase(t, newDualWriteHistory(3, 2)), "dual-write", scenario)
	c.WitnessText += "# " + slugify(scenario) + "\n"
	c.Logs = map[string]string{"app": "started\n"}
	return newResult(c)
}

func assertFiles(t *testing.T, dir, scenario string, others ...string) {
	t.Helper()
	stem := "/dual-write--" + scenario + "--sim"
	expected := append(others, manifestName, "junit.xml", "report.html", "result.json", "summary.md",
		"histories"+stem+".json", "logs"+stem+"--app.log", "witnesses"+stem+".yaml")
	slices.Sort(expected)
	if actual := slices.Sorted(maps.Keys(readTree(t, dir))); !slices.Equal(actual, expected) {
		t.Errorf("the directory has %q, expected %q", actual, expected)
	}
}

func TestSavedResultRoundTrips(t *testing.T) {
	dir, r := filepath.Join(t.TempDir(), "it's out"), newLossResult(t, "crash")
	requireNoError(t, Prepare(dir))
	requireNoError(t, Save(dir, r))
	assertFiles(t, dir, "crash")
	assertContains(t, r.Cases[0].Replay, `commitgap run '`, `it'\''s out`, "dual-write--crash--sim.yaml'")

	before := readTree(t, dir)
	again, err := files.ReadResult(filepath.Join(dir, "result.json"))
	requireNoError(t, err)
	requireNoError(t, Save(dir, again))
	if !maps.Equal(before, readTree(t, dir)) {
		t.Error("saving what was read changed the directory")
	}

	requireNoError(t, os.RemoveAll(filepath.Join(dir, "histories")))
	again, err = files.ReadResult(filepath.Join(dir, "result.json"))
	requireNoError(t, err)
	elsewhere := t.TempDir()
	requireNoError(t, Save(elsewhere, again))
	figure := regexp.MustCompile(`(?s)<figure>.*</figure>`)
	if expected := figure.FindString(before["report.html"]); expected == "" || figure.FindString(readTree(t, elsewhere)["report.html"]) != expected {
		t.Error("without its history, the diagram differs")
	}
	assertContains(t, again.Cases[0].Replay, elsewhere)
}

func TestSaveRemovesOnlyItsOwnStaleFiles(t *testing.T) {
	dir := t.TempDir()
	requireNoError(t, Save(dir, newLossResult(t, "old")))
	edited := "witnesses/dual-write--old--sim.yaml"
	for _, name := range []string{edited, "notes.txt", "logs/mine.log"} {
		requireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o666))
	}
	r := newLossResult(t, "old")
	requireNoError(t, Save(dir, r))
	if r.Cases[0].Witness == edited {
		t.Error("the witness took the name of a user's file")
	}
	requireNoError(t, Save(dir, newLossResult(t, "new")))
	assertFiles(t, dir, "new", edited, r.Cases[0].Witness, "notes.txt", "logs/mine.log")
	if readTree(t, dir)[edited] != "mine" {
		t.Error("an edited witness was overwritten")
	}
}

func TestSaveRefusesToOverwriteUnownedFiles(t *testing.T) {
	for _, name := range []string{"result.json", "report.html", "junit.xml", "summary.md", "witnesses", manifestName} {
		dir := t.TempDir()
		requireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte("{}"), 0o666))
		for _, err := range []error{Prepare(dir), Save(dir, newLossResult(t, "crash"))} {
			if err == nil || !strings.Contains(err.Error(), "refusing to overwrite "+filepath.Join(dir, name)) {
				t.Errorf("%s: got %v", name, err)
			}
		}
		if files := readTree(t, dir); len(files) != 1 || files[name] != "{}" {
			t.Errorf("%s: the directory changed", name)
		}
		if err := Prepare(filepath.Join(dir, name, "out")); err == nil {
			t.Errorf("a directory under the file %s is taken as writable", name)
		}
	}
}

func TestFileNamesAreSafeAndDistinct(t *testing.T) {
	var cases []models.Case
	for _, name := range []string{"../../up", "Same", "same", "", unsafeText, strings.Repeat("long", 200), "支付"} {
		cases = append(cases, newLossResult(t, name).Cases[0])
	}
	dir := t.TempDir()
	requireNoError(t, Save(dir, newResult(cases...)))
	safe, witnesses := regexp.MustCompile(`^witnesses/[a-z0-9.-]{1,150}$`), 0
	for name := range readTree(t, dir) {
		if safe.MatchString(name) {
			witnesses++
		}
	}
	if witnesses != len(cases) {
		t.Errorf("%d safe names for %d witnesses", witnesses, len(cases))
	}
}

func TestSaveRecoversAfterFullDisk(t *testing.T) {
	for maxWrites := 0; ; maxWrites++ {
		dir := t.TempDir()
		requireNoError(t, Save(dir, newLossResult(t, "old")))
		outputDir, err := openOutputDirectory(dir)
		requireNoError(t, err)
		writes := 0
		outputDir.writeContent = func(file *os.File, data []byte) (int, error) {
			writes++
			if writes <= maxWrites {
				return file.Write(data)
			}
			n, _ := file.Write(data[:len(data)/2])
			return n, &fs.PathError{Op: "write", Path: file.Name(), Err: syscall.ENOSPC}
		}
		r := newLossResult(t, "full")
		err = outputDir.saveResult(r)
		requireNoError(t, outputDir.Close())
		if err == nil && maxWrites > 7 {
			return
		}
		if !errors.Is(err, syscall.ENOSPC) || !strings.HasPrefix(err.Error(), "cannot write "+dir) || r.Cases[0].Witness != "" {
			t.Fatalf("with maxWrites %d: %v", maxWrites, err)
		}
		requireNoError(t, Save(dir, newLossResult(t, "next")))
		witnesses := []string{"witnesses/dual-write--old--sim.yaml"}
		if name := "witnesses/dual-write--full--sim.yaml"; readTree(t, dir)[name] != "" {
			witnesses = append(witnesses, name)
		}
		assertFiles(t, dir, "next", witnesses...)
	}
}

func TestSavedResultKeepsHistoryAndLinearization(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	requireNoError(t, Save(first, newLossResult(t, "kept")))
	r, err := files.ReadResult(filepath.Join(first, "result.json"))
	requireNoError(t, err)
	requireNoError(t, Save(second, r))
	c := r.Cases[0]
	if saved := readTree(t, first)[c.HistoryFile]; saved == "" || readTree(t, second)[c.HistoryFile] != saved {
		t.Errorf("a history of %d bytes was not saved again as it was", len(saved))
	}
	if spec.Visualize(&c) == nil {
		t.Error("porcupine's view is gone")
	}
}
