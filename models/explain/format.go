package explain

import (
	"strings"

	"github.com/commitgap/commitgap/internal/base/format"
)

func formatTimes(n int) string {
	switch n {
	case 1:
		return "once"
	case 2:
		return "twice"
	}
	return format.Int(n) + " times"
}

// maxNoteBytes bounds the text from a server or a subject that a finding quotes.
const maxNoteBytes = 160

func truncate(note string) string {
	if len(note) <= maxNoteBytes {
		return note
	}
	return strings.ToValidUTF8(note[:maxNoteBytes], "") + "…"
}

// parenthesize returns note in parentheses after a space, or "" if note is empty.
func parenthesize(note string) string {
	if note == "" {
		return ""
	}
	return " (" + truncate(note) + ")"
}
