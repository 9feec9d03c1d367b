// Package filetest has the test helpers that scenario and service files share.
package filetest

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/scenarios/internal/yamlfile"
)

// WriteFiles writes executable files, by relative path, to a new directory named shop, and returns that directory.
func WriteFiles(t testing.TB, files map[string]string) string {
	dir := filepath.Join(t.TempDir(), "shop")
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o755)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// ExpectInputError checks an error's type, its line unless that is negative, and a substring of its message.
func ExpectInputError(t *testing.T, err error, line int, substring string) {
	t.Helper()
	inputErr, ok := errors.AsType[*yamlfile.InputError](err)
	if !ok || line >= 0 && inputErr.Line != line || !strings.Contains(inputErr.Err.Error(), substring) {
		t.Errorf("got %v\nexpected line %d: ...%s...", err, line, substring)
	}
}
