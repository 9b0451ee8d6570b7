package lifecycle

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

const (
	guardMissing     = "servicepods_guard_missing"
	guardMissingLine = "A part of the guard is missing"
)

// awaitGuardMissing waits until so many objects are missing, all with these labels.
func awaitGuardMissing(t *testing.T, replica *cluster.Controller, want float64, labels ...string) {
	t.Helper()
	kit.Eventually(t, fmt.Sprintf("%s%s to be %v", guardMissing, labels, want), func() error {
		metrics, err := replica.Metrics(t.Context())
		if all, these := metrics.Sum(guardMissing), metrics.Sum(guardMissing, labels...); err == nil && (all != want || these != want) {
			return fmt.Errorf("it is %v, of %v in all", these, all)
		}
		return err
	})
}

func TestAMissingGuardIsReported(t *testing.T) {
	r := newRelease(t).install(t)
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named(fullname + "-orphaning")}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named(fullname + "-services")}
	remove := func(object client.Object) (restore func()) {
		must(t, r.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
		must(t, r.Client.Delete(t.Context(), object))
		object.SetResourceVersion("")
		return func() { must(t, r.Client.Create(t.Context(), object)) }
	}

	t.Log("A binding is missing at the start")
	restore := remove(binding)
	leader := r.StartController(t, cluster.ControllerOptions{})
	awaitGuardMissing(t, leader, 1, `kind="ValidatingAdmissionPolicyBinding"`, `name="`+binding.Name+`"`)
	must(t, leader.AwaitLog(t.Context(), guardMissingLine, binding.Name, "does not exist", "Apply the manifests again"))
	restore()
	awaitGuardMissing(t, leader, 0)
	must(t, leader.AwaitLog(t.Context(), "is in place", binding.Name))

	t.Log("A policy is deleted later, and every replica says so once")
	follower := r.StartController(t, cluster.ControllerOptions{})
	restore = remove(policy)
	for replica, lines := range map[*cluster.Controller]int{leader: 2, follower: 1} {
		awaitGuardMissing(t, replica, 1, `kind="ValidatingAdmissionPolicy"`, `name="`+policy.Name+`"`)
		must(t, replica.AwaitLog(t.Context(), guardMissingLine, policy.Name))
		if got := replica.LogLines(guardMissingLine); len(got) != lines {
			t.Errorf("want %d lines, got %q", lines, got)
		}
	}
	restore()
	awaitGuardMissing(t, follower, 0)
}

func TestAGuardThatCannotBeReadIsReported(t *testing.T) {
	r := newRelease(t).install(t)
	via, err := r.NewProxy()
	must(t, err)

	t.Log("The kinds are not served, as before Kubernetes 1.30")
	mend := via.Intercept(func(call *proxy.Call) {
		if strings.HasPrefix(call.Resource, "validatingadmissionpolic") {
			call.Fail(http.StatusNotFound)
		}
	})
	// The proxy can fail a list, and not the watch that would take its place.
	replica := r.StartController(t, cluster.ControllerOptions{Via: via, Env: []string{"KUBE_FEATURE_WatchListClient=false"}})
	awaitGuardMissing(t, replica, 8)
	mend()
	awaitGuardMissing(t, replica, 0)
	must(t, replica.Stop())

	t.Log("The role lacks the rule")
	r.home.Kubectl("", "patch", "clusterrole", fullname, "--type=json", "--patch", fmt.Sprintf(`[{"op":"remove","path":"/rules/%d"}]`, guardRule(t, r)))
	replica = r.StartController(t, cluster.ControllerOptions{})
	awaitGuardMissing(t, replica, 8)
	must(t, replica.AwaitLog(t.Context(), guardMissingLine, "is forbidden"))
}

func guardRule(t *testing.T, r *release) int {
	var role rbacv1.ClusterRole
	must(t, r.Client.Get(t.Context(), client.ObjectKey{Name: fullname}, &role))
	return slices.IndexFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.APIGroups, admissionv1.GroupName) })
}

func TestAGuardThatIsOffIsNotMissed(t *testing.T) {
	r := newRelease(t).install(t, "guard.enabled=false")
	for _, args := range [][]string{nil, {"--dry-run=true", "--expect-guard=" + fullname}} {
		replica := r.StartController(t, cluster.ControllerOptions{Args: args})
		metrics, err := replica.Metrics(t.Context())
		must(t, err)
		for series := range metrics {
			if strings.HasPrefix(series, guardMissing) {
				t.Errorf("with %q there is %s", args, series)
			}
		}
		must(t, replica.Stop())
	}
}
