package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

func runHelm(t *testing.T, ns *kit.Namespace, args ...string) cluster.Output {
	t.Helper()
	helm, err := toolchain.Path(t.Context(), toolchain.Helm)
	must(t, err)
	out, err := env.Exec(t.Context(), "", helm, append(args, "--namespace="+ns.Name)...)
	must(t, err)
	return out
}

// runAdvice gives a shell what follows lead in one of our messages, as a user would paste it.
func runAdvice(t *testing.T, message, lead string) {
	t.Helper()
	_, commands, found := strings.Cut(message, lead)
	if !found {
		t.Fatalf("%q does not contain %q", message, lead)
	}
	commands, _, _ = strings.Cut(commands, "\n")
	kubectl, err := toolchain.Path(t.Context(), toolchain.Kubectl)
	must(t, err)
	_, err = env.Exec(t.Context(), "", "sh", "-ec", `kubectl() { "$0" "$@"; }; `+commands, kubectl)
	must(t, err)
}

// folderOf writes each value as JSON, which is YAML too, to a file in a new folder.
func folderOf(t *testing.T, files map[string]any) string {
	t.Helper()
	dir := t.TempDir()
	for name, value := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, []byte(kit.JSON(t, value)), 0o600))
	}
	return dir
}
