package chart

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"servicepods.io/servicepods/internal/installation"
)

func TestTheControllerExpectsTheGuardThatIsRendered(t *testing.T) {
	t.Parallel()
	all := withValues("").render(t)
	rendered, granted, expected := sets.New[string](), sets.New[string](), sets.New[string]()
	for _, object := range all {
		if kind := object.GetKind(); strings.HasPrefix(kind, "ValidatingAdmissionPolicy") {
			rendered.Insert(installation.GuardObject{Kind: installation.GuardKind(kind), Name: object.GetName()}.Resource() + "/" + object.GetName())
		}
	}
	for _, rule := range typed[rbacv1.ClusterRole](t, all, "ClusterRole/servicepods").Rules {
		if slices.Contains(rule.APIGroups, "admissionregistration.k8s.io") {
			for _, resource := range rule.Resources {
				for _, name := range rule.ResourceNames {
					granted.Insert(resource + "/" + name)
				}
			}
		}
	}
	for _, object := range installation.GuardObjects("servicepods") {
		expected.Insert(object.Resource() + "/" + object.Name)
	}
	if diff := cmp.Diff(rendered, expected) + cmp.Diff(rendered, granted); diff != "" {
		t.Errorf("-rendered +expected, then +granted:\n%s", diff)
	}
	if !(&installation.Installation{Deployment: typed[appsv1.Deployment](t, all, deployment)}).ExpectsGuard() {
		t.Error("the controller is not told of the guard")
	}
}

func TestNoGuardIsExpectedWhereNoneIsRendered(t *testing.T) {
	t.Parallel()
	for _, value := range []string{"guard.enabled=false", "dryRun=true"} {
		all := withFlags("--set=metrics.prometheusRule.enabled=true," + value).render(t)
		for key, piece := range (in{deployment: "--expect-guard", "ClusterRole/servicepods": "admissionregistration", rules: "GuardMissing"}) {
			text, err := json.Marshal(all[key])
			must(t, err)
			if all[key] == nil || strings.Contains(string(text), piece) {
				t.Errorf("%s: %s is missing, or has %s", value, key, piece)
			}
		}
	}
}
