package reports

import (
	"bytes"
	"fmt"
	"html/template"
	"maps"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
	"github.com/commitgap/commitgap/models/spec"
)

// The page's size budget, in bytes.
const (
	maxCardBytes      = 4_450_000 // for all cases
	maxPorcupineBytes = 700_000   // of those, for porcupine's views
	lineCardBytes     = 500       // the approximate size of a lineCard
)

// maxOpenCards is the number of the most severe cases that are rendered first as a fullCard, and initially expanded.
const maxOpenCards = 10

// A cardList has the rendered cases, the most severe first.
type cardList struct {
	Cards          []template.HTML
	Shortened      int    // cases that are not a fullCard
	Omitted        int    // cases with no card
	Porcupine      string // the part of porcupine's page that all its views share
	shown          map[int]bool
	porcupineBytes int // bytes of porcupine's views so far
}

// A cardSize is a card's level of detail.
type cardSize int

const (
	fullCard    cardSize = iota
	compactCard          // its first finding's steps, and a diagram of those alone
	lineCard             // one sentence
)

// A card is the template data of case.html.
type card struct {
	Index                  int
	Status, Subject, World string
	Badge                  string
	Title, Summary, Kinds  string
	Open, Full             bool
	Description, Replay    string
	Findings               []findingView
	Notes                  []string
	Fields                 fieldList
	Witness                string
	Logs                   fieldList
	Porcupine              string // the rest of porcupine's page
}

type findingView struct {
	*models.Finding
	ID      string
	Diagram template.HTML
	Hidden  int
	Rows    []operationRow
}

type operationRow struct {
	Operation, Outcome, Database, Consumer, Found string
	Highlighted, Breaks                           bool
}

// renderWithinBudget renders a compact card for as many cases as fit, and then enlarges them in order of severity.
func (l *cardList) renderWithinBudget(r *models.Result, order []int) error {
	remainingBytes := maxCardBytes
	var sizes []cardSize
	// tryRender renders the nth case at size s, if reservedBytes would remain.
	tryRender := func(n int, s cardSize, reservedBytes int) (bool, error) {
		c := &r.Cases[order[n]]
		view := buildCard(c, order[n], s)
		view.Badge = view.Status
		if classifyCase(c) == statusExpected && c.Group != nil && isCompared(r, c.Subject) {
			view.Badge = "witness"
		}
		view.Open = len(order) == 1 || n < maxOpenCards && classifyCase(c) < statusExpected && isFirstOfKind(r, c)
		if s == fullCard {
			view.Porcupine = l.renderPorcupineView(c)
		}
		var out strings.Builder
		if err := loadTemplates().ExecuteTemplate(&out, "case", &view); err != nil {
			return false, err
		}
		if n == len(l.Cards) {
			l.Cards = append(l.Cards, "")
			sizes = append(sizes, s)
		}
		growth := out.Len() - len(l.Cards[n])
		if remainingBytes-growth < reservedBytes {
			return false, nil
		}
		l.Cards[n], sizes[n], remainingBytes = template.HTML(out.String()), s, remainingBytes-growth
		return true, nil
	}

	l.shown = map[int]bool{}
	for n := 0; n < len(order) && remainingBytes > lineCardBytes; n++ {
		reservedBytes := [...]int{fullCard: maxCardBytes / 2, compactCard: min(lineCardBytes*(len(order)-n-1), maxCardBytes/4), lineCard: 0}
		s := compactCard
		if n < maxOpenCards {
			s = fullCard
		} else if classifyCase(&r.Cases[order[n]]) == statusPassed || n > maxOpenCards && sizes[n-1] == lineCard {
			s = lineCard
		}
		for ; s <= lineCard && !l.shown[order[n]]; s++ {
			var err error
			if l.shown[order[n]], err = tryRender(n, s, reservedBytes[s]); err != nil {
				return err
			}
		}
	}
	for n, fits := 0, true; n < len(l.Cards); n++ {
		if sizes[n] != fullCard && fits && l.Cards[n] != "" {
			var err error
			if fits, err = tryRender(n, fullCard, 0); err != nil {
				return err
			}
		}
		if sizes[n] != fullCard && l.Cards[n] != "" {
			l.Shortened++
		}
	}
	l.Cards = slices.DeleteFunc(l.Cards, func(card template.HTML) bool { return card == "" })
	l.Omitted = len(order) - len(l.Cards)
	return nil
}

