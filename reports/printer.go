package reports

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/mitchellh/go-wordwrap"

	"github.com/commitgap/commitgap/models"
)

// Options configure terminal output.
type Options struct {
	Color   bool
	Width   int  // in terminal columns; 100 if zero
	Verbose bool // explain every finding, the expected and the allowed too
}

// A printer writes plain text. User text passes through escapeControls.
type printer struct {
	*bufio.Writer
	Options
}

func newPrinter(w io.Writer, o Options) printer {
	if o.Width <= 0 {
		o.Width = 100
	}
	o.Width = max(o.Width, 40)
	return printer{bufio.NewWriter(w), o}
}

// ANSI SGR codes.
const (
	bold = "1"
	dim  = "2"
)

func (s caseStatus) ansiStyle() string { return [...]string{"1;31", "1;31", "1;33", "36", "32"}[s] }

func (p printer) applyStyle(style, text string) string {
	if !p.Color {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}

// printWrapped prints text after prefix, and indents continuation lines to the width of prefix.
func (p printer) printWrapped(prefix, text string) {
	for _, line := range splitEscapedLines(text) {
		for part := range strings.SplitSeq(wordwrap.WrapString(line, uint(max(min(p.Width, 120)-displayWidth(prefix), 20))), "\n") {
			fmt.Fprintln(p, prefix+part)
			prefix = makePadding("", displayWidth(prefix))
		}
	}
}

// labelWidth is the column width of a field's label.
const labelWidth = 15

func (p printer) printFields(indent string, list fieldList) {
	for _, f := range list {
		p.printWrapped(indent+f.Label+makePadding(f.Label, labelWidth), escapeControls(f.Text))
	}
}

// A detailLevel selects how much of a case is printed.
type detailLevel int

const (
	detailSummary detailLevel = iota // the first finding and the replay command
	detailFull                       // every finding that violates the contract, with its suggested fix
	detailWithWitness
)

func (p printer) printCase(c *models.Case, d detailLevel) {
	s := classifyCase(c)
	fmt.Fprintf(p, "%s  %s  %s\n", p.applyStyle(s.ansiStyle(), strings.ToUpper(s.String())),
		p.applyStyle(bold, escapeControls(formatSubject(c.Subject, c.World))), escapeControls(formatTitle(c)))
	findings := selectFindings(c, p.Verbose)
	if d == detailSummary {
		findings = findings[:min(len(findings), 1)]
	}
	if s == statusMissed || s != statusInconclusive && len(findings) == 0 {
		p.printWrapped("  ", escapeControls(summarizeCase(c)))
	}
	for _, f := range findings {
		kind := f.Kind.String()
		if !f.Breaks {
			kind += ", allowed"
		}
		p.printWrapped("  ", escapeControls(fmt.Sprintf("%s [%s]", f.Sentence, kind)))
		for i, step := range f.Steps {
			p.printWrapped(fmt.Sprintf("    %d. ", i+1), escapeControls(step.Text))
		}
		if d > detailSummary && f.Breaks {
			p.printWrapped("    Fix: ", escapeControls(f.SuggestedFix))
		}
	}
	for _, note := range collectNotes(c) {
		p.printWrapped("  ", note)
	}
	if d > detailSummary {
		if len(c.Anomalies) > len(findings) {
			p.printWrapped("  Found: ", formatAnomalyCounts(c))
		}
		if text := formatMetrics(c); text != "" {
			p.printWrapped("  Run: ", text)
		}
	}
	command, unsaved := formatReplayCommand(c)
	if unsaved && s == statusExpected && d != detailWithWitness && !p.Verbose {
		return // its scenario reproduces it
	}
	if c.WitnessText != "" && (d == detailWithWitness || unsaved && s != statusPassed) {
		fmt.Fprintln(p, "  Witness (save as witness.yaml):")
		for _, line := range splitEscapedLines(c.WitnessText) {
			fmt.Fprintln(p, "    "+line)
		}
	}
	if command != "" && s != statusPassed {
		fmt.Fprintln(p, "  Replay: "+escapeControls(command)) // not wrapped, so that it can be pasted
	}
}

// Explain writes one case as plain text: its findings step by step, its witness and the command that replays it.
func Explain(w io.Writer, c models.Case) error {
	p := newPrinter(w, Options{})
	p.printCase(&c, detailWithWitness)
	return p.Flush()
}
