package chart

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"servicepods.io/servicepods/internal/settings"
	"servicepods.io/servicepods/test/toolchain"
)

func TestTheChartAndTheFlagJudgePatternsAlike(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("a", 62)
	for entry, valid := range map[string]bool{
		"pr-*": true, "1*": true, long + "a*": true,
		long + "-*": false, long + "aa": false, "-*": false, "PR-*": false, "*-pr": false, "a**": false,
		"pr-?": false, "pr-[0-9]": false, "pr-.*": false, "a.b": false, "a-": false, "a'b*": false, "*": false,
	} {
		t.Run(entry, func(t *testing.T) {
			t.Parallel()
			_, flagErr := settings.FromArgs([]string{"--exclude-namespaces=" + entry})
			_, chartErr := withValues(fmt.Sprintf("excludeNamespaces: [%q]", entry)).template(t)
			if (flagErr == nil) != valid || (chartErr == nil) != valid {
				t.Fatalf("the flag says %v, and the chart %v; want it accepted: %t", flagErr, chartErr, valid)
			}
			if !valid {
				asValues := strings.NewReplacer("--exclude-namespaces", "excludeNamespaces", "--namespaces", "namespaces", "--opt-in", "optIn")
				wantError(t, chartErr, asValues.Replace(flagErr.Error()))
			}
		})
	}
	_, err := withValues(`namespaces: ["*-pr"]`).template(t)
	wantError(t, err, `namespaces: "*-pr" is not supported`)
}

func TestNoPatternCoversOurOwnNamespace(t *testing.T) {
	t.Parallel()
	s := settingsOf(t, withValues(`namespaces: ["*"]`).render(t))
	if !s.Covers("shop") || s.Covers("ops") || s.Covers("kube-system") {
		t.Errorf("covers %q less %q", s.Namespaces, s.ExcludeNamespaces)
	}
}

func TestOldValuesHaveNoOptIn(t *testing.T) {
	t.Parallel()
	if diff := cmp.Diff(withValues("optIn: false").render(t), withValues("optIn: null").render(t)); diff != "" {
		t.Errorf("-false +absent:\n%s", diff)
	}
}

func TestTheDocumentedPatchIsTheChartsOptIn(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/kustomize.md")
	must(t, err)
	patches := regexp.MustCompile("```yaml\n(patches:[^`]*--opt-in[^`]*)```").FindSubmatch(page)
	if patches == nil {
		t.Fatal("docs/kustomize.md has no patch for --opt-in")
	}
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "config"), os.DirFS("../../config")))
	must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), append([]byte("resources: [config/mutating-policy]\n"), patches[1]...), 0o600))
	text, err := offline(t, toolchain.Kubectl, "", "kustomize", dir)
	must(t, err)
	r := withValues("optIn: true")
	r.namespace = "servicepods-system"
	patched, rendered := parse(t, text), r.render(t)

	if diff := cmp.Diff(settingsOf(t, rendered), settingsOf(t, patched)); diff != "" {
		t.Errorf("the settings (-chart +kustomize):\n%s", diff)
	}
	for key, want := range rendered {
		if !strings.HasPrefix(want.GetAPIVersion(), "admissionregistration") {
			continue
		}
		for _, field := range []string{"spec", "webhooks"} {
			if diff := cmp.Diff(want.Object[field], patched[key].Object[field]); diff != "" {
				t.Errorf("%s (-chart +kustomize):\n%s", key, diff)
			}
		}
	}
}
