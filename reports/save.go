package reports

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/files"
)

const resultName = "result.json"

// A reportFormat is one of the reports in every output directory.
type reportFormat struct {
	name  string
	write func(io.Writer, *models.Result) error
}

var reportFormats = []reportFormat{
	{"report.html", HTML},
	{"junit.xml", writeJUnit},
	{"summary.md", writeMarkdown},
	{resultName, writeJSON},
}

func writeJSON(w io.Writer, r *models.Result) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	return encoder.Encode(r)
}

// Prepare creates the output directory, and checks that [Save] will be able to write to it without changing a file
// that commitgap did not write. Call it before any work.
func Prepare(dir string, inputPaths ...string) error {
	d, err := openOutputDirectory(dir, inputPaths...)
	if err != nil {
		return err
	}
	defer d.Close()
	tempName, err := d.writeTempFile([]byte("commitgap"))
	if err != nil {
		return fmt.Errorf("cannot write to the output directory %s: %w", dir, unwrapPathError(err))
	}
	return d.Remove(tempName)
}

// Save finalizes a result and writes it to dir as result.json, junit.xml, report.html and summary.md, with the
// witness, history and logs of each case that has them. It records their paths in the cases, and fills in
// [WitnessPath]. It replaces or removes the reports, histories and logs of an earlier Save. It never changes a witness,
// one of inputPaths (result.json included), or a file that commitgap did not write.
func Save(dir string, r *models.Result, inputPaths ...string) error {
	d, err := openOutputDirectory(dir, inputPaths...)
	if err != nil {
		return err
	}
	defer d.Close()
	return d.saveResult(r)
}

func (d *outputDirectory) saveResult(r *models.Result) error {
	// The caller's cases name their files only once those exist.
	saved := *r
	saved.Cases = slices.Clone(r.Cases)
	saved.Finalize()
	batch := fileBatch{directory: d, nameCounts: map[string]int{}, existingWitnesses: d.indexWitnesses()}
	for i := range saved.Cases {
		if err := batch.addCase(&saved.Cases[i]); err != nil {
			return err
		}
	}
	for _, report := range d.listReports() {
		var data bytes.Buffer
		if err := report.write(&data, &saved); err != nil {
			return fmt.Errorf("cannot render %s: %w", report.name, err)
		}
		batch.files = append(batch.files, outputFile{report.name, data.Bytes()})
	}
	if err := d.replaceFiles(batch.files); err != nil {
		return err
	}
	copy(r.Cases, saved.Cases)
	r.Finalize()
	return nil
}

// A fileBatch names and collects the files of one save.
type fileBatch struct {
	directory         *outputDirectory
	files             []outputFile
	nameCounts        map[string]int      // by stem
	existingWitnesses map[string][]string // by digest
}

// addCase adds the witness, history and logs of c, and records their names in c.
func (b *fileBatch) addCase(c *models.Case) error {
	stem := "/" + slugify(c.Subject) + "--" + slugify(formatTitle(c)) + "--" + slugify(c.World.String())
	b.addWitness(c, files.WitnessDir+stem)
	history := c.HistoryText
	if c.History != nil {
		var data bytes.Buffer
		if err := files.WriteHistory(&data, c.History); err != nil {
			return err
		}
		history = data.Bytes()
	}
	if history != nil {
		c.HistoryFile = b.addAttachment(c.HistoryFile, files.HistoryDir+stem, ".json", history)
	} else {
		c.HistoryFile = ""
	}
	previousNames := c.LogFiles
	c.LogFiles = nil
	for _, process := range slices.Sorted(maps.Keys(c.Logs)) {
		if c.LogFiles == nil {
			c.LogFiles = map[string]string{}
		}
		c.LogFiles[process] = b.addAttachment(previousNames[process], files.LogDir+stem+"--"+slugify(process), ".log", []byte(c.Logs[process]))
	}
	return nil
}

// addWitness reuses an existing witness with identical content, under any name, so that replays add no copies.
func (b *fileBatch) addWitness(c *models.Case, stem string) {
	if c.WitnessText == "" {
		c.Witness = ""
		return
	}
	identical := b.existingWitnesses[hashData([]byte(c.WitnessText))]
	switch {
	case len(identical) == 0:
		c.Witness = b.addFile(stem, ".yaml", []byte(c.WitnessText))
	case !slices.Contains(identical, c.Witness):
		c.Witness = identical[max(slices.Index(identical, stem+".yaml"), 0)]
	}
	if form := cmp.Or(c.ReplayForm, c.Replay); strings.Contains(form, WitnessPath) {
		c.ReplayForm = form
		c.Replay = strings.ReplaceAll(form, WitnessPath, ShellQuote(b.directory.joinPath(c.Witness)))
	}
}

// addAttachment keeps previousName if that is the input from which data was read.
func (b *fileBatch) addAttachment(previousName, stem, extension string, data []byte) string {
	if b.directory.isInput(previousName) && b.hasContent(previousName, data) {
		return previousName
	}
	return b.addFile(stem, extension, data)
}

// addFile returns the first name for stem that is writable, or whose file already has data.
func (b *fileBatch) addFile(stem, extension string, data []byte) string {
	for {
		b.nameCounts[stem]++
		name := stem + extension
		if count := b.nameCounts[stem]; count > 1 {
			name = fmt.Sprintf("%s.%d%s", stem, count, extension)
		}
		if b.directory.isWritable(name) {
			b.files = append(b.files, outputFile{name, data})
			return name
		}
		if b.hasContent(name, data) {
			return name
		}
	}
}

func (b *fileBatch) hasContent(name string, data []byte) bool {
	return b.directory.hashFile(name, int64(len(data))) == hashData(data)
}

var (
	nonSlugCharacters = regexp.MustCompile(`[^a-z0-9]+`)
	shellSafePath     = regexp.MustCompile(`^[\w./-]+$`)
)

// slugify converts name to a file name component that is valid on any file system.
func slugify(name string) string {
	name = nonSlugCharacters.ReplaceAllString(strings.ToLower(name), "-")
	return cmp.Or(strings.Trim(name[:min(len(name), 56)], "-"), "x")
}

// ShellQuote quotes path as one argument of a POSIX shell that cannot be parsed as a flag.
func ShellQuote(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if shellSafePath.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}
