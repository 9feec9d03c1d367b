package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/commitgap/commitgap/internal/runner"
	"github.com/commitgap/commitgap/reports"
)

// progressPrinter writes progress to standard error: one line that is overwritten on a terminal, or periodic lines in a log.
type progressPrinter struct {
	mu               sync.Mutex
	w                io.Writer
	width            int // of the terminal, or 0
	deadline         time.Time
	task             string
	startTime        time.Time
	lastPrintTime    time.Time
	hasWarned        bool // that the deadline will expire before the work is complete
	hasTransientLine bool // a line is on the terminal, to be overwritten
}

func newProgressPrinter(w io.Writer) *progressPrinter {
	return &progressPrinter{w: w, width: getTerminalWidth(w), startTime: time.Now(), lastPrintTime: time.Now()}
}

// getTerminalWidth returns 0 if w is not a terminal.
func getTerminalWidth(w io.Writer) int {
	file, ok := w.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return width
}

func (p *progressPrinter) update(state runner.Progress) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now, interval := time.Now(), 10*time.Second
	if p.task != state.What && p.task != "" {
		p.startTime = now
	}
	p.task = state.What
	if p.width > 0 {
		interval = 250 * time.Millisecond
	}
	var estimate time.Duration
	if state.Total > 0 && state.Done > 0 {
		estimate = cmp.Or(state.Remaining, time.Duration(float64(now.Sub(p.startTime))*float64(state.Total-state.Done)/float64(state.Done)))
	}
	remaining := time.Until(p.deadline)
	// An early rate is unreliable, so only the search's own estimate triggers an immediate warning.
	if !p.deadline.IsZero() && estimate > remaining && !p.hasWarned && (state.Remaining > 0 || now.Sub(p.startTime) > remaining/10) {
		p.hasWarned = true
		p.writeLine(fmt.Sprintf("%s needs about %s more, but --time ends it in %s, so its result will be incomplete.",
			state.What, estimate.Round(time.Second), remaining.Round(time.Second)))
	}
	if now.Sub(p.lastPrintTime) < interval {
		return
	}
	p.lastPrintTime = now

	line := fmt.Sprintf("%s: %d", state.What, state.Done)
	if state.Total > 0 {
		line += fmt.Sprintf(" of %d", state.Total)
	}
	line = strings.TrimSpace(line + " " + state.Unit)
	if estimate > 0 && (p.deadline.IsZero() || estimate < remaining) {
		remaining = estimate
	}
	if state.Findings > 0 {
		line += fmt.Sprintf(", %d found", state.Findings)
	}
	if remaining > time.Second {
		line += fmt.Sprintf(", about %s left", remaining.Round(time.Second))
	}
	line = reports.Printable(line)
	p.hasTransientLine = p.width > 0
	if p.hasTransientLine {
		fmt.Fprintf(p.w, "\r\x1b[K%.*s", p.width-1, line)
	} else {
		fmt.Fprintln(p.w, line)
	}
}

// printLine prints a line that is not overwritten.
func (p *progressPrinter) printLine(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writeLine(text)
}

func (p *progressPrinter) writeLine(text string) {
	p.eraseTransientLine()
	fmt.Fprintln(p.w, reports.Printable(text))
}

func (p *progressPrinter) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.eraseTransientLine()
}

func (p *progressPrinter) eraseTransientLine() {
	if p.hasTransientLine {
		fmt.Fprint(p.w, "\r\x1b[K")
		p.hasTransientLine = false
	}
}
