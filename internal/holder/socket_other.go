//go:build !linux

package holder

import (
	"net"
	"syscall"
)

// The pod runs on Linux alone. These let the command line build for the rest.

func limitBuffers(_, _ string, _ syscall.RawConn) error { return nil }
func peerHasEnded(*net.TCPConn) bool                    { return false }
func isDisconnected(*net.TCPConn) bool                  { return false }
