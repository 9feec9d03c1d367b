package reports

import (
	"fmt"
	"io"
	"strings"

	"github.com/commitgap/commitgap/internal/base/format"
	"github.com/commitgap/commitgap/models"
)

// The summary must fit in a pull request's comment, so each variable-length section has a size limit.
const (
	maxSummaryFindingBytes = 30_000
	maxSummaryTableBytes   = 25_000
)

var markdownEscaper = strings.NewReplacer(
	`\`, `\\`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`, "|", `\|`, "~", `\~`, "#", `\#`, "$", `\$`,
	"&", "&amp;", "<", "&lt;", ">", "&gt;", "://", `\://`,
	"@", "@\u2060", // a word joiner, which prevents an @-mention
)

// escapeMarkdown escapes s for use within a line of Markdown.
func escapeMarkdown(s string) string { return markdownEscaper.Replace(escapeControls(s)) }

// formatCodeBlock returns s as a fenced code block, with a fence that s does not contain.
func formatCodeBlock(language, s string) string {
	fence := "```"
	for strings.Contains(s, fence) {
		fence += fence
	}
	return fence + language + "\n" + escapeLines(s) + "\n" + fence + "\n\n"
}

func writeMarkdown(w io.Writer, r *models.Result) error {
	var out strings.Builder
	fmt.Fprintf(&out, "## commitgap: %s\n\n%s.\n\n", formatVerdict(r), escapeMarkdown(capitalize(summarizeResult(r))))
	if r.Comparison != nil {
		out.WriteString(ComparisonMarkdown(r.Comparison))
	}
	omittedCount := 0
	for _, i := range sortBySeverity(r) {
		switch c := &r.Cases[i]; {
		case classifyCase(c) >= statusExpected:
		case out.Len() > maxSummaryFindingBytes:
			omittedCount++
		default:
			writeMarkdownCase(&out, c)
		}
	}
	if omittedCount > 0 {
		fmt.Fprintf(&out, "See report.html for %s.\n\n", format.Count(omittedCount, "more such case"))
	}
	writeMarkdownMatrix(&out, r)
	out.WriteString("### Evidence\n\n")
	for i := range r.Searches {
		s := &r.Searches[i]
		fmt.Fprintf(&out, "- Searched %s: %s\n", escapeMarkdown(formatSubject(s.Subject, s.World)), formatCoverage(s))
		for _, f := range buildSearchFields(s) {
			fmt.Fprintf(&out, "  - %s: %s\n", f.Label, escapeMarkdown(f.Text))
		}
	}
	for _, f := range buildEvidenceFields(r) {
		fmt.Fprintf(&out, "- %s: %s\n", f.Label, escapeMarkdown(f.Text))
	}
	_, err := io.WriteString(w, out.String())
	return err
}

func writeMarkdownCase(out *strings.Builder, c *models.Case) {
	fmt.Fprintf(out, "### %s: %s, %s\n\n**%s**\n\n", capitalize(classifyCase(c).String()), escapeMarkdown(formatSubject(c.Subject, c.World)),
		escapeMarkdown(formatTitle(c)), escapeMarkdown(summarizeCase(c)))
	for _, f := range selectFindings(c, false) {
		if f.Sentence != summarizeCase(c) {
			fmt.Fprintf(out, "Also: %s\n\n", escapeMarkdown(f.Sentence))
		}
		for i, step := range f.Steps {
			fmt.Fprintf(out, "%d. %s\n", i+1, escapeMarkdown(step.Text))
		}
		fmt.Fprintf(out, "\nFix: %s\n\n", escapeMarkdown(f.SuggestedFix))
	}
	if list := collectNotes(c); len(list) > 0 {
		out.WriteString(formatCodeBlock("text", strings.Join(list, "\n")))
	}
	if command, _ := formatReplayCommand(c); command != "" {
		out.WriteString(formatCodeBlock("sh", escapeControls(command)))
	}
	if c.WitnessText != "" {
		fmt.Fprintf(out, "<details><summary>Witness</summary>\n\n%s</details>\n\n", formatCodeBlock("yaml", truncate(c.WitnessText, 4000)))
	}
}

func writeMarkdownMatrix(out *strings.Builder, r *models.Result) {
	m, start := buildMatrix(r), out.Len()
	if len(m.Rows) == 0 {
		return
	}
	out.WriteString("### Cases\n\n| Scenario |")
	for _, name := range m.Columns {
		fmt.Fprintf(out, " %s |", escapeMarkdown(name))
	}
	out.WriteString("\n|---|" + strings.Repeat("---|", len(m.Columns)) + "\n")
	for n, row := range m.Rows {
		if out.Len()-start > maxSummaryTableBytes {
			fmt.Fprintf(out, "\nSee report.html for %s.\n", format.Count(len(m.Rows)-n, "more scenario"))
			break
		}
		fmt.Fprintf(out, "| %s |", escapeMarkdown(row.Name))
		for column := range m.Columns {
			text := "·"
			if i, ran := row.Cells[column]; ran {
				text = formatCaseCell(&r.Cases[i], false)
				if classifyCase(&r.Cases[i]) < statusExpected {
					text = "**" + text + "**"
				}
			}
			fmt.Fprintf(out, " %s |", text)
		}
		out.WriteString("\n")
	}
	fmt.Fprintf(out, "\n%s\n\n", strings.Join(buildLegend(r, m, false), "; "))
}
