package reports

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
)

const (
	maxDetailedPasses   = 12  // up to this case count, each pass shows its metrics
	maxExpectedExamples = 4   // up to this count, each expected finding is explained
	maxExplainedCases   = 100 // unless verbose
)

// Terminal prints a result: the matrix or the searches, the findings, the evidence, and last the verdict.
func Terminal(w io.Writer, r *models.Result, o Options) error {
	p := newPrinter(w, o)
	p.printMatrix(r)
	p.printCases(r)
	for i := range r.Searches {
		if s := &r.Searches[i]; p.Verbose || !isCompared(r, s.Subject) {
			p.printSearch(r, s)
		}
	}
	if r.Comparison != nil {
		p.printComparisonTables(r.Comparison)
	}
	p.printFields("", buildEvidenceFields(r))
	if r.Comparison != nil {
		p.printAdvice(r.Comparison)
	}
	verdict := r.EffectiveVerdict()
	style := map[models.Verdict]caseStatus{models.Pass: statusPassed, models.Fail: statusFailed, models.Inconclusive: statusInconclusive}[verdict].ansiStyle()
	fmt.Fprintf(p, "\n%s  %s\n", p.applyStyle(bold+";"+style, strings.ToUpper(formatVerdict(r))), escapeControls(summarizeResult(r)))
	return p.Flush()
}

// printMatrix abbreviates kinds to their initials if they exceed p.Width, and then splits the columns into blocks.
func (p printer) printMatrix(r *models.Result) {
	m := buildMatrix(r)
	if len(m.Rows) == 0 {
		return
	}
	margin := 0
	for _, row := range m.Rows {
		margin = max(margin, min(displayWidth(escapeControls(row.Name)), p.Width/2)+2)
	}
	measureColumns := func(short bool) (widths []int, total int) {
		widths = make([]int, len(m.Columns))
		for _, row := range m.Rows {
			for column, i := range row.Cells {
				widths[column] = max(widths[column], displayWidth(formatCaseCell(&r.Cases[i], short))+1, 4)
			}
		}
		for _, w := range widths {
			total += w
		}
		return widths, margin + total
	}
	widths, total := measureColumns(false)
	short := total > p.Width
	if short {
		widths, _ = measureColumns(true)
	}
	for from := 0; from < len(widths); {
		to, used := from+1, margin+widths[from]
		for ; to < len(widths) && used+widths[to] <= p.Width; to++ {
			used += widths[to]
		}
		p.printColumnHeaders(m.Columns[from:to], widths[from:to], margin)
		for _, row := range m.Rows {
			name := truncateToWidth(escapeControls(row.Name), margin-2)
			line, ran := name+makePadding(name, margin), false
			for column := from; column < to; column++ {
				text, style := "·", dim
				if i, present := row.Cells[column]; present {
					text, style, ran = formatCaseCell(&r.Cases[i], short), classifyCase(&r.Cases[i]).ansiStyle(), true
				}
				line += p.applyStyle(style, text) + makePadding(text, widths[column])
			}
			if ran {
				fmt.Fprintln(p, strings.TrimRight(line, " "))
			}
		}
		fmt.Fprintln(p)
		from = to
	}
	line := ""
	for _, entry := range buildLegend(r, m, short) {
		if line != "" && displayWidth(line+entry) > p.Width {
			fmt.Fprintln(p, p.applyStyle(dim, strings.TrimSpace(line)))
			line = ""
		}
		line += entry + "   "
	}
	fmt.Fprintf(p, "%s\n\n", p.applyStyle(dim, strings.TrimSpace(line)))
}

