//go:build servers

package reports

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/commitgap/commitgap/models"
)

// A browser is headless Chromium. Its test fails on any console message, dialog or network request.
type browser struct {
	*testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(cancel)
	options := chromedp.DefaultExecAllocatorOptions[:]
	if os.Getuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium's sandbox cannot run as root
	}
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)

	var lock sync.Mutex
	var errorMessages []string
	requireNoError(t, chromedp.Listen(ctx, func(event any) {
		lock.Lock()
		defer lock.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if !strings.HasSuffix(e.Request.URL, "/report.html") && !strings.HasPrefix(e.Request.URL, "data:") {
				errorMessages = append(errorMessages, "a request for "+e.Request.URL)
			}
		case *log.EventEntryAdded:
			errorMessages = append(errorMessages, e.Entry.Text)
		case *runtime.EventExceptionThrown:
			errorMessages = append(errorMessages, fmt.Sprintf("%s %+v", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
		case *runtime.EventConsoleAPICalled, *cdppage.EventJavascriptDialogOpening:
			errorMessages = append(errorMessages, fmt.Sprintf("%+v", e))
		}
	}))
	t.Cleanup(func() {
		lock.Lock()
		defer lock.Unlock()
		if len(errorMessages) > 0 {
			t.Errorf("the browser reported %q", errorMessages)
		}
	})
	return browser{t, ctx}
}

func (b browser) runActions(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	requireNoError(b.T, chromedp.Do(b.ctx, steps...))
}

func (b browser) openReport(r *models.Result, width int64) {
	dir := b.TempDir()
	requireNoError(b.T, Save(dir, r))
	address := url.URL{Scheme: "file", Path: filepath.ToSlash(filepath.Join(dir, "report.html"))}
	b.runActions(chromedp.EmulateViewport(width, 800), chromedp.Navigate(address.String()))
}

func (b browser) click(selector string) {
	b.Helper()
	b.runActions(chromedp.Click(chromedp.CSS(selector)))
}

// waitUntil waits until an expression is true.
func (b browser) waitUntil(expression string) {
	b.Helper()
	if _, err := chromedp.Run(b.ctx, chromedp.Poll[bool](expression, chromedp.WithPollingTimeout(20*time.Second))); err != nil {
		b.Fatalf("%s: %v", expression, err)
	}
}

func (b browser) expectOnScreen(selector string) {
	b.Helper()
	b.waitUntil(fmt.Sprintf(`(e => e?.checkVisibility() && (r => r.height > 0 && r.bottom > 0 && r.top < innerHeight)(e.getBoundingClientRect()))(document.querySelector(%q))`, selector))
}

func (b browser) expectCases(ids string) {
	b.Helper()
	b.waitUntil(fmt.Sprintf(`[...document.querySelectorAll(".case")].filter(e => e.checkVisibility()).map(e => e.id).join() === %q`, ids))
}

func (b browser) selectFilter(filter, value string) {
	b.Helper()
	b.runActions(chromedp.SetValue(chromedp.CSS("select[name="+filter+"]"), value))
}

func TestReportInBrowser(t *testing.T) {
	b := newBrowser(t)
	b.openReport(newResultWithEveryStatus(t), 1280)
	b.expectOnScreen("header .command")

	// A cell links to its case, and a step to its row of the diagram.
	b.waitUntil(`!document.querySelector("#c1").open`)
	b.click(".matrix a.expected")
	b.expectOnScreen("#c1 figure svg")
	b.click("#c1 li:last-child a")
	b.expectOnScreen("#c1 .row.breaks:target")

	b.selectFilter("kinds", "lost")
	b.expectCases("c2,c1")
	b.selectFilter("subject", "new")
	b.expectCases("c2")
	b.selectFilter("kinds", "")
	b.selectFilter("verdict", "inconclusive")
	b.expectCases("c4")
	b.click(".matrix a.pass") // a case that the filters hide
	b.expectOnScreen("#c0 dl")

	b.click("#c2 .porcupine summary")
	b.expectOnScreen("#c2 iframe")
	b.waitUntil(`[...document.querySelector("#c2 iframe").contentDocument.querySelectorAll("text")].some(text =>
		text.textContent === "commit(2)" && text.getBBox().width < text.parentNode.querySelector("rect").getBBox().width)`)

	// A comparison's cell links to its witness's diagram, in a narrow viewport too.
	b.openReport(newComparisonResult(t, "lossy"), 390)
	b.waitUntil(`!document.querySelector("#c1").open && document.documentElement.scrollWidth <= innerWidth`)
	b.waitUntil(`[...document.querySelectorAll(".chart .dots, .chart .curve")].filter(e => e.getBBox().width > 0).length === 21`)
	b.click(".comparison-table a.fail")
	b.expectOnScreen("#c1 figure svg")

	b.openReport(newUnsafeTextResult(t), 390)
	b.waitUntil(`document.querySelector(".case b").textContent.startsWith("<script>alert('x')</script>\"'|]]>")`)
	b.waitUntil(`[...document.scripts].every(s => s.type) && document.documentElement.scrollWidth <= innerWidth`)
}
