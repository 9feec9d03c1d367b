// Command pictures regenerates the commitgap output that the docs show: the screenshot of a finding, and the comparison
// table in the README. Run it from the repository root; it needs Chromium.
//
//	go run ./scripts/pictures         the screenshot and the table
//	go run ./scripts/pictures -live   also the measurements in docs/compare.md, on real servers; needs an idle machine
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
	"github.com/commitgap/commitgap/reports"
)

const legend = `
Capitals violate the default contract, at-least-once delivery in any order. The fault rows use short timeouts, which a
long fault exceeds; the last row uses the vendor default timeouts.
`

func main() {
	live := flag.Bool("live", false, "also measure on real servers, and rewrite the figures in docs/compare.md")
	flag.Parse()
	log.SetFlags(0)
	if err := regenerateDocs(*live); err != nil {
		log.Fatal("pictures: ", err)
	}
}

func regenerateDocs(live bool) (err error) {
	tempDir, err := os.MkdirTemp("", "commitgap-pictures-")
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = fmt.Errorf("%w\nAny reports are kept in %s", err, tempDir)
		} else {
			err = os.RemoveAll(tempDir)
		}
	}()
	program := filepath.Join(tempDir, "commitgap")
	if err := runCommand("go", "build", "-o", program, "./cmd/commitgap"); err != nil {
		return err
	}

	finding, comparison := filepath.Join(tempDir, "finding"), filepath.Join(tempDir, "comparison")
	err = runCommand(program, "explore", "--strategy", "kafka-sync", "--only", "kill", "--out", finding)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		return errors.Join(errors.New("exploring kafka-sync should find a loss"), err)
	}
	if err := saveScreenshot(filepath.Join(finding, "report.html"), "docs/images/finding.png"); err != nil {
		return err
	}

	world := models.Sim
	if live {
		world = models.Live
	}
	if err := runCommand(program, "compare", "--world", world.String(), "--out", comparison); err != nil {
		return err
	}
	r, err := files.ReadResult(filepath.Join(comparison, "result.json"))
	if err != nil {
		return err
	}
	if live {
		err = replaceSection("docs/compare.md", "figures", formatMeasurements(r))
	}
	return errors.Join(err, replaceSection("README.md", "comparison", reports.GuaranteesMarkdown(r.Comparison)+legend))
}

func runCommand(program string, args ...string) error {
	cmd := exec.Command(program, args...)
	cmd.Stderr = os.Stderr
	if out, err := cmd.Output(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

func formatMeasurements(r *models.Result) string {
	var servers []string
	for _, name := range slices.Sorted(maps.Keys(r.Servers)) {
		servers = append(servers, r.Servers[name])
	}
	return fmt.Sprintf("`commitgap compare --world live` took %.0f s on %s, with %s.\n\n%s",
		r.Stats.Seconds, describeMachine(r.Comparison.Load.Cores), strings.Join(servers, ", "), reports.ComparisonMarkdown(r.Comparison))
}

func describeMachine(cores int) string {
	text := format.Count(cores, "core")
	info, _ := os.ReadFile("/proc/cpuinfo") // without this file, only the core count is reported
	for line := range strings.Lines(string(info)) {
		if key, name, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return text + " (" + strings.TrimSpace(name) + ")"
		}
	}
	return text
}

// replaceSection replaces the text between <!-- name --> and <!-- /name --> in the file at path.
func replaceSection(path, name, text string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	startMarker, endMarker := "<!-- "+name+" -->", "<!-- /"+name+" -->"
	before, rest, _ := strings.Cut(string(page), startMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return fmt.Errorf("%s has no line %s followed by a line %s", path, startMarker, endMarker)
	}
	return os.WriteFile(path, []byte(before+startMarker+"\n\n"+strings.TrimSpace(text)+"\n\n"+endMarker+after), 0o644)
}
