//go:build !linux

package holder

import "syscall"

// limitBuffers has no memory limit to keep to: the pod runs on Linux alone.
func limitBuffers(_, _ string, _ syscall.RawConn) error { return nil }
