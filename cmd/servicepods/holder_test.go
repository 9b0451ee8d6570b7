package main

import (
	"os"
	"strings"
	"testing"
)

func TestTheHolderNamesABadFlag(t *testing.T) {
	for _, bad := range []string{
		"--namespace=", "--namespace=shop/web", "--wake-address=", "--wake-address=localhost", "--wake-address=:1", "--wake-address=localhost:0",
		"--wake-address=localhost:65536", "--wake-address=http://localhost:1", "--token-file=", "--token-file=" + t.TempDir(),
		"--hold-timeout=0s", "--hold-timeout=soon",
	} {
		// No holder can listen there, so a flag that passes ends in another error.
		args := []string{"holder", "--namespace=shop", "--wake-address=localhost:1", "--token-file=" + os.DevNull, "--bind-host=[", bad}
		flag, _, _ := strings.Cut(bad, "=")
		if err := newRootCommand("servicepods", args).ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", bad, err)
		}
	}
}
