// Package reports renders a result as terminal text, JSON, JUnit, Markdown and HTML.
// It uses only the result, so a saved one can be rendered again. User text is escaped in every format.
package reports

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/mattn/go-runewidth"
)

// escapeControls escapes control, bidirectional and line separator characters, so that s is one line of inert text.
func escapeControls(s string) string {
	isControl := func(r rune) bool {
		return unicode.IsControl(r) || r > unicode.MaxASCII && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
	}
	s = strings.ToValidUTF8(s, "\uFFFD")
	if !strings.ContainsFunc(s, isControl) {
		return s
	}
	var out strings.Builder
	for _, r := range s {
		if isControl(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// splitEscapedLines splits s into lines, and applies escapeControls to each.
func splitEscapedLines(s string) []string {
	list := strings.Split(strings.TrimRight(s, "\r\n"), "\n")
	for i, line := range list {
		list[i] = escapeControls(strings.ReplaceAll(strings.TrimSuffix(line, "\r"), "\t", "    "))
	}
	return list
}

func escapeLines(s string) string { return strings.Join(splitEscapedLines(s), "\n") }

// formatLogTail returns the last maxLines lines of log, each truncated to maxLineWidth.
func formatLogTail(log string) string {
	const maxLines, maxLineWidth = 40, 400
	list := splitEscapedLines(log[max(len(log)-4*maxLines*maxLineWidth, 0):])
	list = list[max(len(list)-maxLines, 0):]
	for i := range list {
		list[i] = truncate(list[i], maxLineWidth)
	}
	return strings.Join(list, "\n")
}

// widthRules ignores the locale, so that a report is the same on every machine.
var widthRules = &runewidth.Condition{StrictEmojiNeutral: true}

func displayWidth(s string) int { return widthRules.StringWidth(s) }

// truncate limits s to limit runes.
func truncate(s string, limit int) string {
	if utf8.RuneCountInString(s) <= limit {
		return s
	}
	return string([]rune(s)[:max(limit-1, 0)]) + "…"
}

func makePadding(s string, width int) string {
	return strings.Repeat(" ", max(width-displayWidth(s), 0))
}

func capitalize(s string) string {
	first, size := utf8.DecodeRuneInString(s)
	if size == 0 {
		return s
	}
	return string(unicode.ToUpper(first)) + s[size:]
}

// joinTruncated joins at most limit items, and appends the count of the rest.
func joinTruncated(items []string, limit int, separator string) string {
	if len(items) <= limit {
		return strings.Join(items, separator)
	}
	return strings.Join(items[:limit], separator) + separator + "and " + strconv.Itoa(len(items)-limit) + " more"
}

// truncateToWidth limits s to width terminal columns. truncate counts runes instead, which also bounds the size.
func truncateToWidth(s string, width int) string { return widthRules.Truncate(s, width, "…") }

// Printable returns text that is safe to print on a terminal: it keeps line breaks, expands tabs, and escapes every other
// control character.
func Printable(text string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\t", "    "), "\n")
	for i, line := range lines {
		lines[i] = escapeControls(line)
	}
	return strings.Join(lines, "\n")
}
