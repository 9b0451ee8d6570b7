//go:build upgrade

package upgrade

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

var pendingWork = map[string]scenario{
	"a selector change": func(t *testing.T, env *kit.Env, upgrade func(func())) {
		ns := env.Namespace(t)
		bare, kept := kit.Pod("bare", "app=old"), kit.Pod("kept", "app=old", kit.Annotation(kit.Keep, "true"))
		ns.Create(bare, kept, kit.Service("web", "app=old"))
		ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")

		upgrade(func() { ns.SetSelector("web", "app=new") })

		ns.AwaitGone(bare)
		ns.AwaitSelector("web")
		awaitOurReadyPod(ns, "app=new")
		ns.AssertSpared(kept)
	},
	"a selector change with a placeholder": func(t *testing.T, env *kit.Env, upgrade func(func())) {
		ns := env.Namespace(t)
		ns.Create(kit.Service("web", "app=old"))
		placeholder := awaitOurReadyPod(ns, "app=old")

		upgrade(func() { ns.SetSelector("web", "app=new") })

		ns.AwaitGone(placeholder)
		ns.AwaitSelector("web")
		awaitOurReadyPod(ns, "app=new")
	},
	"a deletion": func(t *testing.T, env *kit.Env, upgrade func(func())) {
		ns := env.Namespace(t)
		bare, kept := kit.Pod("bare", "app=web"), kit.Pod("kept", "app=web", kit.Annotation(kit.Keep, "true"))
		service := kit.Service("web", "app=web")
		ns.Create(bare, kept, service)
		ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")

		upgrade(func() { ns.Delete(service) })

		ns.AwaitGone(service, bare)
		ns.AssertSpared(kept)
	},
	"an orphaning": func(t *testing.T, env *kit.Env, upgrade func(func())) {
		ns := env.Namespace(t)
		bare, service := kit.Pod("bare", "app=web"), kit.Service("web", "app=web")
		ns.Create(bare, service)
		ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")

		upgrade(func() { ns.Delete(service, client.PropagationPolicy(metav1.DeletePropagationOrphan)) })

		ns.AwaitGone(service)
		ns.AssertSpared(bare)
	},
	"a new Service": func(t *testing.T, env *kit.Env, upgrade func(func())) {
		ns := env.Namespace(t)

		upgrade(func() { ns.Create(kit.Service("web", "app=web")) })

		ns.AwaitSelector("web")
		awaitOurReadyPod(ns, "app=web")
	},
	"restricted Services": restrictedServices,
}

// restrictedServices aims three Services at other people's pods. One is left as
// it is, one has a selector change pending, and one a deletion.
func restrictedServices(t *testing.T, env *kit.Env, upgrade func(func())) {
	ns := env.Namespace(t, kit.Annotation(kit.DeletionPolicy, "All"))
	tenant := client.NewNamespacedClient(ns.User("tenant", kit.Rule("services")).Client, ns.Name)
	idle, changed, deleted := kit.Service("idle", "app=idle"), kit.Service("changed", "app=changed"), kit.Service("deleted", "app=deleted")
	var othersPods []client.Object
	for _, service := range []*corev1.Service{idle, changed, deleted} {
		pod := kit.Pod(service.Name, "app="+service.Name)
		ns.Create(pod)
		othersPods = append(othersPods, pod)
		must(t, tenant.Create(t.Context(), service))
		assertRestricted(t, service)
		ns.AwaitBacked(service.Name, metav1.ConditionTrue, "ExistingPods")
	}

	upgrade(func() {
		must(t, tenant.Patch(t.Context(), changed, kit.SelectorPatch("app=new")))
		must(t, tenant.Delete(t.Context(), deleted))
	})

	ns.AwaitGone(deleted)
	for _, service := range []*corev1.Service{idle, changed} {
		assertRestricted(t, ns.AwaitSelector(service.Name))
		must(t, tenant.Delete(t.Context(), service))
		ns.AwaitGone(service)
	}
	ns.AssertSpared(othersPods...)
}

func assertRestricted(t *testing.T, service *corev1.Service) {
	t.Helper()
	if service.Annotations[kit.Restricted] != "true" {
		t.Errorf("Service %s is not restricted: its annotations are %v", service.Name, service.Annotations)
	}
}

// awaitOurReadyPod waits until a pod that servicepods created backs the Service "web".
func awaitOurReadyPod(ns *kit.Namespace, selector string) *corev1.Pod {
	ns.AwaitReadyPods(selector, 1)
	ns.AwaitBacked("web", metav1.ConditionTrue, "")
	return ns.AwaitOurPod("web")
}
