package output

import (
	"io"
	"strings"

	"golang.org/x/text/width"

	"servicepods.io/servicepods/internal/printable"
)

const (
	// lineWidth is fixed, so that the output is the same in a terminal, a pipe and a CI log.
	lineWidth = 100
	// narrowestText is the least room in which the last column stays beside the others.
	narrowestText = 40
	gap           = "   "
	indent        = "    "
)

// Fitted is a table that keeps within 100 columns by wrapping its last one, and cuts
// nothing off. Whatever a cell holds, it is printed as plain text.
type Fitted struct {
	columns []Column
	rows    []fittedRow
}

type fittedRow struct{ lead, paragraphs []string }

// NewFitted starts a table. With no names in its columns, it has no heading.
func NewFitted(columns ...Column) *Fitted {
	t := &Fitted{columns: columns}
	if columns[0].Name != "" {
		t.Row(names(columns)...)
	}
	return t
}

// Row adds a row, which has a cell for every column, hidden or not. Any further
// cells go in the last column too, each on a line of its own.
func (t *Fitted) Row(cells ...string) {
	var row fittedRow
	for i, cell := range cells {
		switch cell = printable.Line(cell, cellLimit); {
		case i >= len(t.columns)-1:
			row.paragraphs = append(row.paragraphs, cell)
		case !t.columns[i].Hidden:
			row.lead = append(row.lead, cell)
		}
	}
	t.rows = append(t.rows, row)
}

// Write prints the table.
func (t *Fitted) Write(w io.Writer) error {
	widths := make([]int, len(t.columns))
	for _, row := range t.rows {
		for i, cell := range row.lead {
			widths[i] = max(widths[i], columnsOf(cell))
		}
	}
	var text strings.Builder
	for _, row := range t.rows {
		for _, line := range row.lines(widths) {
			text.WriteString(strings.TrimRight(line, " ") + "\n")
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func (r fittedRow) lines(widths []int) []string {
	var lead string
	for i, cell := range r.lead {
		lead += cell + strings.Repeat(" ", widths[i]-columnsOf(cell)) + gap
	}
	room := lineWidth - columnsOf(lead)
	if room >= narrowestText || len(r.paragraphs) == 1 && columnsOf(r.paragraphs[0]) <= room {
		return r.wrapped(lead, strings.Repeat(" ", columnsOf(lead)))
	}
	// Long names leave too little room, so the text goes beneath them.
	lines := []string{lead}
	if room < 0 {
		lines = wrap(strings.Join(r.lead, " "), lineWidth)
	}
	return append(lines, r.wrapped(indent, indent)...)
}

// wrapped indents the later lines of a paragraph, to show where the next one begins.
func (r fittedRow) wrapped(first, later string) (lines []string) {
	const hanging = "  "
	for _, paragraph := range r.paragraphs {
		room := lineWidth - len(later)
		if columnsOf(paragraph) > room {
			room -= len(hanging)
		}
		for i, line := range wrap(paragraph, room) {
			if i > 0 {
				line = hanging + line
			}
			lines, first = append(lines, first+line), later
		}
	}
	return lines
}

// wrap breaks text at its spaces, and within a word only if that is longer than a line.
func wrap(text string, room int) []string {
	lines := []string{""}
	for word := range strings.FieldsSeq(text) {
		last := &lines[len(lines)-1]
		if *last != "" && columnsOf(*last)+1+columnsOf(word) <= room {
			*last += " " + word
			continue
		}
		if *last != "" {
			lines = append(lines, "")
		}
		for _, r := range word {
			if columnsOf(lines[len(lines)-1]+string(r)) > room {
				lines = append(lines, "")
			}
			lines[len(lines)-1] += string(r)
		}
	}
	return lines
}

// Command indents a shell command, and breaks a long one so that it can still be pasted.
func Command(command string) string {
	const continued = " \\"
	if line := "  " + command; len(line) <= lineWidth {
		return line
	}
	lines := []string{" "}
	for word := range strings.FieldsSeq(command) {
		if len(lines[len(lines)-1])+1+len(word)+len(continued) > lineWidth {
			lines = append(lines, indent[1:])
		}
		lines[len(lines)-1] += " " + word
	}
	return strings.Join(lines, continued+"\n")
}

// columnsOf counts two for a character that a terminal draws twice as wide.
func columnsOf(text string) (n int) {
	for _, r := range text {
		n++
		if kind := width.LookupRune(r).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
			n++
		}
	}
	return n
}
