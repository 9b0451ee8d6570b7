package placeholder

import (
	"net"
	"net/http"
	"sync"
)

// boundedListener shares a number of connections with the other ports' listeners.
// Clients beyond it wait in the kernel's backlog, where a TCP probe still succeeds.
type boundedListener struct {
	*net.TCPListener
	slots   chan struct{}
	stopped <-chan struct{}
}

func (l *boundedListener) Accept() (net.Conn, error) {
	// The slot is taken afterwards, or each idle port would hold one.
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	select {
	case l.slots <- struct{}{}:
		return &boundedConn{TCPConn: conn, release: sync.OnceFunc(func() { <-l.slots })}, nil
	case <-l.stopped:
		_ = conn.Close()
		return nil, http.ErrServerClosed
	}
}

// boundedConn fails a read before net/http can parse a header with too many
// entries, which net/http answers with a 400. It carries one request.
type boundedConn struct {
	*net.TCPConn
	release func()
	header  headerCounter
}

func (c *boundedConn) Read(p []byte) (int, error) {
	// net/http reads again after an error, and must not wait for more then.
	if c.header.overLimit() {
		return 0, errTooManyEntries
	}
	n, err := c.TCPConn.Read(p)
	c.header.count(p[:n])
	if c.header.overLimit() {
		return 0, errTooManyEntries
	}
	return n, err
}

func (c *boundedConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
