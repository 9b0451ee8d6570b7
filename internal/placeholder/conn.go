package placeholder

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/net/http2"
)

// protocol is what a connection's first bytes look like.
type protocol int

const (
	protocolOther protocol = iota
	protocolHTTP1
	protocolHTTP2
)

// Client is a connection whose CloseWrite lets net/http deliver an answer while the client is still sending.
type Client interface {
	net.Conn
	CloseWrite() error
}

// conn is a client's connection, whose first bytes can be looked at and still be read.
type conn struct {
	Client
	reader *bufio.Reader

	closed    chan struct{}
	closeOnce sync.Once
}

// newConn returns a connection that is closed when ctx ends, if not before.
func newConn(ctx context.Context, client Client) *conn {
	c := &conn{Client: client, reader: bufio.NewReaderSize(client, len(http2.ClientPreface)), closed: make(chan struct{})}
	context.AfterFunc(ctx, func() { _ = c.Close() })
	return c
}

func (c *conn) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *conn) Close() error {
	defer c.closeOnce.Do(func() { close(c.closed) })
	return c.Client.Close()
}

// sniff waits for just enough bytes to tell the protocol. It fails if the client
// sends too few, as a TCP probe does.
func (c *conn) sniff(timeout time.Duration) (protocol, error) {
	if err := c.SetReadDeadline(time.Now().Add(timeout)); err != nil {
		return protocolOther, err
	}
	for n := 1; ; n++ {
		start, err := c.reader.Peek(n)
		switch {
		case err != nil:
			return protocolOther, err
		case string(start) == http2.ClientPreface:
			return protocolHTTP2, nil
		case string(start) == http2.ClientPreface[:n]:
			// It may yet be the preface.
		case len(start) > len("GET / HTTP/1.0"):
			return protocolHTTP1, nil
		case bytes.ContainsFunc(start, func(r rune) bool { return r < ' ' }):
			// No request line is this short, or has such a byte. TLS begins with one.
			return protocolOther, nil
		}
	}
}

// refuse answers as net/http does to what is not HTTP. A TLS client makes more of
// that than of a bare close: "server gave HTTP response to HTTPS client".
func (c *conn) refuse() {
	_, _ = io.WriteString(c, "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\nConnection: close\r\n\r\n400 Bad Request")
	_ = c.CloseWrite()
	// Closing with bytes unread would reset the connection, and could lose the answer.
	_, _ = io.CopyN(io.Discard, c, maxHeaderBytes)
}
