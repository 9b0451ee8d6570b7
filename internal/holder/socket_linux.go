package holder

import (
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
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
func peerHasEnded(conn *net.TCPConn) bool { return tcpState(conn) == unix.BPF_TCP_CLOSE_WAIT }

// isDisconnected reports whether the connection is over, so that no write to it can block.
func isDisconnected(conn *net.TCPConn) bool { return tcpState(conn) == unix.BPF_TCP_CLOSE }

// tcpState is zero if it cannot be read. The kernel's BPF names have the values of its TCP states.
func tcpState(conn *net.TCPConn) (state uint8) {
	if socket, err := conn.SyscallConn(); err == nil {
		_ = socket.Control(func(fd uintptr) {
			if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
				state = info.State
			}
		})
	}
	return state
}
