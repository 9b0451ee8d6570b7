package holder

import (
	"bytes"
	"strconv"
	"strings"
	"sync"
)

// exchange follows the requests and answers of an HTTP/1 connection as they pass, to
// know when it is between two. It changes nothing, and where it is unsure it is lost
// for good, which leaves the connection alone.
type exchange struct {
	mu              sync.Mutex
	lost            bool
	request, answer message
}

func (e *exchange) fromClient(data []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.request.stage == complete && e.answer.stage == complete {
		e.request, e.answer = message{}, message{}
	}
	// What is left over is a pipelined request.
	e.lost = e.lost || len(e.request.scan(data, e.requestBody)) > 0
}

func (e *exchange) fromServer(data []byte) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.lost = e.lost || len(e.answer.scan(data, e.answerBody)) > 0
}

func (e *exchange) isIdle() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return !e.lost && e.request.stage == complete && e.answer.stage == complete
}

// requestBody and answerBody say what follows a header, by RFC 9112, section 6.3.
func (e *exchange) requestBody() stage {
	if strings.HasPrefix(e.request.start, "connect ") {
		return unknown
	}
	return e.request.body(complete)
}

func (e *exchange) answerBody() stage {
	version, status, _ := strings.Cut(e.answer.start, " ")
	switch {
	case !strings.HasPrefix(version, "http/1."), strings.HasPrefix(status, "101"):
		return unknown
	case strings.HasPrefix(status, "1"):
		e.answer = message{}
		return inStartLine
	case strings.HasPrefix(e.request.start, "head "), strings.HasPrefix(status, "204"), strings.HasPrefix(status, "304"):
		return complete
	}
	return e.answer.body(unknown)
}

// stage is how far a message has come.
type stage int

const (
	inStartLine stage = iota
	inHeader
	inBody
	inChunkSize
	inChunk
	inTrailer
	complete
	unknown
)

// keptLineBytes holds every line that matters here, and the start of any other.
const keptLineBytes = 64

// message is one request or answer.
type message struct {
	stage stage
	line  []byte
	// start, length and encoding are from the header, in lower case.
	start, length, encoding string
	// remaining is of the body or the chunk.
	remaining uint64
}

// scan returns the bytes that are no part of the message, as far as it can tell.
func (m *message) scan(data []byte, afterHeader func() stage) []byte {
	for len(data) > 0 && m.stage < complete {
		if m.stage == inBody || m.stage == inChunk {
			data = m.skip(data)
			continue
		}
		part, rest, whole := bytes.Cut(data, []byte("\n"))
		m.line, data = append(m.line, part[:min(len(part), keptLineBytes-len(m.line))]...), rest
		if whole {
			line := strings.ToLower(strings.TrimSuffix(string(m.line), "\r"))
			m.line = m.line[:0]
			m.stage = m.afterLine(line, afterHeader)
		}
	}
	return data
}

func (m *message) skip(data []byte) []byte {
	n := min(m.remaining, uint64(len(data)))
	m.remaining -= n
	switch {
	case m.remaining > 0:
	case m.stage == inBody:
		m.stage = complete
	default:
		m.stage = inChunkSize
	}
	return data[n:]
}

func (m *message) afterLine(line string, afterHeader func() stage) stage {
	switch {
	case m.stage == inStartLine:
		m.start = line
		return inHeader
	case m.stage == inChunkSize:
		return m.afterChunkSize(line)
	case m.stage == inHeader && line == "":
		return afterHeader()
	case m.stage == inTrailer && line == "":
		return complete
	}
	switch name, value, _ := strings.Cut(line, ":"); name {
	case "content-length":
		m.length = once(m.length, value)
	case "transfer-encoding":
		m.encoding = once(m.encoding, value)
	}
	return m.stage
}

// once gives a field that comes twice a value that body does not know.
func once(before, value string) string {
	if before != "" {
		return "repeated"
	}
	return strings.TrimSpace(value)
}

func (m *message) afterChunkSize(line string) stage {
	digits, _, _ := strings.Cut(line, ";")
	size, err := strconv.ParseUint(digits, 16, 62)
	switch {
	case err != nil:
		return unknown
	case size == 0:
		return inTrailer
	}
	m.remaining = size + uint64(len("\r\n"))
	return inChunk
}

// body returns the stage after a header, or unframed if the header gives no length.
func (m *message) body(unframed stage) stage {
	length, err := strconv.ParseUint(m.length, 10, 63)
	switch {
	case m.encoding == "" && m.length == "":
		return unframed
	case m.encoding == "chunked" && m.length == "":
		return inChunkSize
	case m.encoding != "" || err != nil:
		return unknown
	case length == 0:
		return complete
	}
	m.remaining = length
	return inBody
}
