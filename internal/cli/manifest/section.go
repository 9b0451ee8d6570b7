package manifest

import (
	"bytes"
	"iter"
	"regexp"
)

// section is the text between two "---" lines: one document, or a stream of JSON.
type section struct {
	text       []byte
	linesAbove int
	// separated says that it starts at a "---".
	separated bool
}

// skip returns what is left after n bytes.
func (s section) skip(n int) section {
	return section{s.text[n:], s.linesAbove + bytes.Count(s.text[:n], []byte("\n")), s.separated}
}

var (
	separator = regexp.MustCompile(`^---[#\s\v\x{85}\pZ]`)
	directive = regexp.MustCompile(`^%(YAML|TAG)\s`)
)

// sections splits a file. kubectl's decoder could, but it does not say on which
// line a document starts, refuses a directive or a document on the "---" line,
// and expands a document before the limits can be checked.
func sections(text []byte) iter.Seq[section] {
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	text = bytes.ReplaceAll(text, []byte("\r"), []byte("\n"))
	if !bytes.HasSuffix(text, []byte("\n")) {
		// The decoder loses an unterminated last line of exactly 4,096 bytes.
		text = append(text, '\n')
	}
	return func(yield func(section) bool) {
		var current section
		lines := 0
		for line := range bytes.Lines(text) {
			switch {
			case separator.Match(line):
				if !yield(current) {
					return
				}
				current, line = section{linesAbove: lines, separated: true}, line[len("---"):]
			case directive.Match(line):
				line = []byte("\n")
			}
			current.text = append(current.text, line...)
			lines++
		}
		yield(current)
	}
}
