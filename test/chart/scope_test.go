package chart

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

const writerBinding = "RoleBinding/servicepods-writer"

// rightsOf spells each right of some ClusterRoles: "patch services".
func rightsOf(t *testing.T, all manifests, roles ...string) sets.Set[string] {
	t.Helper()
	rights := sets.New[string]()
	for _, role := range roles {
		for _, rule := range typed[rbacv1.ClusterRole](t, all, "ClusterRole/"+role).Rules {
			for _, verb := range rule.Verbs {
				for _, resource := range rule.Resources {
					rights.Insert(verb + " " + resource)
				}
			}
		}
	}
	return rights
}

func TestTheScopeMovesRightsAndAddsOnlyARead(t *testing.T) {
	t.Parallel()
	wide := rightsOf(t, withFlags("--set=workloads.enabled=true").render(t), "servicepods", "servicepods-workloads")
	all := withFlags("--set=workloads.enabled=true,rbac.scope=namespaces").render(t)
	everywhere, bound := rightsOf(t, all, "servicepods", "servicepods-workloads"), rightsOf(t, all, "servicepods-writer")
	if diff := cmp.Diff(wide.Insert("list rolebindings", "watch rolebindings"), everywhere.Union(bound)); diff != "" {
		t.Errorf("-cluster +namespaces:\n%s", diff)
	}
	writes := slices.DeleteFunc(sets.List(everywhere), regexp.MustCompile(`^(get|list|watch) `).MatchString)
	want := []string{"create events", "create subjectaccessreviews", "create tokenreviews", "patch events", "patch services", "patch services/status"}
	if diff := cmp.Diff(want, writes); diff != "" {
		t.Errorf("the writes across the cluster (-want +got):\n%s", diff)
	}
	withoutWorkloads := rightsOf(t, withFlags("--set=rbac.scope=namespaces").render(t), "servicepods-writer")
	if !withoutWorkloads.Equal(sets.New("create pods", "delete pods", "patch pods")) {
		t.Errorf("without workloads.enabled, a RoleBinding grants %q", sets.List(withoutWorkloads))
	}
}

func TestTheChartBindsTheNamesThatItCovers(t *testing.T) {
	t.Parallel()
	for values, want := range map[string][]string{
		"namespaces: []":                                    nil,
		"namespaces: [shop, 'pr-*', '007', '*']":            {"shop", "007"},
		"namespaces: 'shop,shop'":                           {"shop"},
		"namespaces: [shop, kube-system, ops]":              {"shop"},
		"namespaces: [shop, old], excludeNamespaces: [ol*]": {"shop"},
		"namespaces: [shop], dryRun: true":                  nil,
	} {
		text, err := withValues("{rbac: {scope: namespaces}, " + values + "}").template(t)
		must(t, err)
		var got []string
		for document := range strings.SplitSeq(text, "\n---\n") {
			if binding := parse(t, document)[writerBinding]; binding != nil {
				got = append(got, binding.GetNamespace())
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", values, got, want)
		}
	}
}

func TestTheSampleRoleBindingIsTheCharts(t *testing.T) {
	t.Parallel()
	r := withValues("{rbac: {scope: namespaces}, namespaces: [shop]}")
	r.namespace = "servicepods-system"
	text, err := os.ReadFile(filepath.Join(chartDir, "../samples/pipeline/role-binding.yaml"))
	must(t, err)
	rendered, sample := typed[rbacv1.RoleBinding](t, r.render(t), writerBinding), typed[rbacv1.RoleBinding](t, parse(t, string(text)), writerBinding)
	rendered.Namespace, rendered.Labels = "", nil
	if diff := cmp.Diff(rendered, sample); diff != "" {
		t.Errorf("-chart +sample:\n%s", diff)
	}
}
