// Package printable makes text from users and other controllers safe to put in
// an event, a condition, a warning or a terminal.
package printable

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = "..."

// Line returns text as one line of at most limit bytes, with no control
// characters. The limit must leave room for an ellipsis.
func Line(text string, limit int) string {
	return clip(strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text), limit)
}

// Message is Line for a wrapped error, which has its context first and its cause
// last. It leaves out the middle.
func Message(text string, limit int) string {
	if len(text) <= limit {
		return Line(text, limit)
	}
	return Line(text, limit/2) + Line(strings.ToValidUTF8(text[len(text)-limit/2:], ""), limit/2)
}

// Quote returns the start of a value that may be as long as an annotation, in
// quotes and with control characters escaped.
func Quote(value string) string {
	return strconv.Quote(clip(value, 64))
}

// Clauses joins the parts that are not empty with colons.
func Clauses(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// List joins the first few of a total number of names, and counts the others.
func List(first []string, total int) string {
	text := strings.Join(first, ", ")
	if more := total - len(first); more > 0 {
		text += " and " + strconv.Itoa(more) + " more"
	}
	return text
}

func clip(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	end := limit - len(ellipsis)
	for end > 0 && !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}
