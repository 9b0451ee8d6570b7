//go:build linux

package sandbox

import (
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// saveTerminal returns a function that puts the terminal back as it is now. An interactive
// shell in the sandbox takes the foreground, and cannot hand it back to a process group
// outside its PID namespace. If it is killed, it also leaves the echo off.
func saveTerminal() (restore func()) {
	foreground, err := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP)
	if err != nil || foreground != unix.Getpgrp() {
		return func() {} // not a terminal, or not ours
	}
	modes, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	if err != nil {
		return func() {}
	}
	return func() {
		if now, _ := unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP); now == foreground || unix.Kill(-now, 0) == nil {
			return // still ours, or the user has since put us in the background
		}
		signal.Ignore(syscall.SIGTTOU) // which would stop a background process that does this
		_ = unix.IoctlSetPointerInt(unix.Stdin, unix.TIOCSPGRP, foreground)
		_ = unix.IoctlSetTermios(unix.Stdin, unix.TCSETS, modes)
	}
}
