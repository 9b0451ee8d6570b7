package main

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
)

// TestMain lets the tests run this binary as the demo itself.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_DEMO") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestDemoCleansUp(t *testing.T) {
	failing, err := exec.LookPath("false")
	if err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		args        []string
		env         []string
		interruptAt string
		exitCode    int
	}{
		"Ctrl-C while it installs":   {interruptAt: "Installing the shipped manifests", exitCode: 130},
		"Ctrl-C after a kept tour":   {args: []string{"-keep"}, interruptAt: "export KUBECONFIG=", exitCode: 0},
		"a binary that doesn't work": {env: []string{"SERVICEPODS_BINARY=" + failing}, exitCode: 1},
	} {
		t.Run(name, func(t *testing.T) {
			tmp := t.TempDir()
			demo := exec.CommandContext(t.Context(), os.Args[0], tc.args...)
			demo.Env = append(append(os.Environ(), tc.env...), "RUN_AS_DEMO=1", "TMPDIR="+tmp, "KUBECONFIG=/nonexistent")
			demo.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			output, err := demo.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			demo.Stderr = demo.Stdout
			if err := demo.Start(); err != nil {
				t.Fatal(err)
			}
			for lines := bufio.NewScanner(output); lines.Scan(); {
				t.Log(lines.Text())
				if tc.interruptAt != "" && strings.Contains(lines.Text(), tc.interruptAt) {
					if len(processesIn(t, tmp)) == 0 {
						t.Error("no process of the cluster can be seen, so none would be seen left behind")
					}
					// A terminal signals the whole foreground group.
					if err := syscall.Kill(-demo.Process.Pid, syscall.SIGINT); err != nil {
						t.Error(err)
					}
				}
			}
			if err := demo.Wait(); demo.ProcessState.ExitCode() != tc.exitCode {
				t.Errorf("the demo ended with %v, want exit status %d", err, tc.exitCode)
			}
			if left := processesIn(t, tmp); len(left) > 0 {
				t.Errorf("processes left behind: %q", left)
			}
			if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
				t.Errorf("files left behind: %v, %v", left, err)
			}
		})
	}
}

// processesIn returns the command lines that mention dir.
func processesIn(t *testing.T, dir string) []string {
	t.Helper()
	all, err := exec.CommandContext(t.Context(), "ps", "-A", "-ww", "-o", "args=").Output()
	if err != nil {
		t.Fatal(err)
	}
	var found []string
	for line := range strings.Lines(string(all)) {
		if strings.Contains(line, dir) {
			found = append(found, line)
		}
	}
	return found
}
