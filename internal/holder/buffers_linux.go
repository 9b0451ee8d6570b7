package holder

import (
	"errors"
	"syscall"
)

// limitBuffers keeps the kernel from growing a socket's buffers to megabytes, which
// count against the pod's memory limit. It has to come before the handshake, in
// which the first window is offered.
func limitBuffers(_, _ string, socket syscall.RawConn) error {
	var receive, send error
	err := socket.Control(func(fd uintptr) {
		receive = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, socketBufferBytes)
		send = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_SNDBUF, socketBufferBytes)
	})
	return errors.Join(err, receive, send)
}
