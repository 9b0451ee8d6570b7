package holder

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// drainTimeout is how long one side has to take what the other sent before it went.
const drainTimeout = 5 * time.Second

// relay copies both ways until both have ended. It passes on a half-close as a
// half-close, and a reset as a reset.
//
// A kept-alive HTTP/1 connection would keep us in the application's path, so it is
// closed once it is idle between requests, as a server would close it.
func relay(life lifetime, c *client, backend *net.TCPConn, idle time.Duration) {
	defer backend.Close()
	abort := func() {
		reset(c.tcp)
		reset(backend)
	}
	defer context.AfterFunc(life.running, abort)()
	r := &relayed{
		client: c, backend: backend, toClient: side{conn: c.tcp, writer: c}, toBackend: side{conn: backend, writer: backend},
		exchange: exchange{lost: c.opening != undecided && !c.opening.isHTTP1()},
	}

	var upload sync.WaitGroup
	defer upload.Wait()
	upload.Go(func() {
		if r.upload() != nil {
			abort()
		}
	})
	if r.download(life.holding, idle) != nil {
		abort()
	}
}

type relayed struct {
	client              *client
	backend             *net.TCPConn
	toClient, toBackend side
	exchange            exchange
}

// side remembers a reset. The kernel reports it once, and if that is to a write, the
// next read finds what looks like a clean end.
type side struct {
	conn     *net.TCPConn
	writer   io.Writer
	writing  sync.Mutex
	wasReset atomic.Bool
}

func (s *side) write(data []byte) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_, err := s.writer.Write(data)
	if errors.Is(err, syscall.ECONNRESET) {
		s.wasReset.Store(true)
	}
	return err
}

// passEnd is for when a read from s has found the end.
func (s *side) passEnd(to *side) error {
	if isDisconnected(s.conn) {
		// The write that took the error may have yet to return.
		s.writing.Lock()
		defer s.writing.Unlock()
	}
	if s.wasReset.Load() {
		return syscall.ECONNRESET
	}
	_ = to.conn.CloseWrite()
	return nil
}

// leaveLastWords is for when a write has failed. That side may have sent an answer
// before it went, which the other direction has some time to deliver to s.
func (s *side) leaveLastWords(failure error) error {
	if errors.Is(failure, os.ErrDeadlineExceeded) {
		return failure // These were last words themselves.
	}
	return s.conn.SetWriteDeadline(time.Now().Add(drainTimeout))
}

// upload and download fail if both connections are to be reset.
func (r *relayed) upload() error {
	reader := r.client.reader
	for {
		if _, err := reader.Peek(1); errors.Is(err, io.EOF) {
			return r.toClient.passEnd(&r.toBackend)
		} else if err != nil {
			return err
		}
		data, _ := reader.Peek(reader.Buffered())
		r.exchange.fromClient(data)
		if err := r.toBackend.write(data); err != nil {
			return r.toClient.leaveLastWords(err)
		}
		_, _ = reader.Discard(len(data))
	}
}

func (r *relayed) download(holding context.Context, idle time.Duration) error {
	buffer := make([]byte, bufferBytes)
	for {
		n, err := r.backend.Read(buffer)
		rested := errors.Is(err, os.ErrDeadlineExceeded)
		switch {
		case errors.Is(err, io.EOF):
			return r.toBackend.passEnd(&r.toClient)
		case err != nil && !rested:
			return err
		}
		r.exchange.fromServer(buffer[:n])
		if err := r.toClient.write(buffer[:n]); err != nil {
			return r.toBackend.leaveLastWords(err)
		}

		var restsAt time.Time
		if r.exchange.isIdle() {
			if rested || holding.Err() != nil {
				return errors.Join(r.backend.Close(), r.client.Close())
			}
			restsAt = time.Now().Add(idle)
		}
		_ = r.backend.SetReadDeadline(restsAt)
	}
}
