package main

import (
	"path/filepath"
	"strings"
	"testing"
)

// With no terminal and no --yes, a real run ends at the question, and a dry run
// gets as far as the kubeconfig, which is missing.
func TestUninstallTakesDryRunAsPeopleTypeIt(t *testing.T) {
	const dry, realRun, refused = "no-such-kubeconfig", "pass --yes", "one of client, server and none"
	for args, want := range map[string]string{
		"":                       realRun,
		"--dry-run":              dry,
		"--dry-run=true":         dry,
		"--dry-run=client":       dry,
		"--dry-run=server":       dry,
		"--dry-run=none":         realRun,
		"--dry-run=false":        realRun,
		"--dry-run= --yes":       refused,
		"--dry-run=sever --yes":  refused,
		"--dry-run server --yes": "needs an equals sign",
		"--dry-run none --yes":   "needs an equals sign",
		"--yes web":              `unknown command "web"`,
	} {
		root := newRootCommand("servicepods", append(strings.Fields("uninstall "+args), "--kubeconfig="+filepath.Join(t.TempDir(), dry)))
		root.SetIn(strings.NewReader(""))
		if err := root.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("uninstall %s: got %v, want an error with %q", args, err, want)
		}
	}
}
