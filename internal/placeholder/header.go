package placeholder

import (
	"bytes"
	"errors"
)

var errTooManyEntries = errors.New("the header has too many lines or list elements")

// splitFields are the fields whose elements and parameters each get memory of
// their own: Trailer from net/http, and Accept from goautoneg.
var splitFields = [][]byte{[]byte("Trailer:"), []byte("Accept:")}

// headerCounter counts the lines and list elements of a request's header as it
// arrives. net/http limits only the bytes, and thousands of tiny entries take
// twenty times their size or more once parsed.
type headerCounter struct {
	entries int
	// lineStart holds enough of the current line to tell a name in splitFields.
	lineStart    []byte
	inSplitField bool
	ended        bool
}

const lineStartBytes = len("Trailer:")

// count takes the next bytes of a connection.
func (h *headerCounter) count(data []byte) {
	for _, b := range data {
		if h.ended {
			break
		}
		h.countByte(b)
	}
}

func (h *headerCounter) overLimit() bool { return h.entries > maxHeaderEntries }

func (h *headerCounter) countByte(b byte) {
	switch {
	case b == '\n':
		h.entries++
		h.ended = len(h.lineStart) == 0 || string(h.lineStart) == "\r"
		h.lineStart = h.lineStart[:0]
		return
	case len(h.lineStart) == 0 && b != ' ' && b != '\t':
		// A line that starts with a blank continues the field above it.
		h.inSplitField = false
	case (b == ',' || b == ';') && h.inSplitField:
		h.entries++
	}
	if len(h.lineStart) < lineStartBytes {
		h.lineStart = append(h.lineStart, b)
		for _, name := range splitFields {
			h.inSplitField = h.inSplitField || bytes.EqualFold(h.lineStart, name)
		}
	}
}
