package reports

import (
	"embed"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
)

//go:embed page/*.html page/page.css page/page.js
var assets embed.FS

// loadTemplates parses the templates on first use, so that a command that writes no HTML skips the cost.
// To add a section, define it in a file of its own under page/, call it from page.html, and give page its data.
var loadTemplates = sync.OnceValue(func() *template.Template {
	readAsset := func(name string) []byte {
		data, _ := assets.ReadFile("page/" + name) // embedded above
		return data
	}
	return template.Must(template.New("").Funcs(template.FuncMap{
		"text": escapeControls, "lines": escapeLines, "count": format.Count,
		"inc":    func(n int) int { return n + 1 },
		"path":   func(name string) []string { return strings.SplitAfter(name, "/") },
		"style":  func() template.CSS { return template.CSS(readAsset("page.css")) },
		"script": func() template.JS { return template.JS(readAsset("page.js")) },
	}).ParseFS(assets, "page/*.html"))
})

// maxCells bounds the size of the overview tables.
const maxCells = 3_000

// A page is the template data of page.html.
type page struct {
	Verdict     models.Verdict
	Badge       string
	Sentence    string
	Conclusion  string
	PrimaryCase *primaryCase
	Comparison  *comparisonView
	Tables      []table
	Searches    []searchView
	Evidence    fieldList
	Filters     []filter
	cardList
}

// The primaryCase is the case in the page's header.
type primaryCase struct {
	Index                  int
	Subject, Title, Replay string
}

// A table is an overview whose cells link to cases.
type table struct {
	Corner, Legend string
	Columns        []string
	Rows           []tableRow
	OmittedCount   int
}

type tableRow struct {
	Name  string
	Cells []tableCell
}

type tableCell struct {
	Text, Status string
	Index        int // of its case
	Linked       bool
}

type searchView struct {
	Subject string
	Fields  fieldList
}

type filter struct {
	Name, Label string
	Options     []string
}

// HTML writes a result as one self-contained page of less than 5 MB. The most severe cases get the largest share
// of that budget.
func HTML(w io.Writer, r *models.Result) error {
	order := sortBySeverity(r)
	p := page{Verdict: r.EffectiveVerdict(), Badge: formatVerdict(r), Conclusion: capitalize(summarizeResult(r)) + ".", Evidence: buildEvidenceFields(r), Filters: buildFilters(r)}
	if err := p.renderWithinBudget(r, order); err != nil {
		return err
	}
	p.setHeadline(r, order)
	if r.Comparison != nil {
		p.addComparison(r)
	}
	if p.Conclusion == p.Sentence {
		p.Conclusion = ""
	}
	for i := range r.Searches {
		s := &r.Searches[i]
		p.Searches = append(p.Searches, searchView{formatSubject(s.Subject, s.World), append(fieldList{{"Searched", formatCoverage(s)}}, buildSearchFields(s)...)})
	}
	if len(r.Cases) > 1 {
		p.Tables = slices.DeleteFunc([]table{p.buildScenarioTable(r), p.buildSearchTable(r)}, func(t table) bool { return len(t.Rows) == 0 })
	}
	return loadTemplates().ExecuteTemplate(w, "page.html", &p)
}

func (p *page) setHeadline(r *models.Result, order []int) {
	if len(order) == 0 {
		p.Sentence = "No case ran, so nothing is proved."
		return
	}
	c := &r.Cases[order[0]]
	switch s := classifyCase(c); {
	case s < statusExpected || len(order) == 1 && s == statusExpected && r.Incomplete == "":
		command, _ := formatReplayCommand(c)
		p.Sentence, p.PrimaryCase = summarizeCase(c), &primaryCase{order[0], formatSubject(c.Subject, c.World), formatTitle(c), command}
	case r.Incomplete != "":
		p.Sentence = "The work is incomplete, so the result cannot pass."
	case s == statusExpected:
		p.Sentence = "Every case went as expected: the known flaws were found, and nothing else."
	default:
		p.Sentence = "Nothing broke the contract in " + format.Count(max(r.Stats.Runs, len(r.Cases)), "run") + "."
	}
}

