package holder

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"time"
)

// lastWords is how long one side has to take what the other sent before it went.
const lastWords = 5 * time.Second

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
	r := &relayed{client: c, backend: backend, exchange: exchange{lost: c.opening != undecided && !c.opening.isHTTP1()}}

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
	client   *client
	backend  *net.TCPConn
	exchange exchange
}

// upload and download fail only if their source does. When a write fails, the other
// direction may still have that side's answer to deliver, and finds out by itself.
func (r *relayed) upload() error {
	reader := r.client.reader
	for {
		if _, err := reader.Peek(1); errors.Is(err, io.EOF) {
			_ = r.backend.CloseWrite()
			return nil
		} else if err != nil {
			return err
		}
		data, _ := reader.Peek(reader.Buffered())
		r.exchange.fromClient(data)
		if _, err := r.backend.Write(data); err != nil {
			return r.client.SetWriteDeadline(time.Now().Add(lastWords))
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
			_ = r.client.CloseWrite()
			return nil
		case err != nil && !rested:
			return err
		}
		r.exchange.fromServer(buffer[:n])
		if _, err := r.client.Write(buffer[:n]); err != nil {
			return r.backend.SetWriteDeadline(time.Now().Add(lastWords))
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
