//go:build node

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"servicepods.io/servicepods/test/toolchain"
)

// The tour is in the package node's TestSleep, and signals are in the sandbox's tests.

// makeDemo runs make demo-node with these scripts first on PATH. It fails the test if a file is left behind.
func makeDemo(t *testing.T, scripts map[string]string, args ...string) (stdout, stderr string) {
	t.Helper()
	root, err := toolchain.Root()
	if err != nil {
		t.Fatal(err)
	}
	bin, tmp := t.TempDir(), t.TempDir()
	for name, script := range scripts {
		if err := os.WriteFile(filepath.Join(bin, name), []byte("#!/bin/sh\n"+script+"\n"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	var out, errOut strings.Builder
	cmd := exec.CommandContext(t.Context(), "make", append([]string{"demo-node"}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = root, &out, &errOut
	cmd.Env = append(cmd.Environ(), "PATH="+bin+":"+os.Getenv("PATH"), "TMPDIR="+tmp, "KUBECONFIG=/nonexistent", "MAKEFLAGS=", "MAKELEVEL=", "LC_ALL=C")
	if err := cmd.Run(); err == nil {
		t.Error("make succeeded")
	}
	if left, err := os.ReadDir(tmp); err != nil || len(left) > 0 {
		t.Errorf("files left behind: %v, %v", left, err)
	}
	return out.String(), errOut.String()
}

func TestCommand(t *testing.T) {
	const command = `set -e; word='it'\''s $HOME'; echo "$word" $(basename "$(ls -d "$PWD/config")") $((1 + 1)) '$(error expanded)' \#
		helm list -n servicepods-system -q
		kubectl get pods 2>&1
		servicepods status >&2
		curl -s http://nothing.example.com
		exit 7`
	const want = "it's $HOME config 2 $(error expanded) #\nservicepods\nNo resources found in default namespace.\n404 page not found\n"
	stdout, stderr := makeDemo(t, nil, "CMD="+command)
	if stdout != want || !strings.HasSuffix(stderr, "Error 7\n") || strings.Contains(stderr, "== 1.") {
		t.Errorf("want no tour, status 7 and the output\n%s\ngot\n%s\nand on standard error\n%s", want, stdout, stderr)
	}
}

func TestAnUnfitMachineIsToldTheFix(t *testing.T) {
	for want, scripts := range map[string]map[string]string{
		"needs Linux: use a Linux virtual machine":         {"uname": "echo Darwin"},
		`needs root: sudo env "PATH=$PATH" make demo-node`: {"id": "echo 1000"},
	} {
		if _, stderr := makeDemo(t, scripts); !strings.Contains(stderr, want) {
			t.Errorf("want %q in:\n%s", want, stderr)
		}
	}
}
