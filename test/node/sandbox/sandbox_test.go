//go:build node

package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// TestMain lets the tests run this binary as a Job of two shell scripts.
func TestMain(m *testing.M) {
	if os.Getenv("INSIDE") == "" {
		os.Exit(m.Run())
	}
	script := func(variable string) func(context.Context) error {
		return func(ctx context.Context) error {
			cmd := exec.CommandContext(ctx, "bash", "-c", os.Getenv(variable))
			cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
			if err := cmd.Run(); cmd.ProcessState.ExitCode() != 7 {
				return err
			}
			return ExitStatus(7)
		}
	}
	err := Run(Job{Prepare: script("PREPARE"), Inside: script("INSIDE"), CheckHost: true})
	fmt.Println("Run returned:", err)
	if err != nil {
		os.Exit(1)
	}
}

func TestNothingIsLeft(t *testing.T) {
	const (
		// A daemon in a session of its own gets no signal from the terminal, like a container's shim.
		busy = `mount -t tmpfs tmpfs /run; ip link add left type veth; setsid sleep 600 >/dev/null 2>&1 & `
		wait = `echo waiting; exec sleep 600`
	)
	for name, tc := range map[string]struct {
		prepare, inside string
		signal          syscall.Signal
		group           bool // as a terminal sends it
		want            string
		keepsLogs       bool
	}{
		"success":                {inside: busy, want: "Run returned: <nil>"},
		"an exit status":         {inside: busy + "exit 7", want: "Run returned: exit status 7"},
		"a failure":              {inside: busy + "exit 1", want: "the logs are in", keepsLogs: true},
		"Ctrl-C while preparing": {prepare: wait, inside: "true", signal: syscall.SIGINT, group: true, want: ErrInterrupted.Error()},
		"Ctrl-C inside":          {inside: busy + wait, signal: syscall.SIGINT, group: true, want: ErrInterrupted.Error()},
		"a closed terminal":      {inside: busy + wait, signal: syscall.SIGHUP, group: true, want: ErrInterrupted.Error()},
		"kill":                   {inside: busy + wait, signal: syscall.SIGTERM, want: ErrInterrupted.Error()},
	} {
		t.Run(name, func(t *testing.T) {
			tmp := t.TempDir()
			cmd := exec.CommandContext(t.Context(), os.Args[0])
			cmd.Env = append(os.Environ(), "TMPDIR="+tmp, "PREPARE=echo $TMPDIR;"+tc.prepare, "INSIDE="+tc.inside)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			output, err := cmd.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			cmd.Stderr = cmd.Stdout
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			var printed []string
			for lines := bufio.NewScanner(output); lines.Scan(); {
				if printed = append(printed, lines.Text()); lines.Text() != "waiting" {
					continue
				}
				pid := cmd.Process.Pid
				if tc.group {
					pid = -pid
				}
				if err := syscall.Kill(pid, tc.signal); err != nil {
					t.Error(err)
				}
			}
			if err := cmd.Wait(); !strings.Contains(printed[len(printed)-1], tc.want) {
				t.Errorf("it ended with %v, want %q at the end of %q", err, tc.want, printed)
			}
			if left, err := os.ReadDir(tmp); err != nil || (len(left) > 0) != tc.keepsLogs {
				t.Errorf("the files left are %v, %v", left, err)
			}
			// The kernel removes no cgroup that has a process, and a namespace goes with its last process.
			groups, err := cgroupsNamed(filepath.Base(printed[0]))
			if err != nil {
				t.Fatal(err)
			}
			for _, dir := range groups {
				if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
					t.Errorf("the cgroup %s is left: %v", dir, err)
				}
			}
		})
	}
}

func TestAShellGivesTheTerminalBack(t *testing.T) {
	// script gives its command a terminal. A command in the background may not change its modes.
	cmd := exec.CommandContext(t.Context(), "script", "--quiet", "--command", `"$SANDBOX"; stty sane && echo "in the foreground"`, os.DevNull)
	cmd.Env = append(os.Environ(), "SHELL=/bin/sh", "SANDBOX="+os.Args[0], "INSIDE=bash --norc", "HISTFILE="+os.DevNull)
	cmd.Stdin = strings.NewReader("echo on $(hostname)\nexit\n")
	out, err := cmd.CombinedOutput()
	for _, want := range []string{"on " + Hostname, "in the foreground"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("it ended with %v, want %q in:\n%s", err, want, out)
		}
	}
}
