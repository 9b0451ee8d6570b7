package chart

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/toolchain"
)

// upgradeTheDelay starts from a chart whose default is 0, as an earlier release's was.
func upgradeTheDelay(t *testing.T, c *cluster.Cluster) {
	earlier := t.TempDir()
	must(t, os.CopyFS(earlier, os.DirFS(chartDir)))
	path := filepath.Join(earlier, "values.yaml")
	values, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, []byte(strings.Replace(string(values), "deletionDelay: 1m", "deletionDelay: 0", 1)), 0o600))

	helm := func(args ...string) string {
		out, err := c.Exec(t.Context(), "", program(t, toolchain.Helm), append(args, "--namespace=ops")...)
		must(t, err)
		return out.Stdout
	}
	expect := func(delay string, args ...string) {
		t.Helper()
		notes := helm(args...)
		var d appsv1.Deployment
		must(t, c.Client.Get(t.Context(), client.ObjectKey{Namespace: "ops", Name: "servicepods"}, &d))
		if got := d.Spec.Template.Spec.Containers[0].Args; !slices.Contains(got, "--deletion-delay="+delay) {
			t.Errorf("after %q the controller runs with %q, want a delay of %s", args, got, delay)
		}
		if told := strings.Contains(notes, "go "+delay+" later"); told != (delay != "0") {
			t.Errorf("after %q the notes are:\n%s", args, notes)
		}
	}
	expect("0", "install", "servicepods", earlier, "--set=tls.existingSecret=mine")
	expect("1m", "upgrade", "servicepods", chartDir, "--reset-then-reuse-values")
	expect("0", "upgrade", "servicepods", chartDir, "--reset-then-reuse-values", "--set=deletionDelay=0")
	expect("0", "upgrade", "servicepods", chartDir, "--reset-then-reuse-values")
	helm("uninstall", "servicepods", "--no-hooks")
}
