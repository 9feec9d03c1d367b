package reports

import (
	"fmt"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/commitgap/commitgap/models"
)

var ansiStyles = map[styleClass]string{
	classNumber: "0", classRange: dim, classPass: statusPassed.ansiStyle(), classAllowed: dim, classConditional: statusInconclusive.ansiStyle(), classFail: statusFailed.ansiStyle(),
}

// printComparisonTables prints each value of a cell on its own line.
func (p printer) printComparisonTables(c *models.Comparison) {
	for _, t := range buildComparisonTables(c) {
		header := comparisonRow{}
		for _, name := range t.Columns {
			var values []cellValue
			for _, part := range strings.SplitAfter(escapeControls(name), "/") {
				values = append(values, cellValue{Text: truncateToWidth(part, 24)})
			}
			header.Cells = append(header.Cells, values)
		}
		rows := append([]comparisonRow{header}, t.Rows...)
		margin, widths := 0, make([]int, len(t.Columns))
		for r := range rows {
			margin = max(margin, min(displayWidth(rows[r].Name), p.Width/6)+2)
			for column, cell := range rows[r].Cells {
				rows[r].Cells[column] = wrapCell(cell)
				for _, value := range rows[r].Cells[column] {
					widths[column] = max(widths[column], displayWidth(value.Text)+2)
				}
			}
		}
		fmt.Fprintf(p, "%s\n\n", p.applyStyle(bold, t.Title))
		for from := 0; from < len(widths); {
			to, used := from+1, margin+widths[from]
			for ; to < len(widths) && used+widths[to]-2 <= p.Width; to++ {
				used += widths[to]
			}
			for r, row := range rows {
				p.printComparisonRow(row.Name, row.Cells[from:to], margin, widths[from:to])
				if r == 0 {
					fmt.Fprintln(p, p.applyStyle(dim, strings.Repeat("─", used-2)))
				}
			}
			fmt.Fprintln(p)
			from = to
		}
		p.printWrapped("", t.Note)
		fmt.Fprintln(p)
	}
}

// wrapCell wraps the long values of a cell.
func wrapCell(cell []cellValue) (values []cellValue) {
	for _, value := range cell {
		for line := range strings.SplitSeq(wordwrap.WrapString(value.Text, 11), "\n") {
			values = append(values, cellValue{Text: line, Class: value.Class})
		}
	}
	return values
}

func (p printer) printComparisonRow(name string, cells [][]cellValue, margin int, widths []int) {
	names := strings.Split(wordwrap.WrapString(name, uint(margin-2)), "\n")
	height := len(names)
	for _, cell := range cells {
		height = max(height, len(cell))
	}
	names = append(names, make([]string, height-len(names))...)
	for n, name := range names {
		line := name + makePadding(name, margin)
		for column, cell := range cells {
			text := ""
			if n < len(cell) {
				style, hasStyle := ansiStyles[cell[n].Class]
				if !hasStyle {
					style = bold
				}
				text = cell[n].Text
				line += p.applyStyle(style, text)
			}
			line += makePadding(text, widths[column])
		}
		fmt.Fprintln(p, strings.TrimRight(line, " "))
	}
}

func (p printer) printAdvice(c *models.Comparison) {
	statuses := map[models.Compliance]caseStatus{models.Meets: statusPassed, models.Conditional: statusInconclusive, models.Unproven: statusInconclusive, models.Breaks: statusFailed}
	for _, a := range buildAdviceList(c) {
		fmt.Fprintf(p, "\n%s  %s\n", p.applyStyle(statuses[a.Compliance].ansiStyle(), strings.ToUpper(string(a.Compliance))), p.applyStyle(bold, escapeControls(a.Name)))
		p.printWrapped("  ", a.Text)
		if a.Needs != "" {
			p.printWrapped("  Needs: ", escapeControls(a.Needs)+".")
		}
	}
}

// ComparisonMarkdown returns a comparison's tables and its advice, each under a heading of the third level.
func ComparisonMarkdown(c *models.Comparison) string {
	var out strings.Builder
	for _, t := range buildComparisonTables(c) {
		fmt.Fprintf(&out, "### %s\n\n%s\n%s\n\n", t.Title, t.renderMarkdown(), escapeMarkdown(t.Note))
	}
	out.WriteString("### Which to choose\n\n")
	for _, a := range buildAdviceList(c) {
		fmt.Fprintf(&out, "- **%s**: %s. %s", escapeMarkdown(a.Name), a.Compliance, escapeMarkdown(a.Text))
		if a.Needs != "" {
			fmt.Fprintf(&out, " It needs %s.", escapeMarkdown(a.Needs))
		}
		out.WriteString("\n")
	}
	return out.String() + "\n"
}

// GuaranteesMarkdown returns only a comparison's table of strategies and faults.
func GuaranteesMarkdown(c *models.Comparison) string {
	if len(c.Strategies) == 0 {
		return ""
	}
	return buildGuaranteeTable(c).renderMarkdown()
}

func (t comparisonTable) renderMarkdown() string {
	var out strings.Builder
	out.WriteString("| |")
	for _, name := range t.Columns {
		fmt.Fprintf(&out, " %s |", escapeMarkdown(name))
	}
	out.WriteString("\n|---|" + strings.Repeat("---|", len(t.Columns)) + "\n")
	for _, row := range t.Rows {
		fmt.Fprintf(&out, "| %s |", row.Name)
		for _, cell := range row.Cells {
			for i, value := range cell {
				if i > 0 && value.Class != classRange {
					out.WriteString(",")
				}
				switch value.Class {
				case classFail, classConditional:
					value.Text = "**" + value.Text + "**"
				case classRange:
					value.Text = "(" + value.Text + ")"
				}
				out.WriteString(" " + value.Text)
			}
			out.WriteString(" |")
		}
		out.WriteString("\n")
	}
	return out.String()
}
