package standin

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net"
	"regexp"
	"sync"

	"golang.org/x/net/http2"
)

// bufferBytes is what is read ahead in each direction of a connection. Past it, TCP makes the sender wait.
const bufferBytes = 8 << 10

// conn is a client's connection, whose first bytes can be looked at, and still be relayed or answered.
type conn struct {
	halfCloser
	socket   *net.TCPConn
	reader   *bufio.Reader
	protocol protocol
	// ended means that the client will send no more.
	ended bool
	// tested and sentAhead are set by testHalfClose.
	tested, sentAhead bool
	// getsOneAnswer lasts until an answer has been written, or something else.
	getsOneAnswer bool

	closed    chan struct{}
	closeOnce sync.Once
}

func newConn(socket *net.TCPConn) *conn {
	return &conn{halfCloser: socket, socket: socket, reader: bufio.NewReaderSize(socket, bufferBytes), closed: make(chan struct{})}
}

func (c *conn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *conn) Write(p []byte) (int, error) {
	out := p
	if c.getsOneAnswer {
		out, c.getsOneAnswer = askToClose(p)
	}
	if c.sentAhead && len(out) > 0 {
		out, c.sentAhead = bytes.TrimPrefix(out, []byte{answerStart}), false
	}
	n, err := c.socket.Write(out)
	return max(len(p)-(len(out)-n), 0), err
}

func (c *conn) Close() error {
	defer c.closeOnce.Do(func() { close(c.closed) })
	return c.socket.Close()
}

// sent returns what has been read ahead.
func (c *conn) sent() []byte {
	sent, _ := c.reader.Peek(c.reader.Buffered())
	return sent
}

// readAhead waits for more bytes, or for their end. The buffer must have room. It fails
// if the client closes with no byte sent, as a TCP probe does.
func (c *conn) readAhead() error {
	_, err := c.reader.Peek(c.reader.Buffered() + 1)
	if c.protocol == protocolUnknown {
		c.protocol = sniff(c.sent())
	}
	if errors.Is(err, io.EOF) && c.reader.Buffered() > 0 {
		c.ended = true
		return nil
	}
	return err
}

// protocol is what a connection's first bytes look like.
type protocol int

const (
	// protocolUnknown has sent nothing, or what may yet become HTTP.
	protocolUnknown protocol = iota
	protocolOther
	protocolTLS
	protocolHTTP1
	protocolHTTP2
)

var (
	methodStart  = regexp.MustCompile(`^[A-Za-z_-]{1,32}$`)
	versionStart = regexp.MustCompile(`^[HTP/.\d]{0,8}\r?$`)
	wholeVersion = regexp.MustCompile(`^HTTP/\d\.\d\r?$`)
)

// sniff takes all that a client has sent. It always decides once that fills the buffer.
func sniff(sent []byte) protocol {
	line, _, whole := bytes.Cut(sent, []byte("\n"))
	method, _, version := splitRequestLine(line)
	switch {
	case bytes.HasPrefix(sent, []byte(http2.ClientPreface)):
		return protocolHTTP2
	case bytes.HasPrefix([]byte(http2.ClientPreface), sent):
		return protocolUnknown
	case bytes.HasPrefix(sent, []byte("\x16\x03")):
		return protocolTLS
	case !methodStart.Match(method), !versionStart.Match(version), whole && !wholeVersion.Match(version):
		return protocolOther
	case whole, len(sent) >= bufferBytes:
		return protocolHTTP1
	}
	return protocolUnknown
}

func splitRequestLine(line []byte) (method, target, version []byte) {
	method, rest, _ := bytes.Cut(line, []byte(" "))
	target, version, _ = bytes.Cut(rest, []byte(" "))
	return method, target, version
}
