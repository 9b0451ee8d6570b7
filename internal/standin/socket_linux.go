package standin

import (
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// prepareBuffers makes a socket's buffers small before the handshake, in which the first
// window is offered. A receive buffer that is fixed by then would also fix the window's
// scale, and hold a large transfer to 64 KiB a round trip, so limitBuffers fixes it afterwards.
func prepareBuffers(_, _ string, socket syscall.RawConn) error {
	var receive, send error
	err := socket.Control(func(fd uintptr) {
		receive = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_RCVBUF, smallSocketBytes)
		send = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_SNDBUF, smallSocketBytes)
		_ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_BUF_LOCK, unix.SOCK_SNDBUF_LOCK) // It came with Linux 5.14.
	})
	return errors.Join(err, receive, send)
}

// enlargeBuffers is capped by the node's net.core.rmem_max and wmem_max.
func enlargeBuffers(from, to *net.TCPConn) {
	_, _ = from.SetReadBuffer(largeSocketBytes), to.SetWriteBuffer(largeSocketBytes)
	// The window's limit was derived from the small buffer.
	control(from, func(fd int) { _ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_WINDOW_CLAMP, 2*largeSocketBytes) })
}

// peerHasEnded reports whether the peer's FIN has come, even if it is behind unread bytes.
func peerHasEnded(socket *net.TCPConn) bool { return tcpInfo(socket).State == unix.BPF_TCP_CLOSE_WAIT }

// isDisconnected reports whether the connection is over, so that no write to it can block.
func isDisconnected(socket *net.TCPConn) bool { return tcpInfo(socket).State == unix.BPF_TCP_CLOSE }

// dataSegments counts those that carried data. The kernel's counts of bytes take a FIN for one.
func dataSegments(socket *net.TCPConn) (received, sent uint32) {
	info := tcpInfo(socket)
	return info.Data_segs_in, info.Data_segs_out
}

// tcpInfo is zero if it cannot be read. The kernel's BPF names have the values of its TCP states.
func tcpInfo(socket *net.TCPConn) (info unix.TCPInfo) {
	control(socket, func(fd int) {
		if read, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			info = *read
		}
	})
	return info
}

// control does nothing if the socket is closed.
func control(socket *net.TCPConn, use func(fd int)) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}
