package service

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/commitgap/commitgap/scenarios/servicefile"
)

var (
	absolutePathPattern = regexp.MustCompile(`(?:^|[\s=:"'])(/[\w./-]+)`)
	// Copies of a service can share logs and caches, and installed dependencies are too large to search.
	shareablePattern = regexp.MustCompile(`(?i)^(\.git|\.?venv|node_modules|__pycache__|logs?|.*\.(log|out|txt|pyc|jsa)(\..*)?)$`)
)

// findWrittenFile returns a file that has been written since the service's start, in a process's directory or at a
// path that its settings name, or "". Copies of the service would share that file, and one could lose a message
// because of what another wrote there.
func findWrittenFile(file *servicefile.Service, since time.Time) (written string) {
	var roots []string
	for _, p := range file.Processes {
		roots = append(roots, p.Dir)
		settings := slices.Concat(p.Run[min(len(p.Run), 1):], slices.Collect(maps.Values(p.Env)), slices.Collect(maps.Values(file.SharedEnv)))
		for _, f := range p.Files {
			settings = append(settings, f.Content)
		}
		for _, setting := range settings {
			for _, match := range absolutePathPattern.FindAllStringSubmatch(string(setting), -1) {
				if strings.Count(filepath.Clean(match[1]), "/") > 1 { // not all of /tmp, nor the path of a URL
					roots = append(roots, match[1])
				}
			}
		}
	}
	slices.Sort(roots)
	for _, root := range slices.Compact(roots) {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error { // a path need not exist
			if err != nil || path != root && shareablePattern.MatchString(entry.Name()) && entry.IsDir() {
				return fs.SkipDir
			}
			if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && info.ModTime().After(since) &&
				!shareablePattern.MatchString(entry.Name()) && !isOwnOutput(info) {
				written = path
			}
			return nil
		})
	}
	return written
}

func isOwnOutput(info fs.FileInfo) bool {
	return slices.ContainsFunc([]*os.File{os.Stdout, os.Stderr}, func(output *os.File) bool {
		outputInfo, err := output.Stat()
		return err == nil && os.SameFile(info, outputInfo)
	})
}
