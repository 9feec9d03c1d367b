package main

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/shlex"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"

	"github.com/commitgap/commitgap/scenarios"
)

// The manual is tested as a reader would use it, each page in its own empty directory:
//   - A yaml block that begins with "# NAME.yaml" is saved under that name. One that is a whole scenario must parse.
//   - A line of an sh block that starts with commitgap is run. It must exit 0, or say "# exits N".
//     If it needs real servers, a reader's own files or a long time, only its flags are checked.
//   - A relative link must resolve to a file, and to a heading if it names one.
var (
	fileNameComment    = regexp.MustCompile(`^# ([\w./-]+\.yaml)\n`)
	scenarioKey        = regexp.MustCompile(`(?m)^(workload|faults|strategies):`)
	commandLine        = regexp.MustCompile(`(?m)^(?:commitgap|go run \./cmd/commitgap)( .*)?$`)
	exitComment        = regexp.MustCompile(`#.*\bexits (\d)\b`)
	shellSyntax        = regexp.MustCompile(` (\d?>|\||&&|;).*`)
	needsExternalSetup = regexp.MustCompile(`^doctor|--world[ =]\S*live|--service|\$`)
)

// packageCell matches the first cell of a row with two cells in the package map.
var packageCell = regexp.MustCompile("(?m)^\\| `([^|]+)` \\|[^|]+\\|$")

// A page is what the tests need of a Markdown file.
type page struct {
	blocks          []block
	links, headings []string
}

type block struct{ language, text string }

func readPage(t *testing.T, path string) (p page) {
	source := []byte(readFile(t, path))
	markdown := goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithParserOptions(parser.WithAutoHeadingID()))
	requireNoError(t, ast.Walk(markdown.Parser().Parse(text.NewReader(source)), func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.FencedCodeBlock:
			p.blocks = append(p.blocks, block{string(node.Language(source)), string(node.Lines().Value(source))})
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.Heading:
			id, _ := node.AttributeString("id")
			p.headings = append(p.headings, fmt.Sprintf("%s", id))
		}
		return ast.WalkContinue, nil
	}))
	return p
}

func forEachPage(t *testing.T, test func(t *testing.T, path string, p page)) {
	root, err := filepath.Abs("../..")
	requireNoError(t, err)
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/strategies/*.md", "examples/README.md", "examples/*/README.md"} {
		paths, _ := filepath.Glob(filepath.Join(root, pattern))
		if len(paths) == 0 {
			t.Errorf("no page matches %s", pattern)
		}
		for _, path := range paths {
			t.Run(path[len(root)+1:], func(t *testing.T) { test(t, path, readPage(t, path)) })
		}
	}
}

func TestLinksInTheDocsResolve(t *testing.T) {
	forEachPage(t, func(t *testing.T, path string, p page) {
		for _, link := range p.links {
			to, err := url.Parse(link)
			requireNoError(t, err)
			if to.IsAbs() {
				continue
			}
			target := path
			if to.Path != "" {
				target = filepath.Join(filepath.Dir(path), to.Path)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("the target of the link %s does not exist", link)
			} else if to.Fragment != "" && filepath.Ext(target) == ".md" && !slices.Contains(readPage(t, target).headings, to.Fragment) {
				t.Errorf("the heading of the link %s does not exist", link)
			}
		}
	})
}

func TestArchitecturePageListsEveryPackage(t *testing.T) {
	const modulePath = "github.com/commitgap/commitgap"
	output, err := exec.Command("go", "list", modulePath+"/...").Output()
	requireNoError(t, err)
	var listedDirs []string
	for _, cell := range packageCell.FindAllStringSubmatch(readFile(t, "../../docs/architecture.md"), -1) {
		listedDirs = append(listedDirs, strings.Split(cell[1], "`, `")...)
	}
	listedPackages := map[string]bool{}
	for _, dir := range listedDirs {
		listedPackages[strings.TrimSuffix(modulePath+"/"+dir, "/.")] = true
		if sources, _ := filepath.Glob(filepath.Join("../..", dir, "*.go")); len(sources) == 0 {
			t.Errorf("docs/architecture.md lists the package %s, which does not exist", dir)
		}
	}
	for importPath := range strings.FieldsSeq(string(output)) {
		if !listedPackages[importPath] {
			t.Errorf("docs/architecture.md does not list the package %s", importPath)
		}
	}
}

func TestCommandsAndFilesInTheDocsWork(t *testing.T) {
	forEachPage(t, func(t *testing.T, _ string, p page) {
		enterTempDir(t)
		disableServers(t)
		for _, b := range p.blocks {
			if name := fileNameComment.FindStringSubmatch(b.text); b.language == "yaml" && name != nil {
				writeFile(t, name[1], b.text)
			}
			if b.language == "yaml" && scenarioKey.MatchString(b.text) && !strings.Contains(b.text, "\nprocesses:") {
				if _, err := scenarios.Parse("the block", []byte(b.text)); err != nil {
					t.Errorf("%v\n%s", err, b.text)
				}
			}
		}
		// Later commands cannot read the output directories of skipped commands.
		var unwritten []string
		for _, b := range p.blocks {
			for _, line := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(b.text, "\\\n", " "), -1) {
				if b.language == "sh" {
					checkCommandLine(t, line[1], &unwritten)
				}
			}
		}
	})
}

func checkCommandLine(t *testing.T, line string, unwritten *[]string) {
	args, err := shlex.Split(shellSyntax.ReplaceAllString(line, ""))
	requireNoError(t, err)
	if !isQuick(args) || needsExternalSetup.MatchString(strings.Join(args, " ")) || readsAny(args, *unwritten) {
		checkUsage(t, args)
		if out := getFlagValue(args, "--out"); out != "" {
			*unwritten = append(*unwritten, out)
		}
		return
	}
	expected := 0
	if comment := exitComment.FindStringSubmatch(line); comment != nil {
		expected, _ = strconv.Atoi(comment[1])
	}
	if status, output := executeArgs(t, expandGlobs(args)...); status != expected {
		t.Errorf("commitgap%s: exit status %d, expected %d\n%s", line, status, expected, output)
	}
}

func isQuick(args []string) bool {
	runs, _ := strconv.Atoi(getFlagValue(args, "--runs"))
	timeout, _ := time.ParseDuration(getFlagValue(args, "--time"))
	unbounded := slices.Contains(args, "fuzz") && runs == 0 && timeout == 0
	return runs <= 50_000 && timeout <= 3*time.Second && !unbounded
}

func getFlagValue(args []string, flag string) string {
	if i := slices.Index(args, flag); i >= 0 && i+1 < len(args) {
		return args[i+1]
	}
	return ""
}

// readsAny reports whether an argument, other than the value of --out, is one of dirs or a path inside it.
func readsAny(args, dirs []string) bool {
	for i := 1; i < len(args); i++ {
		top, _, _ := strings.Cut(args[i], "/")
		if args[i-1] != "--out" && slices.Contains(dirs, top) {
			return true
		}
	}
	return false
}

func expandGlobs(args []string) (expanded []string) {
	for _, arg := range args {
		matches, _ := filepath.Glob(arg)
		if len(matches) == 0 {
			matches = []string{arg}
		}
		expanded = append(expanded, matches...)
	}
	return expanded
}
