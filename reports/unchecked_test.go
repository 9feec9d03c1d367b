package reports

import (
	"strings"
	"testing"

	"github.com/commitgap/commitgap/models"
)

func TestEveryReportNamesWhatWasNotChecked(t *testing.T) {
	passing := newResult(models.Case{Scenario: "no-fault", Subject: "orders", World: models.Live, Verdict: models.Pass, AsExpected: true})
	for _, r := range []*models.Result{passing, newLossResult(t, "crash")} {
		r.Unchecked = []string{"The operation cancel was not run.", "The process <b> was not faulted."}
		dir := t.TempDir()
		requireNoError(t, Save(dir, r))
		outputs := readTree(t, dir)
		var terminal strings.Builder
		requireNoError(t, Terminal(&terminal, r, Options{}))
		assertContains(t, terminal.String(), "Not checked", r.Unchecked[0], r.Unchecked[1])
		for _, name := range []string{"report.html", "summary.md", "junit.xml"} {
			assertContains(t, outputs[name], "Not checked", r.Unchecked[0], "The process &lt;b&gt; was not faulted.")
		}
	}
}

func TestGroupsOfDifferentOperationsHaveDifferentTitles(t *testing.T) {
	c := &models.Case{Group: &models.Group{Kind: models.Lost, Cause: "a fault after db.commit of app", Operation: "cancel"}}
	assertContains(t, formatTitle(c), "a fault after db.commit of app, in cancel")
}
