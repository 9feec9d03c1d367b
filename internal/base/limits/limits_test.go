package limits

import (
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

func TestDocsListEveryLimit(t *testing.T) {
	page, err := os.ReadFile("../../../docs/limits.md")
	if err != nil {
		t.Fatal(err)
	}
	units := map[string]int64{"": 1, "B": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "s": int64(time.Second), "h": int64(time.Hour)}
	documented := map[string]int64{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| ([\\d,]+) ?(\\w*) \\|").FindAllStringSubmatch(string(page), -1) {
		n, _ := strconv.ParseInt(strings.ReplaceAll(row[2], ",", ""), 10, 64)
		documented[row[1]] = n * units[row[3]]
	}
	for name, value := range evaluateConstants(t) {
		if documented[name] != value {
			t.Errorf("%s is %d, and docs/limits.md says %d", name, value, documented[name])
		}
		delete(documented, name)
	}
	for name := range documented {
		t.Errorf("docs/limits.md lists %s, which is not a limit", name)
	}
}

// evaluateConstants type-checks the package's source, so that the test covers every new limit.
func evaluateConstants(t *testing.T) map[string]int64 {
	paths, _ := filepath.Glob("*.go")
	positions := token.NewFileSet()
	var files []*ast.File
	for _, path := range paths {
		file, err := parser.ParseFile(positions, path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		if !strings.HasSuffix(path, "_test.go") {
			files = append(files, file)
		}
	}
	// The default importer needs GOROOT, which a binary built with -trimpath does not record.
	openExportData := func(importPath string) (io.ReadCloser, error) {
		path, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", importPath).Output()
		if err != nil {
			return nil, err
		}
		return os.Open(strings.TrimSpace(string(path)))
	}
	pkg, err := (&types.Config{Importer: importer.ForCompiler(positions, "gc", openExportData)}).Check("limits", positions, files, nil)
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]int64{}
	for _, name := range pkg.Scope().Names() {
		if c, ok := pkg.Scope().Lookup(name).(*types.Const); ok {
			values[name], _ = constant.Int64Val(constant.ToInt(c.Val()))
		}
	}
	return values
}
