package lifecycle

import (
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// revoke takes a verb out of every rule of the controller's ClusterRole that names a resource.
func (r *release) revoke(t *testing.T, verb, resource string) {
	t.Helper()
	var role rbacv1.ClusterRole
	must(t, r.Client.Get(t.Context(), client.ObjectKey{Name: fullname}, &role))
	for i, rule := range role.Rules {
		if slices.Contains(rule.Resources, resource) {
			role.Rules[i].Verbs = slices.DeleteFunc(rule.Verbs, func(v string) bool { return v == verb })
		}
	}
	must(t, r.Client.Update(t.Context(), &role))
}

func TestDoctorNamesMissingRights(t *testing.T) {
	r := newRelease(t).install(t)
	replica := r.StartController(t, cluster.ControllerOptions{})
	account := r.account(fullname)
	awaitFinding(t, r.User, "rights", "OK", r.home.Name+"/"+fullname)

	t.Log("A user who may not ask still passes")
	auditor := r.apps.User("auditor", kit.Rule("services", "create"))
	must(t, r.Grant(t.Context(), auditor.Name, "", rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}))
	awaitHealthy(t, r)
	wantOutput(t, auditor, "doctor")
	awaitFinding(t, auditor, "rights", "Skipped", "SubjectAccessReviews")

	t.Log("The controller works without events")
	r.revoke(t, "patch", "events")
	awaitFinding(t, r.User, "rights", "Warning", "patch events.events.k8s.io")
	must(t, replica.Stop())

	t.Log("A write is needed only in the namespaces that are covered")
	r.revoke(t, "delete", "pods")
	awaitFinding(t, r.User, "rights", "Failed", "delete pods in namespace "+r.apps.Name)
	must(t, r.Grant(t.Context(), account, r.apps.Name, kit.Rule("pods", "delete")))
	awaitFinding(t, r.User, "rights", "Warning")

	r.revoke(t, "watch", "poddisruptionbudgets")
	r.home.Delete(&rbacv1.RoleBinding{ObjectMeta: named(fullname)})
	awaitFinding(t, r.User, "rights", "Failed",
		"watch poddisruptionbudgets.policy", "update leases.coordination.k8s.io in namespace "+r.home.Name, "Apply the manifests again")
}

func TestADryRunNeedsNoRightToWrite(t *testing.T) {
	r := newRelease(t).install(t, "dryRun=true", "workloads.enabled=true", "metrics.enabled=false")
	r.home.Delete(&rbacv1.RoleBinding{ObjectMeta: named(fullname)})
	awaitFinding(t, r.User, "rights", "OK")

	r.revoke(t, "watch", "networkpolicies")
	awaitFinding(t, r.User, "rights", "Failed", "watch networkpolicies")

	r.home.Kubectl("", "patch", "deployment", fullname, "--type=json", "--patch",
		`[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--dry-run=false"}]`)
	awaitFinding(t, r.User, "rights", "Failed", "patch services/status", "create, patch, delete pods")
}
