package yamlfile

import (
	"fmt"
	"strings"
)

// An InputError is an error in a scenario or service file, as opposed to a failure of commitgap.
type InputError struct {
	File string // empty for a scenario built in Go
	Line int    // one-based; 0 if the error has no line
	Err  error
}

func (e *InputError) Error() string {
	switch {
	case e.File == "":
		return e.Err.Error()
	case e.Line == 0:
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

// Unwrap returns the cause.
func (e *InputError) Unwrap() error { return e.Err }

// Errorf returns an [*InputError] formatted as "file:line: message". A path that is absent from the file uses the line
// of its closest ancestor. Without a file, the path replaces the file and line.
func (s Source) Errorf(path, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if s.File == "" && path != "" {
		err = fmt.Errorf("%s: %w", path, err)
	}
	for path != "" && !s.Has(path) {
		path = path[:max(strings.LastIndexAny(path, ".["), 0)]
	}
	return &InputError{File: s.File, Line: s.Lines[path], Err: err}
}

// Has reports whether the file contains path.
func (s Source) Has(path string) bool { return s.Lines[path] != 0 }

// ErrorAt returns an [*InputError] for a line of the file.
func (s Source) ErrorAt(line int, format string, args ...any) error {
	return &InputError{File: s.File, Line: line, Err: fmt.Errorf(format, args...)}
}

// KeyPath returns the path of key in the mapping at path.
func KeyPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}

// ItemPath returns the path of index i in the list at path.
func ItemPath(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

// A Source records where a scenario or a service was read, so that a later error can report its line.
type Source struct {
	File  string
	Lines map[string]int // by path: "strategies[1]", "faults[0].process", "expect.outbox"
}
