//go:build servers

package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const externalTestSource = `package shop

import (
	"testing"

	"github.com/commitgap/commitgap"
	"github.com/commitgap/commitgap/strategies/catalog"
)

func explore(t *testing.T, name string) {
	strategy, err := catalog.Find(name)
	if err != nil {
		t.Fatal(err)
	}
	commitgap.Explore(t, strategy)
}

func TestCorrect(t *testing.T) { explore(t, "outbox") }
func TestLossy(t *testing.T) { explore(t, "dual-write") }
`

func TestAnotherModuleUsesTheGoAPIAndLinksNoClient(t *testing.T) {
	root, err := filepath.Abs("..")
	requireNoError(t, err)
	// With our own requirements, the other module needs no download.
	const modulePath = "github.com/commitgap/commitgap"
	requirements, err := os.ReadFile("../go.mod")
	requireNoError(t, err)
	module := strings.Replace(string(requirements), modulePath, "example.com/shop", 1)
	sums, err := os.ReadFile("../go.sum")
	requireNoError(t, err)
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod":       module + fmt.Sprintf("require %[1]s v0.0.0\nreplace %[1]s => %[2]q\n", modulePath, root),
		"go.sum":       string(sums),
		"shop_test.go": externalTestSource,
	} {
		requireNoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	goTool := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		return cmd
	}
	requireExit(t, goTool("test", "-v", "."), 1, "--- PASS: TestCorrect", "--- FAIL: TestLossy", "[lost]")

	linked := requireExit(t, goTool("list", "-deps", "-test", "."), 0, "commitgap/sim\n")
	if clients := regexp.MustCompile(`.*(docker|moby|testcontainers|franz-go|jackc|mysql|toxiproxy|commitgap/live).*`).FindAllString(linked, -1); clients != nil {
		t.Errorf("the test links %q", clients)
	}
}
