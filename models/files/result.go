package files

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/commitgap/commitgap/internal/base/limits"
	"github.com/commitgap/commitgap/models"
)

// The directories beside a result file.
const (
	WitnessDir = "witnesses"
	HistoryDir = "histories"
	LogDir     = "logs"
)

// ReadResult reads and validates a result file. An error names the file and the line. It also reads the histories and
// logs that the result refers to, if they exist.
func ReadResult(path string) (*models.Result, error) {
	data, err := readFile(path, limits.ResultBytes)
	if err != nil {
		return nil, err
	}
	r, err := ParseResult(path, data)
	if err == nil {
		readAttachments(r, filepath.Dir(path))
	}
	return r, err
}

// ParseResult decodes and validates data. It uses path only in errors.
func ParseResult(path string, data []byte) (*models.Result, error) {
	r, d := &models.Result{Cases: []models.Case{}}, newDocument(path, "result", data)
	lists := map[string]func(string) error{"cases": newListDecoder(d, &r.Cases, limits.Cases)}
	if err := d.decode(r, &r.Format, lists, "cases", "verdict"); err != nil {
		return nil, err
	}
	if fieldErr := validateResult(r); fieldErr != nil {
		return nil, d.locateError(fieldErr)
	}
	return r, nil
}

func validateResult(r *models.Result) *fieldError {
	if err := validateVerdict(r.Verdict); err != nil {
		return &fieldError{"verdict", -1, err}
	}
	if r.Shard != nil {
		if err := r.Shard.Validate(); err != nil {
			return &fieldError{"shard", -1, err}
		}
	}
	for i := range r.Cases {
		c := &r.Cases[i]
		err := validateVerdict(c.Verdict)
		for j := 0; err == nil && j < len(c.Findings); j++ {
			err = c.Findings[j].Validate()
		}
		if err != nil {
			return newFieldError("cases", i, "in the case that begins here: %w", err)
		}
	}
	return nil
}

func validateVerdict(v models.Verdict) error {
	if v != models.Pass && v != models.Fail && v != models.Inconclusive {
		return fmt.Errorf("invalid verdict %.40q: expected pass, fail or inconclusive", string(v))
	}
	return nil
}

// readAttachments reads the cases' histories and logs, only from HistoryDir and LogDir under dir.
func readAttachments(r *models.Result, dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	budget := int64(limits.AttachmentBytes)
	read := func(directory, name string) []byte {
		if !strings.HasPrefix(name, directory+"/") || strings.Contains(name, "..") {
			return nil
		}
		if info, err := root.Lstat(name); err != nil || !info.Mode().IsRegular() {
			return nil
		}
		file, err := root.Open(name)
		if err != nil {
			return nil
		}
		defer file.Close()
		data, _ := readBounded(file, budget, io.ReadAll) // an oversized file is treated as absent
		budget -= int64(len(data))
		return data
	}
	for i := range r.Cases {
		c := &r.Cases[i]
		c.HistoryText = read(HistoryDir, c.HistoryFile)
		for process, name := range c.LogFiles {
			if data := read(LogDir, name); data != nil {
				if c.Logs == nil {
					c.Logs = map[string]string{}
				}
				c.Logs[process] = string(data)
			}
		}
	}
}
