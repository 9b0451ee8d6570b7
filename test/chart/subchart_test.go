package chart

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

func TestAsASubchart(t *testing.T) {
	t.Parallel()
	for key, alias := range map[string]string{"servicepods": "", "previewPods": "previewPods"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			parent := t.TempDir()
			must(t, os.CopyFS(filepath.Join(parent, "charts", "servicepods"), os.DirFS(chartDir)))
			must(t, os.WriteFile(filepath.Join(parent, "Chart.yaml"), fmt.Appendf(nil,
				"{apiVersion: v2, name: platform, version: 1.0.0, dependencies: [{name: servicepods, version: '*', alias: %q, condition: %s.enabled}]}", alias, key), 0o600))
			render := func(values string) manifests {
				r := withValues("{global: {ratio: 0.5}, " + key + ": " + values + "}")
				r.chart = parent
				return r.render(t)
			}

			if all := render("{enabled: false}"); len(all) > 0 {
				t.Errorf("%d objects are rendered while it is off", len(all))
			}
			all, alone := render("{enabled: true, image: {tag: 1234567}, guard: null, webhook: {port: null}}"), withValues("").render(t)
			if got := settingsOf(t, all).PlaceholderImage; got != "servicepods:1234567" {
				t.Errorf("the image is %s", got)
			}
			// The command line finds things by this label, whatever the alias.
			for key := range alone {
				if all[key] == nil || all[key].GetLabels()["app.kubernetes.io/name"] != "servicepods" {
					t.Errorf("%s is missing, or lacks our label", key)
				}
			}
		})
	}
}
