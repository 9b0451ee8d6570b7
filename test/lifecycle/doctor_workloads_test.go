package lifecycle

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"servicepods.io/servicepods/test/kit"
)

func TestDoctorWarnsOfPoliciesThatCannotScale(t *testing.T) {
	r := newRelease(t).install(t)
	r.apps.Create(kit.Service("out", "", kit.Annotation(kit.CreationPolicy, "OnDemand"), kit.Label(kit.Enabled, "false")))
	r.home.Create(kit.Service("uncovered", "", kit.Annotation(kit.CreationPolicy, "OnDemand")))
	awaitFinding(t, r.User, "workloads", "Skipped", "nothing uses")

	r.apps.Create(kit.Service("web", "", kit.Annotation(kit.CreationPolicy, "ondemand")))
	r.apps.Annotate(r.apps.Object(), kit.DeletionPolicy, "ScaleDown")
	awaitFinding(t, r.User, "workloads", "Warning", "for: Namespaces "+r.apps.Name+"; Services "+r.apps.Name+"/web ", "workloads.enabled")

	t.Log("A default that the guard does not know of")
	r.home.Kubectl("", "patch", "deployment", fullname, "--type=json", "--patch",
		`[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--creation-policy=OnDemand"}]`)
	awaitFinding(t, r.User, "workloads", "Warning", "the installation's default")
	awaitFinding(t, r.User, "guard", "Failed", "--creation-policy=OnDemand", "defaultCreationPolicy")
}

func TestDoctorChecksWhatScalingNeeds(t *testing.T) {
	r := newRelease(t).install(t, "workloads.enabled=true", "workloads.port=9000", "deletionPolicy=ScaleDown", "metrics.enabled=false")
	awaitFinding(t, r.User, "workloads", "OK", r.home.Name+"/"+fullname+"-wake")
	awaitFinding(t, r.User, "rights", "OK")
	awaitFinding(t, r.User, "guard", "OK")

	r.home.Delete(&rbacv1.ClusterRoleBinding{ObjectMeta: named(fullname + "-workloads")})
	awaitFinding(t, r.User, "rights", "Failed",
		"get, patch deployments.apps in namespace "+r.apps.Name, "get, patch statefulsets.apps", "get, patch cronjobs.batch", "create tokenreviews",
		"create, update, delete endpointslices.discovery.k8s.io", "list, watch networkpolicies.networking.k8s.io", "ClusterRole "+fullname+"-workloads")

	wake := &corev1.Service{ObjectMeta: named(fullname + "-wake")}
	r.home.Patch(wake, `{"spec":{"ports":[{"name":"http","port":8082,"targetPort":"other"}]}}`)
	awaitFinding(t, r.User, "workloads", "Failed", "no ready endpoint")
	r.home.Delete(wake)
	awaitFinding(t, r.User, "workloads", "Failed", "does not exist", "workloads.enabled")
}