// printColumnHeaders prints each name on its own line, since names are much wider than cells. A name that would exceed
// p.Width is printed to the left of its column.
func (p printer) printColumnHeaders(names []string, widths []int, margin int) {
	starts := []int{margin}
	for i := range names {
		starts = append(starts, starts[i]+widths[i])
	}
	fittingCount := 0
	for fittingCount < len(names) && starts[fittingCount]+displayWidth(escapeControls(names[fittingCount])) <= p.Width {
		fittingCount++
	}
	appendBars := func(line string, cursor, from, to int) string {
		for _, start := range starts[from:to] {
			line += makePadding("", start-cursor) + p.applyStyle(dim, "│")
			cursor = start + 1
		}
		return line
	}
	for i := len(names) - 1; i >= fittingCount; i-- {
		name := truncateToWidth(escapeControls(names[i]), starts[i]-2)
		fmt.Fprintln(p, appendBars(makePadding(name, starts[i]-2)+p.applyStyle(bold, name)+p.applyStyle(dim, " ─┐"), starts[i]+1, i+1, len(names)))
	}
	for i := range fittingCount {
		name, cursor := escapeControls(names[i]), 0
		if i > 0 {
			cursor = starts[i-1] + 1
		}
		line := appendBars("", 0, 0, i) + makePadding("", starts[i]-cursor) + p.applyStyle(bold, name)
		nextColumn, _ := slices.BinarySearch(starts[:len(names)], starts[i]+displayWidth(name)+1)
		fmt.Fprintln(p, appendBars(line, starts[i]+displayWidth(name), max(nextColumn, fittingCount), len(names)))
	}
	if len(names) > 1 {
		fmt.Fprintln(p, appendBars("", 0, 0, len(names)))
	}
}

// printCases prints the most severe cases last, nearest to the prompt.
func (p printer) printCases(r *models.Result) {
	var groups [statusPassed + 1][]*models.Case
	for i := range r.Cases {
		c := &r.Cases[i]
		s := classifyCase(c)
		if s >= statusExpected && isCompared(r, c.Subject) && isSearchCase(r, c) && !p.Verbose {
			continue // the comparison table already shows it
		}
		if s != statusPassed || !isSearchCase(r, c) || len(c.Notes) > 0 {
			groups[s] = append(groups[s], c)
		}
	}
	printCase := func(c *models.Case, d detailLevel) {
		p.printCase(c, d)
		fmt.Fprintln(p)
	}
	for _, c := range groups[statusPassed] {
		if p.Verbose || len(r.Cases) <= maxDetailedPasses || len(c.Notes) > 0 {
			printCase(c, detailFull)
		}
	}

	// Above maxExpectedExamples, one expected finding is shown for each kind.
	var shownKinds models.Kinds
	examples, omittedCount := 0, 0
	for _, c := range groups[statusExpected] {
		switch {
		case p.Verbose || len(groups[statusExpected]) <= maxExpectedExamples:
			printCase(c, detailFull)
		case selectCaseKinds(c)&^shownKinds != 0 && examples < maxExpectedExamples:
			shownKinds |= selectCaseKinds(c)
			examples++
			printCase(c, detailSummary)
		default:
			omittedCount++
		}
	}
	p.printOmittedCount(omittedCount, "more expected finding")

	// A simulated search reports one bug under many causes. printSearch lists them all, so only the first is explained.
	for _, s := range []caseStatus{statusInconclusive, statusMissed, statusFailed} {
		shown := 0
		for _, c := range groups[s] {
			if p.Verbose || shown < maxExplainedCases && (c.World != models.Sim || isFirstOfKind(r, c)) {
				shown++
				printCase(c, detailFull)
			}
		}
		p.printOmittedCount(len(groups[s])-shown, "more such case")
	}
}

func (p printer) printOmittedCount(n int, noun string) {
	if n > 0 {
		p.printWrapped("", format.Count(n, noun)+" not shown; --verbose explains each.")
		fmt.Fprintln(p)
	}
}

func (p printer) printSearch(r *models.Result, s *models.Search) {
	fmt.Fprintln(p, p.applyStyle(bold, escapeControls(formatSubject(s.Subject, s.World))))
	list := append(fieldList{{"Searched", formatCoverage(s)}}, buildSearchFields(s)...)
	p.printFields("  ", list)
	for i := range r.Cases {
		if c := &r.Cases[i]; c.Group != nil && c.Subject == s.Subject && c.World == s.World {
			kind, cause := formatCaseCell(c, false), fmt.Sprintf("%s (%s)", formatCause(c.Group), format.Count(c.Group.Runs, "run"))
			fmt.Fprintf(p, "  %s%s%s\n", p.applyStyle(classifyCase(c).ansiStyle(), kind), makePadding(kind, max(labelWidth, displayWidth(kind)+1)), escapeControls(cause))
		}
	}
	fmt.Fprintln(p)
}
