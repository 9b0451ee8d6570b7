//go:build node

package node

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/kit"
)

// TestKustomize installs from a registry, so the kubelet pulls what was pushed.
func TestKustomize(t *testing.T) {
	const image = registry + "/team/servicepods:pushed"
	must(t, runMake(t.Context(), "push", "IMG="+image))
	must(t, runMake(t.Context(), "deploy", "IMG="+image))
	awaitWebhook(t)
	must(t, allRun(replicas(t), image))
	checkLogs(t)

	ns := newNamespace(t)
	ns.Create(kit.Service("idle", "app=idle"))
	must(t, allRun([]corev1.Pod{*ns.AwaitOurPod("idle")}, image))

	checkRemoval(t, func() error { return runMake(t.Context(), "undeploy") })
}

// checkRemoval checks that remove takes all that is ours, and nothing else.
func checkRemoval(t *testing.T, remove func() error) {
	ns := newNamespace(t)
	idle, stub, backed := kit.Service("idle", "app=idle"), kit.Service("stub", "app=stub", kit.Annotation(kit.Image, appImage)), kit.Service("backed", "app=backed")
	theirs := appPod("theirs", "app=backed")
	ns.Create(theirs, idle, stub, backed)
	for _, service := range []*corev1.Service{idle, stub, backed} {
		ns.AwaitBacked(service.Name, metav1.ConditionTrue, "")
	}
	awaitPlaceholder(t, idle, 80)

	must(t, remove())

	var services corev1.ServiceList
	must(t, env.Client.List(t.Context(), &services))
	for _, service := range services.Items {
		if left := traces(&service); len(left) > 0 {
			t.Errorf("Service %s/%s still has %v", service.Namespace, service.Name, left)
		}
	}
	kit.Eventually(t, "our pods to go", func() error {
		var pods corev1.PodList
		must(t, env.Client.List(t.Context(), &pods))
		for _, pod := range pods.Items {
			if pod.Annotations[kit.CreatedFor] != "" || pod.Labels["app.kubernetes.io/name"] == "servicepods" {
				return fmt.Errorf("%s/%s is there", pod.Namespace, pod.Name)
			}
		}
		return nil
	})
	left, err := env.Kubectl(t.Context(), "get", "--all-namespaces", "--output=name", "--selector=app.kubernetes.io/name=servicepods",
		"mutatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings,"+
			"clusterroles,clusterrolebindings,roles,rolebindings,serviceaccounts,deployments,jobs,services,secrets,certificates,issuers")
	must(t, err)
	if left.Stdout != "" {
		t.Errorf("left behind:\n%s", left.Stdout)
	}
	ns.AssertKept(theirs)
	awaitAnswer(t, backed, 80, http.StatusOK, "app")

	// Nothing is left to release a finalizer, so one that remained would hold it for ever.
	ns.Delete(ns.Object())
	ns.AwaitGone(ns.Object())
}

// traces returns what servicepods has written on a Service.
func traces(service *corev1.Service) []string {
	keys := slices.Clone(service.Finalizers)
	for key := range service.Annotations {
		if key == kit.OriginalSelector || key == kit.Restricted {
			keys = append(keys, key)
		}
	}
	for _, condition := range service.Status.Conditions {
		keys = append(keys, condition.Type)
	}
	return slices.DeleteFunc(keys, func(key string) bool { return !strings.HasPrefix(key, "servicepods.io/") })
}
