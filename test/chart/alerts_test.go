//go:build alerts

package chart

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"servicepods.io/servicepods/test/toolchain"
)

func TestAlerts(t *testing.T) {
	t.Parallel()
	all := withValues("metrics: {prometheusRule: {enabled: true, notServing: true}}").render(t)
	spec, err := yaml.Marshal(all[rules].Object["spec"])
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	must(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), spec, 0o600))

	_, err = offline(t, toolchain.Promtool, "", "check", "rules", filepath.Join(dir, "rules.yaml"))
	must(t, err)
	_, err = offline(t, toolchain.Promtool, "", "test", "rules", filepath.Join(dir, "alerts.yaml"))
	must(t, err)

	cases, err := os.ReadFile("testdata/alerts.yaml")
	must(t, err)
	for line := range strings.Lines(string(spec)) {
		if _, name, ok := strings.Cut(strings.TrimSpace(line), "alert: "); ok && !strings.Contains(string(cases), `alertname="`+name+`"`) {
			t.Errorf("no case makes %s fire", name)
		}
	}
}
