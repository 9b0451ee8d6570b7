package holder

import (
	"errors"
	"net"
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

// peerHasEnded reports whether the peer's FIN has come, even if it is behind unread bytes.
func peerHasEnded(conn *net.TCPConn) bool {
	const closeWait = 8
	return tcpState(conn) == closeWait
}

// isDisconnected reports whether the connection is over, so that no write to it can block.
func isDisconnected(conn *net.TCPConn) bool {
	const closed = 7
	return tcpState(conn) == closed
}

// tcpState is the first byte of TCP_INFO, or zero if that cannot be read.
func tcpState(conn *net.TCPConn) byte {
	var info [4]byte
	if socket, err := conn.SyscallConn(); err == nil {
		// That call reads any four bytes.
		_ = socket.Control(func(fd uintptr) {
			info, _ = syscall.GetsockoptInet4Addr(int(fd), syscall.IPPROTO_TCP, syscall.TCP_INFO)
		})
	}
	return info[0]
}
