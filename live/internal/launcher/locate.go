package launcher

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/commitgap/commitgap/live/internal/process"
)

// An Executable describes how to find an installed program.
type Executable struct {
	Title, Program string
	// Sibling, if set, is another program that must be in the same directory.
	Sibling string
	// CacheSubdir, if set, is a directory in commitgap's cache that is searched before PATH.
	CacheSubdir string
	// SystemDirs are glob patterns of directories that are searched after PATH.
	SystemDirs []string
	// VersionFlag makes the program print a match of VersionPattern, whose first group is the version.
	VersionFlag     string
	VersionPattern  *regexp.Regexp
	MinMajorVersion int
	// UnsupportedProduct, if set, is another product that installs a program of the same name.
	UnsupportedProduct string
	Install            InstallCommands
}

// InstallCommands are the commands that install a program, by package manager.
type InstallCommands struct{ Apt, Dnf, Brew string }

// systemRoot is the prefix of SystemDirs, so that a test can hide installed programs.
var systemRoot = "/"

func locateJava(ctx context.Context) Prerequisite {
	var preferredDirs []string
	if home := os.Getenv("JAVA_HOME"); home != "" {
		preferredDirs = append(preferredDirs, filepath.Join(home, "bin"))
	}
	return Executable{
		Title: "Java", Program: "java",
		SystemDirs:  []string{"/usr/lib/jvm/*/bin", "/opt/homebrew/opt/openjdk*/bin", "/usr/local/opt/openjdk*/bin"},
		VersionFlag: "-version", VersionPattern: regexp.MustCompile(`version "(\d[\d.]*)`), MinMajorVersion: 17,
		Install: InstallCommands{
			Apt: "sudo apt-get install openjdk-17-jre-headless (or a later one)",
			Dnf: "sudo dnf install java-21-openjdk-headless", Brew: "brew install openjdk@21",
		},
	}.locate(ctx, "", preferredDirs...)
}

func locateMaven(ctx context.Context) Prerequisite {
	return Executable{
		Title: "Maven", Program: "mvn",
		VersionFlag: "--version", VersionPattern: regexp.MustCompile(`Apache Maven (\d[\d.]*)`), MinMajorVersion: 3,
		Install: InstallCommands{Apt: "sudo apt-get install maven", Dnf: "sudo dnf install maven", Brew: "brew install maven"},
	}.locate(ctx, "")
}

// listSearchDirs returns the directories to search, in order. Among the matches of a pattern, later versions come first.
func (e Executable) listSearchDirs() (dirs []string) {
	if cache, err := findCacheDir(); err == nil && e.CacheSubdir != "" {
		dirs = append(dirs, filepath.Join(cache, e.CacheSubdir))
	}
	dirs = append(dirs, filepath.SplitList(os.Getenv("PATH"))...)
	for _, pattern := range e.SystemDirs {
		matches, _ := filepath.Glob(filepath.Join(systemRoot, pattern)) // the patterns are well-formed constants
		slices.Reverse(matches)
		dirs = append(dirs, matches...)
	}
	return dirs
}

// locate returns the first supported installation, which must have requiredVersion if that is set.
func (e Executable) locate(ctx context.Context, requiredVersion string, preferredDirs ...string) Prerequisite {
	result := Prerequisite{Name: e.Title, Remedy: "Install it: " + e.Install.selectCommand()}
	for _, dir := range slices.Concat(preferredDirs, e.listSearchDirs()) {
		path, err := exec.LookPath(filepath.Join(dir, e.Program))
		if err != nil || !filepath.IsAbs(path) {
			continue
		}
		version, err := e.checkVersion(ctx, path, requiredVersion)
		if err == nil {
			return Prerequisite{Name: e.Title, Found: true, Version: version, Path: path}
		}
		result.Problem = cmp.Or(result.Problem, path+" "+err.Error())
	}
	result.Problem = cmp.Or(result.Problem, e.Program+" was not found")
	if requiredVersion != "" {
		result.Remedy = fmt.Sprintf("Put version %s of %s on PATH, or use --servers docker.", requiredVersion, e.Program)
	}
	return result
}

func (e Executable) checkVersion(ctx context.Context, path, requiredVersion string) (version string, err error) {
	if e.Sibling != "" && !pathExists(filepath.Join(filepath.Dir(path), e.Sibling)) {
		return "", fmt.Errorf("has no %s in its directory", e.Sibling)
	}
	output, err := captureOutput(ctx, process.Options{Command: []string{path, e.VersionFlag}})
	if err != nil {
		return "", fmt.Errorf("does not run: %w", err)
	}
	if e.UnsupportedProduct != "" && strings.Contains(output, e.UnsupportedProduct) {
		return "", fmt.Errorf("is %s, which behaves differently and is not supported", e.UnsupportedProduct)
	}
	match := e.VersionPattern.FindStringSubmatch(output)
	if match == nil {
		return "", fmt.Errorf("prints no version for %s: %.80q", e.VersionFlag, output)
	}
	version = match[1]
	majorText, _, _ := strings.Cut(version, ".")
	if major, _ := strconv.Atoi(majorText); major < e.MinMajorVersion {
		return "", fmt.Errorf("is version %s; %d or later is needed", version, e.MinMajorVersion)
	}
	if requiredVersion != "" && !strings.HasPrefix(version+".", requiredVersion+".") {
		return "", fmt.Errorf("is version %s, not %s", version, requiredVersion)
	}
	return version, nil
}

func (c InstallCommands) selectCommand() string {
	switch {
	case runtime.GOOS == "darwin":
		return c.Brew
	case pathExists("/usr/bin/dnf"):
		return c.Dnf
	case pathExists("/usr/bin/apt-get"):
		return c.Apt
	}
	return "use this system's package manager; on Ubuntu it would be " + c.Apt
}

// captureOutput runs a short command and returns its combined output.
func captureOutput(ctx context.Context, options process.Options) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	child, err := process.Start(options)
	if err != nil {
		return "", err
	}
	err = process.Wait(ctx, child)
	return child.Log().String(), err
}
