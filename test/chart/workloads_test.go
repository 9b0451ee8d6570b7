package chart

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"servicepods.io/servicepods/test/toolchain"
)

// exposure is what an installation may do to workloads, slices, NetworkPolicies and tokens, and where it can be reached.
type exposure struct {
	Rights, Services []string
	Ports, Ingress   []int32
}

func exposureOf(t *testing.T, all manifests) exposure {
	t.Helper()
	var e exposure
	for _, key := range slices.Sorted(maps.Keys(all)) {
		switch all[key].GetKind() {
		case "Service":
			e.Services = append(e.Services, all[key].GetName())
		case "ClusterRole":
			for _, rule := range typed[rbacv1.ClusterRole](t, all, key).Rules {
				group := strings.Join(rule.APIGroups, ",")
				verbs := slices.DeleteFunc(rule.Verbs, func(verb string) bool { return group != networkingv1.GroupName && (verb == "list" || verb == "watch") })
				if len(verbs) > 0 && slices.Contains([]string{"apps", "batch", "discovery.k8s.io", networkingv1.GroupName, "authentication.k8s.io"}, group) {
					e.Rights = append(e.Rights, all[key].GetName()+": "+strings.Join(append(verbs, rule.Resources...), " "))
				}
			}
		}
	}
	for _, port := range typed[appsv1.Deployment](t, all, deployment).Spec.Template.Spec.Containers[0].Ports {
		e.Ports = append(e.Ports, port.ContainerPort)
	}
	for _, rule := range typed[networkingv1.NetworkPolicy](t, all, policy).Spec.Ingress {
		e.Ingress = append(e.Ingress, rule.Ports[0].Port.IntVal)
	}
	return e
}

func TestOnlyWorkloadsEnabledGrantsAndOpens(t *testing.T) {
	t.Parallel()
	closed := exposure{Services: []string{"servicepods-webhook"}, Ports: []int32{9443, 8081}, Ingress: []int32{9443}}
	reading := closed
	reading.Rights = []string{"servicepods: list watch networkpolicies"}
	for values, want := range map[string]exposure{
		"creationPolicy=OnDemand,deletionPolicy=ScaleDown": closed,
		"workloads.enabled=true,dryRun=true":               reading,
		"dryRun=true":                                      closed,
		"workloads.enabled=true": {
			Rights: []string{
				"servicepods-uninstall: patch deployments statefulsets", "servicepods-uninstall: patch cronjobs",
				"servicepods-workloads: get patch deployments statefulsets", "servicepods-workloads: get patch cronjobs",
				"servicepods-workloads: create update delete endpointslices",
				"servicepods-workloads: list watch networkpolicies", "servicepods-workloads: create tokenreviews",
			},
			Services: []string{"servicepods-wake", "servicepods-webhook"}, Ports: []int32{9443, 8081, 8082}, Ingress: []int32{9443, 8082},
		},
	} {
		// Metrics need TokenReviews too.
		all := withFlags("--set=metrics.enabled=false,networkPolicy.enabled=true," + values).render(t)
		if diff := cmp.Diff(want, exposureOf(t, all)); diff != "" {
			t.Errorf("with %s (-want +got):\n%s", values, diff)
		}
	}
}

// kustomized renders an overlay that has config beside it.
func kustomized(t *testing.T, overlay string) manifests {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "config"), os.DirFS("../../config")))
	must(t, os.WriteFile(filepath.Join(dir, "kustomization.yaml"), []byte(overlay), 0o600))
	text, err := offline(t, toolchain.Kubectl, "", "kustomize", dir)
	must(t, err)
	return parse(t, text)
}

func TestTheComponentIsTheChartsValue(t *testing.T) {
	t.Parallel()
	r := withFlags("--no-hooks", "--set=workloads.enabled=true")
	r.namespace = "servicepods-system"
	rendered, patched := r.render(t), kustomized(t, "resources: [config/mutating-policy]\ncomponents: [config/workloads]\n")
	delete(patched, "Namespace/servicepods-system")
	helmsOwn := cmp.FilterPath(func(p cmp.Path) bool {
		return slices.Contains([]string{`["helm.sh/chart"]`, `["app.kubernetes.io/managed-by"]`}, p.Last().String())
	}, cmp.Ignore())
	if diff := cmp.Diff(rendered, patched, helmsOwn); diff != "" {
		t.Errorf("-chart +kustomize:\n%s", diff)
	}
}

func TestTheDocumentedPatchIsTheChartsDefaultPolicies(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/kustomize.md")
	must(t, err)
	patches := regexp.MustCompile("```yaml\n(patches:[^`]*=ScaleDown[^`]*)```").FindSubmatch(page)
	if patches == nil {
		t.Fatal("docs/kustomize.md has no patch for --deletion-policy=ScaleDown")
	}
	r := withValues("{workloads: {enabled: true}, creationPolicy: OnDemand, deletionPolicy: ScaleDown}")
	r.namespace = "servicepods-system"
	rendered, patched := r.render(t), kustomized(t, "resources: [config/default]\ncomponents: [config/workloads]\n"+string(patches[1]))
	if diff := cmp.Diff(settingsOf(t, rendered), settingsOf(t, patched)); diff != "" {
		t.Errorf("the settings (-chart +kustomize):\n%s", diff)
	}
	for _, key := range []string{"ValidatingAdmissionPolicy/servicepods-services", "ValidatingAdmissionPolicy/servicepods-namespaces"} {
		if diff := cmp.Diff(rendered[key].Object["spec"], patched[key].Object["spec"]); diff != "" {
			t.Errorf("%s (-chart +kustomize):\n%s", key, diff)
		}
	}
}

func TestADryRunMayWriteNothingAndNoSecretIsRead(t *testing.T) {
	t.Parallel()
	for _, dryRun := range []string{"true", "false"} {
		all := withFlags("--no-hooks", "--set=workloads.enabled=true,dryRun="+dryRun).render(t)
		writes := false
		for key, object := range all {
			if !strings.HasSuffix(object.GetKind(), "Role") {
				continue
			}
			for _, rule := range typed[rbacv1.ClusterRole](t, all, key).Rules {
				if slices.Contains(rule.Resources, "secrets") || slices.Contains(rule.Resources, "*") {
					t.Errorf("%s covers Secrets", key)
				}
				changes := slices.ContainsFunc(rule.Verbs, func(verb string) bool { return verb != "get" && verb != "list" && verb != "watch" })
				writes = writes || changes && slices.ContainsFunc(rule.Resources, func(resource string) bool {
					return slices.Contains([]string{"services", "services/status", "pods", "deployments", "statefulsets", "cronjobs", "endpointslices"}, resource)
				})
			}
		}
		if writes != (dryRun == "false") {
			t.Errorf("with dryRun=%s, it may write Services, pods, slices or workloads: %t", dryRun, writes)
		}
	}
}
