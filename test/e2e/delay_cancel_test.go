package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/test/kit"
)

func TestCancellingADelayedDeletion(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cancel func(*kit.Namespace, *corev1.Pod)
		reason string
	}{
		"another Service":  {func(ns *kit.Namespace, _ *corev1.Pod) { ns.Create(kit.Service("other", "app=web")) }, "SelectedByOtherService"},
		"the old selector": {func(ns *kit.Namespace, _ *corev1.Pod) { ns.SetSelector("web", "app=web") }, "SelectedByOtherService"},
		"new labels": {func(ns *kit.Namespace, pod *corev1.Pod) {
			ns.Patch(pod, `{"metadata":{"labels":{"app":"elsewhere"}}}`)
		}, "NoLongerSelected"},
		"keep":        {func(ns *kit.Namespace, pod *corev1.Pod) { ns.Annotate(pod, kit.Keep, "true") }, "Keep"},
		"Helm's keep": {func(ns *kit.Namespace, pod *corev1.Pod) { ns.Annotate(pod, "helm.sh/resource-policy", "keep") }, "Keep"},
		"an owner": {func(ns *kit.Namespace, pod *corev1.Pod) {
			ns.Patch(pod, fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"owner","uid":%q}]}}`, newOwner(ns, "owner").UID))
		}, "OwnerChanged"},
		"opting out": {func(ns *kit.Namespace, _ *corev1.Pod) {
			ns.Patch(ns.Object(), fmt.Sprintf(`{"metadata":{"labels":{%q:"false"}}}`, kit.Enabled))
		}, "OptedOut"},
		"Created": {func(ns *kit.Namespace, _ *corev1.Pod) { ns.Annotate(ns.Object(), kit.DeletionPolicy, "Created") }, "PolicyCreated"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t, creation("Never"))
			pod := kit.Pod("app", "app=web")
			ns.Create(pod, kit.Service("web", "app=web", delayed("1h")))
			givingUp["selector change"](ns)
			scheduleOf(t, ns, "app")

			c.cancel(ns, pod)
			awaitUnscheduled(t, ns, pod)
			ns.AwaitEvent("app", "Normal DeletionCancelled", "("+c.reason+")")
		})
	}
}

func TestExcludingANamespaceCancelsItsDeletions(t *testing.T) {
	ns := env.Namespace(t, delayed("1h"))
	pod := kit.Pod("app", "app=web")
	ns.Create(pod, kit.Service("web", "app=web"))
	deleteService(ns, "web")
	scheduleOf(t, ns, "app")

	runWith(t, "--exclude-namespaces="+ns.Name)
	awaitUnscheduled(t, ns, pod)
}

func TestADelayedPodsOwnerIsRemembered(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	owner := newOwner(ns, "owner")
	goes, released := kit.Pod("goes", "app=web", ownedBy(owner, true)), kit.Pod("released", "app=web", ownedBy(owner, true))
	ns.Create(goes, released, kit.Service("web", "app=web", deletion("All"), delayed("1h")))
	deleteService(ns, "web")
	assertEqual(t, "the owner", scheduleOf(t, ns, "released").OwnerUID, string(owner.UID))

	ns.Patch(released, `{"metadata":{"ownerReferences":null}}`)
	awaitUnscheduled(t, ns, released)
	bringForward(t, ns, goes)
	ns.AwaitGone(goes)
}

// As in kubernetes/kubernetes 11237.
func TestADelayForgivesMakingAServiceAgain(t *testing.T) {
	t.Parallel()
	for name, again := range map[string]func(*testing.T, *kit.Namespace){
		"replace": func(t *testing.T, ns *kit.Namespace) {
			ns.Kubectl(kit.JSON(t, kit.Service("web", "app=web")), "replace", "--force", "-f", "-")
		},
		"expose": func(_ *testing.T, ns *kit.Namespace) {
			ns.Kubectl("", "delete", "service", "web")
			ns.Kubectl("", "expose", "pod", "app", "--name=web", "--port=80")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t, delayed("10m"))
			pod := kit.Pod("app", "app=web")
			ns.Create(pod, kit.Service("web", "app=web"))
			again(t, ns)
			ns.AwaitEvent("app", "DeletionCancelled", "Service web")
			awaitUnscheduled(t, ns, pod)
			awaitEndpoints(t, ns, "web", "app")
		})
	}
}
