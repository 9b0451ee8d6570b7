package standin

import (
	"context"
	"errors"
	"os"
	"time"
)

// answerStart begins every answer in HTTP/1.
const answerStart = 'H'

// watch waits until a held client sends more, or ctx ends. It returns false if the client
// has given up, or has probably done so and another needs its place, as makeRoom signals.
func (c *conn) watch(ctx context.Context, makeRoom <-chan struct{}) (stillThere bool) {
	if !c.ended && c.reader.Buffered() < bufferBytes {
		interrupted := make(chan struct{})
		stop := context.AfterFunc(ctx, func() {
			_ = c.SetReadDeadline(time.Now())
			close(interrupted)
		})
		err := c.readAhead()
		if !stop() {
			<-interrupted
			_ = c.SetReadDeadline(time.Time{})
		}
		return err == nil || errors.Is(err, os.ErrDeadlineExceeded)
	}
	// No read will tell of a close or a reset now.
	for tick := time.Tick(250 * time.Millisecond); ; {
		if !c.tested && (c.ended || peerHasEnded(c.socket)) && !c.testHalfClose() {
			return false
		}
		// An empty write sends nothing, and returns the socket's error.
		if _, err := c.socket.Write(nil); err != nil {
			return false
		}
		var yields <-chan struct{}
		if c.tested && !c.sentAhead {
			yields = makeRoom
		}
		select {
		case <-tick:
		case <-yields:
			return false
		case <-ctx.Done():
			return true
		}
	}
}

// testHalfClose reports whether a client that has stopped sending may still be
// waiting. A close and a half-close look the same until the client is sent something,
// which only a closed one answers with a reset.
func (c *conn) testHalfClose() bool {
	c.tested = true
	switch c.protocol {
	case protocolTLS, protocolHTTP2:
		return false // It could not finish its handshake.
	case protocolHTTP1:
		_, err := c.socket.Write([]byte{answerStart})
		c.sentAhead = true
		return err == nil
	default:
		// There is nothing that we could send, and its bytes may be a message that needs no answer.
		return true
	}
}
