package reports

import (
	"io"
	"regexp"
	"strings"
	"testing"

	"github.com/commitgap/commitgap/models"
)

const violationClass = `class="row breaks"`

func newThousandFailures(t testing.TB) *models.Result {
	return newGridResult(newCase(t, newDualWriteHistory(3, 2)), 10, 100)
}

func newLongResult(t testing.TB) *models.Result {
	return newResult(newCase(t, newDualWriteHistory(100_000, 61_234)))
}

func TestPageSizeIsBounded(t *testing.T) {
	for name, test := range map[string]struct {
		r             *models.Result
		minViolations int
	}{
		"1,000 cases":        {newThousandFailures(t), 1_000},
		"100,000 operations": {newLongResult(t), 1},
		"10,000 cases":       {newGridResult(newCase(t, newDualWriteHistory(3, 2)), 10, 1_000), 500},
	} {
		page := render(t, HTML, test.r)
		t.Logf("%s: %d bytes", name, len(page))
		if shown := strings.Count(page, violationClass); len(page) >= 5_000_000 || shown < test.minViolations || !strings.Contains(page, "never delivered") {
			t.Errorf("%s: %d bytes, with %d violations drawn", name, len(page), shown)
		}
		if summary := render(t, writeMarkdown, test.r); len(summary) > 65_000 {
			t.Errorf("%s: a summary of %d bytes", name, len(summary))
		}
		checkLinks(t, page)
	}
}

func checkLinks(t *testing.T, page string) {
	ids := map[string]bool{}
	for _, id := range regexp.MustCompile(` id="(c[^"]*)"`).FindAllStringSubmatch(page, -1) {
		if ids[id[1]] {
			t.Fatalf("the id %s is used twice", id[1])
		}
		ids[id[1]] = true
	}
	for _, link := range regexp.MustCompile(` href="#([^"]*)"`).FindAllStringSubmatch(page, -1) {
		if !ids[link[1]] {
			t.Fatalf("the link to %s has no target", link[1])
		}
	}
}

func TestHeaderShowsMostSevereCase(t *testing.T) {
	_, page, _ := strings.Cut(render(t, HTML, newResultWithEveryStatus(t)), "<header")
	header, _, _ := strings.Cut(page, "</header>")
	assertContains(t, header, ">fail<", "<h1>Operation 2 was committed, but its message was never published.</h1>", `href="#c2"`, "commitgap run witness.yaml")
}

func BenchmarkHTML(b *testing.B) {
	for name, r := range map[string]*models.Result{"1000-cases": newThousandFailures(b), "100000-operations": newLongResult(b)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := HTML(io.Discard, r); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkNewCase(b *testing.B) {
	h := newDualWriteHistory(100_000, 61_234)
	for b.Loop() {
		newCase(b, h)
	}
}