func (p *page) buildCell(r *models.Result, i int) tableCell {
	return tableCell{strings.ReplaceAll(formatCaseCell(&r.Cases[i], false), ",", ", "), classifyCase(&r.Cases[i]).String(), i, p.shown[i]}
}

func (p *page) buildScenarioTable(r *models.Result) table {
	m := buildMatrix(r)
	t := table{Corner: "Scenario", Columns: m.Columns[:min(len(m.Columns), maxCells/2)], Legend: strings.Join(buildLegend(r, m, false), "; ")}
	if maxRows := min(maxCells/max(len(t.Columns), 1), maxCells/4); len(m.Rows) > maxRows {
		findWorstStatus := func(row matrixRow) caseStatus {
			s := statusPassed
			for _, i := range row.Cells {
				s = min(s, classifyCase(&r.Cases[i]))
			}
			return s
		}
		slices.SortStableFunc(m.Rows, func(a, b matrixRow) int { return int(findWorstStatus(a) - findWorstStatus(b)) })
		m.Rows, t.OmittedCount = m.Rows[:maxRows], len(m.Rows)-maxRows
	}
	for _, row := range m.Rows {
		cells := make([]tableCell, len(t.Columns))
		for column, i := range row.Cells {
			if column < len(cells) {
				cells[column] = p.buildCell(r, i)
			}
		}
		t.Rows = append(t.Rows, tableRow{truncate(row.Name, 80), cells})
	}
	return t
}

// buildSearchTable has a row for each searched subject and a column for each kind. A cell links to its first cause.
func (p *page) buildSearchTable(r *models.Result) table {
	var found models.Kinds
	bySubject := map[string][]int{}
	for i := range r.Cases {
		if c := &r.Cases[i]; isSearchCase(r, c) && !isCompared(r, c.Subject) {
			name := formatSubject(c.Subject, c.World)
			found |= selectCaseKinds(c)
			bySubject[name] = append(bySubject[name], i)
		}
	}
	t := table{Corner: "Subject", Columns: []string{"verdict"}, Legend: "A cause is a kind of anomaly at one injection point; a cell links to its first cause."}
	for _, kind := range found.List() {
		t.Columns = append(t.Columns, kind.String())
	}
	for _, s := range r.Searches {
		name := formatSubject(s.Subject, s.World)
		cases := bySubject[name]
		if len(cases) == 0 {
			continue
		}
		verdict := p.buildCell(r, slices.MinFunc(cases, func(a, b int) int { return int(classifyCase(&r.Cases[a]) - classifyCase(&r.Cases[b])) }))
		verdict.Text = verdict.Status
		row := tableRow{name, []tableCell{verdict}}
		for _, kind := range found.List() {
			var cell tableCell
			if causes := slices.DeleteFunc(slices.Clone(cases), func(i int) bool { return !selectCaseKinds(&r.Cases[i]).Has(kind) }); len(causes) > 0 {
				cell = p.buildCell(r, causes[0])
				cell.Text = format.Count(len(causes), "cause")
			}
			row.Cells = append(row.Cells, cell)
		}
		t.Rows = append(t.Rows, row)
	}
	return t
}

func buildFilters(r *models.Result) []filter {
	subjects, verdicts := map[string]bool{}, map[string]bool{}
	var found models.Kinds
	for i := range r.Cases {
		c := &r.Cases[i]
		subjects[escapeControls(c.Subject)] = true
		verdicts[classifyCase(c).String()] = true
		found |= c.Found()
	}
	return []filter{
		{"subject", "Strategy", slices.Sorted(maps.Keys(subjects))},
		{"kinds", "Kind", strings.FieldsFunc(found.String(), func(r rune) bool { return r == ',' || r == ' ' })},
		{"verdict", "Verdict", slices.Sorted(maps.Keys(verdicts))},
	}
}