// renderPorcupineView returns the case-specific part of porcupine's page, without the large shared script.
func (l *cardList) renderPorcupineView(c *models.Case) string {
	if l.porcupineBytes > maxPorcupineBytes {
		return ""
	}
	page := spec.Visualize(c)
	split := bytes.LastIndex(page, []byte("const data = "))
	if split < 0 {
		return ""
	}
	if l.Porcupine == "" {
		l.Porcupine = string(page[:split])
	}
	l.porcupineBytes += len(page) - split
	return string(page[split:])
}

func buildCard(c *models.Case, index int, s cardSize) card {
	view := card{
		Index: index, Status: classifyCase(c).String(), Subject: c.Subject, World: c.World.String(), Title: formatTitle(c),
		Summary: summarizeCase(c), Kinds: c.Found().String(), Full: s == fullCard,
	}
	if s == lineCard {
		return view
	}
	findings := selectFindings(c, view.Full)
	if !view.Full {
		findings = findings[:min(len(findings), 1)]
	}
	for n, f := range findings {
		v := findingView{Finding: f, ID: fmt.Sprintf("c%d-%d", index, n+1)}
		svg, hidden := renderDiagram(f, c.Broker, v.ID, !view.Full)
		v.Diagram, v.Hidden = template.HTML(svg), hidden // renderDiagram escapes every label
		for _, summary := range f.Operations {
			v.Rows = append(v.Rows, buildOperationRow(summary, f, c.Contract))
		}
		view.Findings = append(view.Findings, v)
	}
	if !view.Full {
		return view
	}
	view.Replay, _ = formatReplayCommand(c)
	view.Description, view.Notes, view.Witness, view.Fields = c.Description, collectNotes(c), c.WitnessText, buildCaseFields(c)
	for _, process := range slices.Sorted(maps.Keys(c.Logs)) {
		view.Logs.add(process, formatLogTail(c.Logs[process]))
	}
	return view
}

func buildCaseFields(c *models.Case) (list fieldList) {
	list.add("Faults", formatPlannedFaults(c))
	list.add("Run", formatMetrics(c))
	list.add("Found", formatAnomalyCounts(c))
	list.add("Expected", c.Expect.String())
	list.add("May appear", c.May.String())
	list.add("Contract", formatContract(c.Contract))
	setting := fmt.Sprintf("%s and %s", c.Database, c.Broker)
	if c.Seed != 0 {
		setting += fmt.Sprintf(", seed %d", c.Seed)
	}
	list.add("Setting", setting+"; "+formatTimers(c))
	if c.CrossChecked {
		list.add("Cross-check", "porcupine agrees")
	}
	list.add("Witness file", c.Witness)
	list.add("History file", c.HistoryFile)
	return list
}

func buildOperationRow(summary models.OperationSummary, f *models.Finding, contract models.Contract) operationRow {
	row := operationRow{
		Operation: fmt.Sprintf("%d · key %d", summary.Op, summary.Key), Outcome: summary.Outcome.String(), Database: "no row", Consumer: "nothing",
		Highlighted: summary.Op == f.Operation, Found: summary.Found.String(), Breaks: summary.Found&contract.Forbids() != 0,
	}
	switch {
	case summary.Probe:
		row.Operation += " · probe"
	case summary.Name != "":
		row.Operation += " · " + summary.Name
	case summary.Rollback:
		row.Operation += " · rollback"
	}
	if summary.Rows > 0 {
		row.Database = format.Count(summary.Rows, "row")
	}
	if summary.Version > 0 {
		row.Database += fmt.Sprintf(", version %d", summary.Version)
	}
	if summary.Records > 0 {
		row.Consumer = fmt.Sprintf("%d of %s", summary.DeliveredCount, format.Count(summary.Messages, "message"))
	}
	if summary.Records > summary.DeliveredCount {
		row.Consumer += ", in " + format.Count(summary.Records, "record")
	}
	if row.Found != "" && !row.Breaks {
		row.Found += " (allowed)"
	}
	return row
}
