package lifecycle

import (
	"context"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

const controllerLabels = "app.kubernetes.io/name=servicepods,app.kubernetes.io/component=controller"

// lookalike runs a tenant's Deployment with the controller's name and labels, and other settings.
func lookalike(ns *kit.Namespace) *appsv1.Deployment {
	d := kit.Deployment(fullname, controllerLabels, 1)
	d.Labels = kit.Labels(controllerLabels)
	d.Spec.Template.Spec.Containers[0].Args = []string{"run", "--deletion-policy=All"}
	ns.Create(d)
	ns.AwaitReadyPods(controllerLabels, 1)
	return d
}

// wantOutput runs a command that must succeed, and looks for each of parts in what it prints.
func wantOutput(t *testing.T, user *cluster.User, command string, parts ...string) {
	t.Helper()
	out, err := servicepods(t.Context(), user, strings.Fields(command)...)
	if err != nil {
		t.Errorf("%v\n%s", err, out.Stdout)
		return
	}
	for _, part := range parts {
		if !strings.Contains(out.Stderr+out.Stdout, part) {
			t.Errorf("%s: %q is missing from:\n%s%s", command, part, out.Stderr, out.Stdout)
		}
	}
}

func wantReplicas(t *testing.T, ns *kit.Namespace, want int32) {
	t.Helper()
	var d appsv1.Deployment
	must(t, ns.Client.Get(t.Context(), client.ObjectKey{Name: fullname}, &d))
	if *d.Spec.Replicas != want {
		t.Errorf("the Deployment in %s has %d replicas, want %d", ns.Name, *d.Spec.Replicas, want)
	}
}

func TestALookalikeIsNotTheController(t *testing.T) {
	r := newRelease(t)
	theirs := lookalike(r.apps)
	t.Cleanup(func() { _ = r.apps.Client.Delete(context.WithoutCancel(t.Context()), theirs) })
	ours, status, plan := "Deployment "+r.home.Name+"/"+fullname, "status -o wide -n "+r.apps.Name, "plan -n "+r.apps.Name

	t.Log("Before the installation")
	wantOutput(t, r.User, plan, "not installed", "deletion Unowned")
	wantOutput(t, r.User, "uninstall --yes", "Left alone", r.apps.Name+"/"+fullname)
	wantReplicas(t, r.apps, 1)

	t.Log("Installed")
	r.install(t, "deletionPolicy=Created")
	wantOutput(t, r.User, plan, ours, "deletion Created")
	wantOutput(t, r.User, status, ours, "deletion Created")
	awaitFinding(t, r.User, "controller", "OK", ours)
	_, err := servicepods(t.Context(), r.User, "uninstall", "--yes", "--namespace="+r.apps.Name)
	wantError(t, err, "installed in namespace \""+r.home.Name)

	t.Log("A user who may not read the webhook configuration, and then only that one")
	viewer := r.apps.User("viewer", kit.Rule("services"), kit.Rule("pods"))
	must(t, r.Grant(t.Context(), viewer.Name, "", rbacv1.PolicyRule{APIGroups: []string{"apps"}, Resources: []string{"deployments"}, Verbs: []string{"list"}}))
	wantOutput(t, viewer, status, "using the defaults", "deletion Unowned", "MutatingWebhookConfiguration")
	awaitFinding(t, viewer, "controller", "Unknown", "--namespace")
	must(t, r.Grant(t.Context(), viewer.Name, "", rbacv1.PolicyRule{
		APIGroups: []string{admissionv1.GroupName}, Resources: []string{"mutatingwebhookconfigurations"}, ResourceNames: []string{fullname}, Verbs: []string{"get"},
	}))
	wantOutput(t, viewer, status, ours, "deletion Created")

	t.Log("An uninstall that was cut short after its first step")
	r.home.Delete(&admissionv1.MutatingWebhookConfiguration{ObjectMeta: named(fullname)})
	wantOutput(t, r.User, status, ours)
	wantOutput(t, r.User, "uninstall --yes", "Scaled "+ours)
	wantReplicas(t, r.home, 0)

	t.Log("The controller's Deployment is gone")
	r.home.Delete(&appsv1.Deployment{ObjectMeta: named(fullname)})
	wantOutput(t, r.User, status, "not installed")
	wantOutput(t, r.User, "uninstall --yes --timeout=20s")
	wantReplicas(t, r.apps, 1)
}
