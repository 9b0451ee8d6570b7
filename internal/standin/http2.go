package standin

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// An HTTP/2 connection carries many requests, and takes many times the memory.
const (
	maxHTTP2Connections = 32
	maxStreams          = 16
	maxFrames           = 256
	// These three are the least that the protocol lets a client count on.
	maxFrameBytes    = 16 << 10
	maxBodyBytes     = 64 << 10
	headerTableBytes = 4 << 10

	// http2IdleTimeout sends away a client that connects ahead of its first request,
	// as gRPC's do. Its request could otherwise come here once the real pod is ready.
	http2IdleTimeout = time.Second
)

func http2Config() *http.HTTP2Config {
	return &http.HTTP2Config{
		MaxConcurrentStreams:          maxStreams,
		MaxReadFrameSize:              maxFrameBytes,
		MaxDecoderHeaderTableSize:     headerTableBytes,
		MaxReceiveBufferPerConnection: maxBodyBytes,
		MaxReceiveBufferPerStream:     maxBodyBytes,
	}
}

// http2Conn reads each frame before net/http does, which would queue 10,000 replies
// for a client that reads none, and parse any number of entries in a header.
// Compression hides those from a count of the bytes.
//
// A connection is sent away with its first answer, so one budget lasts its whole
// life. A client that has spent it gets the answers so far, and is read no further:
// GOAWAY tells it which requests to send again.
type http2Conn struct {
	*conn
	framer *http2.Framer
	// wire is what the framer may read for one frame, with its continuations.
	wire io.LimitedReader
	// checked holds the bytes that net/http has yet to read.
	checked bytes.Buffer

	frames, headerEntries, headerBytes int
}

// newHTTP2Conn takes a connection on which sniff has seen the preface.
func newHTTP2Conn(client *conn) *http2Conn {
	c := &http2Conn{conn: client}
	c.wire.R = io.TeeReader(client, &c.checked)
	_, _ = io.CopyN(&c.checked, client, int64(len(http2.ClientPreface))) // It is in the buffer.
	c.framer = http2.NewFramer(io.Discard, &c.wire)
	c.framer.SetMaxReadFrameSize(maxFrameBytes)
	c.framer.MaxHeaderListSize = maxHeaderBytes
	c.framer.ReadMetaHeaders = hpack.NewDecoder(headerTableBytes, nil)
	return c
}

func (c *http2Conn) Read(p []byte) (int, error) {
	if c.checked.Len() == 0 {
		if err := c.readFrame(); err != nil {
			c.checked.Reset()
			return 0, err
		}
	}
	return c.checked.Read(p)
}

func (c *http2Conn) readFrame() error {
	if c.frames >= maxFrames || c.headerEntries >= maxHeaderEntries || c.headerBytes >= maxHeaderBytes {
		<-c.closed
		return net.ErrClosed
	}
	c.wire.N = 2 * maxFrameBytes
	frame, err := c.framer.ReadFrame()
	if err != nil {
		return err
	}
	c.frames++
	header, isHeader := frame.(*http2.MetaHeadersFrame)
	if !isHeader {
		return nil
	}
	entries := len(header.Fields)
	for _, field := range header.Fields {
		c.headerBytes += int(field.Size())
		if isSplitField([]byte(field.Name + ":")) {
			entries += strings.Count(field.Value, ",") + strings.Count(field.Value, ";")
		}
	}
	c.headerEntries += entries
	if header.Truncated || entries > maxHeaderEntries {
		return errTooManyEntries
	}
	return nil
}
