package standin

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/semaphore"
)

// A relay whose receiver stalls fills its socket buffers, which count against the pod's
// memory limit. So buffers are small, and only a few large transfers get large ones.
const (
	// Linux doubles these two.
	smallSocketBytes = 8 << 10
	largeSocketBytes = 512 << 10
	// maxLargeTransfers counts directions, each of which takes two large buffers and a pipe of 1 MiB.
	maxLargeTransfers = 12
	// A transfer is large once this many reads have filled the buffer.
	largeAfterReads = 16

	// drainTimeout is how long one side has to take what the other sent before it went.
	drainTimeout = 5 * time.Second
)

// relay copies both ways until both have ended, or ctx does. It passes on a half-close
// as a half-close, and a reset as a reset.
func relay(ctx context.Context, client *conn, backend *net.TCPConn, largeTransfers *semaphore.Weighted) {
	abort := func() {
		reset(client.socket)
		reset(backend)
	}
	up := &direction{from: client.socket, to: backend, copied: make(chan struct{})}
	down := &direction{from: backend, to: client.socket, copied: make(chan struct{})}
	run := func(d, opposite *direction, to io.Writer, unsent, buffer []byte) {
		d.err = d.copy(to, unsent, buffer, largeTransfers)
		close(d.copied)
		if !d.passEnd(opposite) {
			abort()
		}
	}
	defer func() {
		// The large buffers last as long as the sockets.
		_, _ = client.Close(), backend.Close()
		largeTransfers.Release(up.large + down.large)
	}()
	defer context.AfterFunc(ctx, abort)()
	unsent := client.sent()
	client.reader = nil // The upload takes over its buffer.
	var upload sync.WaitGroup
	defer upload.Wait()
	upload.Go(func() { run(up, down, backend, unsent, unsent[:cap(unsent)]) })
	run(down, up, client, nil, make([]byte, bufferBytes))
}

// direction is one half of a relay.
type direction struct {
	from, to *net.TCPConn
	// large is 1 if it counts towards maxLargeTransfers.
	large int64
	// err may be read once copied is closed.
	err    error
	copied chan struct{}
}

// copy writes to d.to through to, until the transfer turns out to be large.
func (d *direction) copy(to io.Writer, unsent, buffer []byte, largeTransfers *semaphore.Weighted) error {
	for fullReads := 0; ; {
		if len(unsent) > 0 {
			if _, err := to.Write(unsent); err != nil {
				return err
			}
		}
		if fullReads >= largeAfterReads && largeTransfers.TryAcquire(1) {
			d.large = 1
			enlargeBuffers(d.from, d.to)
			_, err := io.Copy(d.to, d.from) // Linux splices this, with no copy through our memory.
			return err
		}
		n, err := d.from.Read(buffer)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if unsent = buffer[:n]; n == len(buffer) {
			fullReads++
		}
	}
}

// passEnd tells the receiver that the copy has ended. It returns false if both sides are to be reset.
func (d *direction) passEnd(opposite *direction) bool {
	if d.err != nil {
		// If it is the receiver that has gone, it may have sent an answer first, which is still to be delivered.
		return isDisconnected(d.to) && d.from.SetWriteDeadline(time.Now().Add(drainTimeout)) == nil
	}
	if isDisconnected(d.from) {
		// The kernel reports a reset once. If it told a write of the opposite direction,
		// our read found what looks like a clean end. EPIPE means that a clean end came first.
		_ = d.to.SetReadDeadline(time.Now())
		<-opposite.copied
		if err := opposite.err; err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, os.ErrDeadlineExceeded) {
			return false
		}
	}
	_ = d.to.CloseWrite()
	return true
}

// limitBuffers keeps the kernel from growing the receive buffer to megabytes. It completes prepareBuffers.
func limitBuffers(socket *net.TCPConn) { _ = socket.SetReadBuffer(smallSocketBytes) }
