package servicefile

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/maruel/natural"

	"github.com/commitgap/commitgap/internal/base/limits"
)

var (
	// downScript matches the base name of a down migration: x.down.sql, down.sql, 1.undo.x.sql and Flyway's U1__x.sql.
	// An underscore is no separator here, since 7_scale_down.sql is an up migration.
	downScript        = regexp.MustCompile(`(?i:(^|\.)(down|undo|rollback)\.)|^U\d[\d._]*__`)
	flywayVersioned   = regexp.MustCompile(`^V(\d+(?:[._]\d+)*)__`)
	globMetacharacter = regexp.MustCompile(`[*?[]`)
)

// findScripts returns the migrations that pattern names, in execution order. The pattern is a file, a directory or a
// glob, relative to dir. A file that is named directly is never filtered out.
func findScripts(dir, pattern string) ([]string, error) {
	path, glob := pattern, pattern
	if !filepath.IsAbs(pattern) {
		path = filepath.Join(dir, pattern)
		glob = filepath.Join(globMetacharacter.ReplaceAllString(dir, "[$0]"), pattern)
	}
	roots := []string{path}
	if info, err := os.Stat(path); err != nil {
		if roots, err = filepath.Glob(glob); err != nil {
			return nil, fmt.Errorf("%.200q is not a valid glob: %w", pattern, err)
		}
	} else if info.Mode().IsRegular() {
		return roots, nil
	}
	if len(roots) == 0 {
		return nil, fmt.Errorf("there is no file or directory %s; paths are relative to the service file", path)
	}
	var scripts []string
	for _, root := range roots {
		var err error
		if scripts, err = appendScripts(scripts, root); err != nil {
			return nil, err
		}
	}
	if len(scripts) == 0 {
		return nil, fmt.Errorf("%s has no .sql file, other than down migrations", path)
	}
	slices.SortFunc(scripts, compareScripts)
	return scripts, nil
}

// appendScripts appends the up migrations at or below root. It skips hidden entries, such as editors' temporary files.
func appendScripts(scripts []string, root string) ([]string, error) {
	if info, err := os.Stat(root); err == nil && info.IsDir() {
		root += string(filepath.Separator) // WalkDir then follows a root that is a symbolic link
	}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		name := entry.Name()
		isHidden := strings.HasPrefix(name, ".")
		switch {
		case entry.IsDir() && isHidden && path != root:
			return fs.SkipDir
		case entry.IsDir() || isHidden || !strings.EqualFold(filepath.Ext(name), ".sql") || downScript.MatchString(name):
			return nil
		case len(scripts) == limits.Scripts:
			return fmt.Errorf("the migration has more than the limit of %d files", limits.Scripts)
		}
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file", path)
		}
		scripts = append(scripts, path)
		return nil
	})
	return scripts, err
}

func compareScripts(a, b string) int {
	groupA, keyA := computeSortKey(a)
	groupB, keyB := computeSortKey(b)
	return cmp.Or(cmp.Compare(groupA, groupB), slices.CompareFunc(keyA, keyB, natural.Compare), cmp.Compare(a, b))
}

// computeSortKey orders scripts by path, then Flyway's by version whatever their directory, then its repeatable ones.
func computeSortKey(path string) (group int, key []string) {
	name := filepath.Base(path)
	if match := flywayVersioned.FindStringSubmatch(name); match != nil {
		return 1, strings.Split(strings.ReplaceAll(match[1], "_", "."), ".")
	}
	if strings.HasPrefix(name, "R__") {
		return 2, []string{strings.TrimSuffix(name, filepath.Ext(name))}
	}
	return 0, strings.Split(strings.TrimSuffix(path, filepath.Ext(name)), string(filepath.Separator))
}
