package lifecycle

import (
	"context"
	"fmt"
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

const managedByAKS = "kubernetes.azure.com/managedby"

// AKS's admissions enforcer adds these to every webhook (Azure/AKS 4002).
var aksExclusions = []metav1.LabelSelectorRequirement{
	{Key: managedByAKS, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"aks"}},
	{Key: "control-plane", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"true"}},
}

// The edit is made in spite of the annotation, as it was to a release that had none.
func TestAKSEditsTheWebhook(t *testing.T) {
	r := newRelease(t).install(t)
	addOn := r.prefixed(t, "0-", kit.Label(managedByAKS, "aks")) // doctor comes to it first
	must(t, r.helmUpgrade(t, "--force-conflicts", "--set="+r.covering(addOn.Name)))
	var config admissionv1.MutatingWebhookConfiguration
	must(t, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		must(t, r.Client.Get(t.Context(), client.ObjectKey{Name: fullname}, &config))
		first, second := config.Webhooks[0].NamespaceSelector, config.Webhooks[1].NamespaceSelector
		first.MatchExpressions = slices.Concat(first.MatchExpressions, aksExclusions)
		second.MatchExpressions = slices.Concat(aksExclusions, second.MatchExpressions)
		return r.Client.Update(t.Context(), &config, client.FieldOwner("admissionsenforcer"))
	}))
	if config.Annotations["admissions.enforcer/disabled"] != "true" {
		t.Errorf("the annotations do not keep the enforcer away: %v", config.Annotations)
	}
	must(t, r.helmUpgrade(t, "--set=logLevel=debug"))
	// The selector is one field, so a change to our part of it needs --force-conflicts.
	wantError(t, r.helmUpgrade(t, "--set=optIn=true"), "conflict", "admissionsenforcer")
	must(t, r.helmUpgrade(t, "--set=optIn=false"))

	var err error
	r.Installation, err = r.Adopt(t.Context(), r.home.Name, fullname)
	must(t, err)
	r.StartController(t, cluster.ControllerOptions{})
	awaitHealthy(t, r)
	awaitFinding(t, r.User, "webhook", "OK", "namespace "+r.apps.Name)
	awaitFinding(t, r.User, "namespaces", "Warning", "leaves out "+addOn.Name, "excludeNamespaces")

	t.Log("Our own part of the selector can still be changed, and theirs stays")
	r.reconfigure(t, "excludeNamespaces={"+addOn.Name+"}")
	awaitFinding(t, r.User, "namespaces", "OK")
	must(t, r.Client.Get(t.Context(), client.ObjectKey{Name: fullname}, &config))
	for _, entry := range config.Webhooks {
		if got := entry.NamespaceSelector.MatchExpressions; len(got) != 5 || !slices.Contains(got[0].Values, addOn.Name) || got[3].Key != managedByAKS {
			t.Errorf("%s has the selector %v", entry.Name, got)
		}
	}
}

// refuseController refuses the controller's writes to the objects that an
// expression is true of, as GKE Autopilot does in the namespaces that it manages.
func (r *release) refuseController(t *testing.T, where string) {
	name := r.home.Name
	_, err := r.KubectlInput(t.Context(), fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    resourceRules: [{operations: ["*"], apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], scope: Namespaced}]
  validations:
    - expression: request.userInfo.username != 'system:serviceaccount:%[1]s:%[2]s' || !(%[3]s)
      message: the namespace is managed
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}
`, name, fullname, where), "create", "--filename=-")
	must(t, err)
	t.Cleanup(func() {
		_, err := r.Kubectl(context.WithoutCancel(t.Context()), "delete", "validatingadmissionpolicybinding,validatingadmissionpolicy", name)
		must(t, err)
	})
}

func TestANamespaceRefusesOurWrites(t *testing.T) {
	r := newRelease(t)
	managed := r.prefixed(t, "0-") // doctor comes to it first
	managed.Create(kit.Service("metrics", "app=metrics"))
	r.apps.Create(kit.Service("web", "app=web"), kit.Service("legacy", "app=legacy"))
	r.refuseController(t, fmt.Sprintf("request.namespace == '%s' || request.?name.orValue('') == 'legacy'", managed.Name))
	r.install(t).reconfigure(t, r.covering(managed.Name))
	r.StartController(t, cluster.ControllerOptions{})
	r.apps.AwaitBacked("web", metav1.ConditionTrue, "")

	t.Log("A refusal of one Service is not its namespace's")
	awaitFinding(t, r.User, "namespaces", "Warning", "refused in "+managed.Name+": ", "the namespace is managed", "excludeNamespaces")
	awaitFinding(t, r.User, "marks", "Failed", "marks: "+r.apps.Name+"/legacy The")
	r.apps.AwaitEvent("legacy", "Warning UpdateFailed", "the namespace is managed", "--exclude-namespaces")
	r.apps.Delete(kit.Service("legacy", ""))
	awaitHealthy(t, r)
	awaitFinding(t, r.User, "webhook", "OK", "namespace "+r.apps.Name)

	t.Log("Someone who may not impersonate the controller gets the hint, and no false finding")
	auditor := r.apps.User("auditor")
	must(t, r.Grant(t.Context(), auditor.Name, "", rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}))
	awaitFinding(t, auditor, "namespaces", "OK")
	awaitFinding(t, auditor, "marks", "Failed", managed.Name+"/metrics", "excludeNamespaces")
}
