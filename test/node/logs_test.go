//go:build node

package node

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// checkLogs runs the manual's command, which must show each replica's log from its start.
func checkLogs(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join(root, "docs", "operations.md"))
	must(t, err)
	command := regexp.MustCompile(`(?m)^kubectl (logs .*)$`).FindSubmatch(manual)
	if command == nil {
		t.Fatal("docs/operations.md has no such command")
	}
	out, err := env.Kubectl(t.Context(), strings.Fields(string(command[1]))...)
	must(t, err)
	for _, replica := range replicas(t) {
		if !regexp.MustCompile(`(?m)^\[pod/` + replica.Name + `/\w+\] \{.*"Starting servicepods"`).MatchString(out.Stdout) {
			t.Errorf("the start of %s is not in:\n%s", replica.Name, out.Stdout)
		}
	}
}
