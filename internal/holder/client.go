package holder

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"
)

var (
	errGone      = errors.New("the client has given up")
	errAnswerNow = errors.New("the request is not one to hold")
)

// client is a connection whose first bytes can be looked at, and still be relayed or answered.
type client struct {
	net.Conn
	tcp     *net.TCPConn
	reader  *bufio.Reader
	opening opening
	// ended means that the client will send no more.
	ended bool
	// sentAhead means that it has been sent the first byte of its answer: see testHalfClose.
	sentAhead bool
}

func newClient(conn *net.TCPConn) *client {
	return &client{Conn: conn, tcp: conn, reader: bufio.NewReaderSize(conn, bufferBytes)}
}

func (c *client) Read(p []byte) (int, error) { return c.reader.Read(p) }

func (c *client) Write(p []byte) (int, error) {
	skip := 0
	if c.sentAhead && len(p) > 0 {
		c.sentAhead = false
		if p[0] == answerStart {
			skip = 1
		}
	}
	n, err := c.tcp.Write(p[skip:])
	return skip + n, err
}

func (c *client) CloseWrite() error { return c.tcp.CloseWrite() }

// readAhead waits for more bytes, or for their end. The buffer must have room.
func (c *client) readAhead() error {
	_, err := c.reader.Peek(c.reader.Buffered() + 1)
	if c.opening == undecided {
		sent, _ := c.reader.Peek(c.reader.Buffered())
		c.opening = classify(sent)
	}
	if errors.Is(err, io.EOF) && c.reader.Buffered() > 0 {
		c.ended = true
		return nil
	}
	return err
}

// awaitOpening reads until it is plain what the client is, or for as long as silence.
// It fails if the client closes with no byte sent.
func (c *client) awaitOpening(silence time.Duration) error {
	_ = c.SetReadDeadline(time.Now().Add(silence))
	defer func() { _ = c.SetReadDeadline(time.Time{}) }()
	for c.opening == undecided && !c.ended {
		err := c.readAhead()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return nil
		}
		if err != nil && c.reader.Buffered() == 0 {
			return err
		}
		c.ended = c.ended || err != nil
	}
	return nil
}

// watch returns a context that ends, with errGone or errAnswerNow, when there is no
// point in holding the client any longer. The client may not be used until stop has returned.
func (c *client) watch(ctx context.Context, makeRoom <-chan struct{}) (watched context.Context, stop func()) {
	watched, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		cancel(c.follow(watched, makeRoom))
	}()
	return watched, func() {
		cancel(nil)
		_ = c.SetReadDeadline(time.Now())
		<-done
		_ = c.SetReadDeadline(time.Time{})
	}
}

func (c *client) follow(ctx context.Context, makeRoom <-chan struct{}) error {
	for !c.ended && c.reader.Buffered() < bufferBytes {
		if c.readAhead() != nil {
			return errGone
		}
		if c.opening.wantsAnswerNow() {
			return errAnswerNow // A browser connects ahead of its request.
		}
	}
	// No read will tell of a close or a reset now.
	var tested bool
	var yields <-chan struct{}
	for tick := time.Tick(250 * time.Millisecond); ; {
		if !tested && (c.ended || peerHasEnded(c.tcp)) {
			tested = true
			if !c.testHalfClose() {
				return errGone
			}
			if !c.sentAhead {
				yields = makeRoom // It has most likely closed, and we cannot find out.
			}
		}
		if c.isReset() {
			return errGone
		}
		select {
		case <-tick:
		case <-yields:
			return errGone
		case <-ctx.Done():
			return nil
		}
	}
}

// answerStart begins every answer in HTTP/1.
const answerStart = 'H'

// testHalfClose reports whether a client that has stopped sending may still be
// waiting. A close and a half-close look the same until the client is sent something,
// which only a closed one answers with a reset.
func (c *client) testHalfClose() bool {
	switch {
	case c.opening == tlsHandshake, c.opening == http2Preface:
		return false // It could not finish its handshake.
	case c.opening.isHTTP1():
		_, err := c.tcp.Write([]byte{answerStart})
		c.sentAhead = true
		return err == nil
	}
	// There is nothing that we could send, and its bytes may be a message that needs no answer.
	return true
}

// isReset sends nothing: an empty write only returns the socket's error.
func (c *client) isReset() bool {
	_, err := c.tcp.Write(nil)
	return err != nil
}
