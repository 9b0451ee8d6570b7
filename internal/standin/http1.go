package standin

import (
	"bytes"
	"errors"
)

var errTooManyEntries = errors.New("the header has too many lines or list elements")

// isSplitField takes a name with its colon, and is true of the fields whose elements
// and parameters each get memory of their own: from net/http, or from goautoneg.
func isSplitField(name []byte) bool {
	return bytes.EqualFold(name, []byte("Trailer:")) || bytes.EqualFold(name, []byte("Accept:"))
}

// http1Conn fails a read before net/http can parse a header with too many
// entries, which net/http answers with a 400. It carries one request.
type http1Conn struct {
	*conn
	header headerCounter
}

func (c *http1Conn) Read(p []byte) (int, error) {
	// net/http reads again after an error, and must not wait for more then.
	if c.header.overLimit() {
		return 0, errTooManyEntries
	}
	n, err := c.conn.Read(p)
	c.header.count(p[:n])
	if c.header.overLimit() {
		return 0, errTooManyEntries
	}
	return n, err
}

// headerCounter counts the lines and list elements of a request's header as it
// arrives. net/http limits only the bytes, and thousands of tiny entries take
// twenty times their size or more once parsed.
type headerCounter struct {
	entries int
	// lineStart holds enough of the current line to tell the name of a split field.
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
		h.inSplitField = h.inSplitField || isSplitField(h.lineStart)
	}
}
