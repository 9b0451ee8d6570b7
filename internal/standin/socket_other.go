//go:build !linux

package standin

import (
	"net"
	"syscall"
)

// The pod runs on Linux alone. These let the command line build for the rest.

func prepareBuffers(_, _ string, _ syscall.RawConn) error { return nil }
func enlargeBuffers(_, _ *net.TCPConn)                    {}
func peerHasEnded(*net.TCPConn) bool                      { return false }
func isDisconnected(*net.TCPConn) bool                    { return false }
func dataSegments(*net.TCPConn) (received, sent uint32)   { return 0, 0 }
