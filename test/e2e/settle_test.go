package e2e

import (
	"testing"

	"servicepods.io/servicepods/test/kit"
)

// As in kubernetes-sigs/kustomize 2740. kubectl writes the Service before the pod.
func TestOneApplyRelabelsAServiceAndItsPod(t *testing.T) {
	runWith(t, "--create-delay=3s") // the default
	ns := env.Namespace(t)
	apply := func(version string) {
		ns.Kubectl("", "apply", "-k", folderOf(t, map[string]any{
			"service.yaml": kit.Service("web", "app=web"),
			"pod.yaml":     kit.Pod("app", "app=web"),
			"kustomization.yaml": map[string]any{
				"resources": []string{"service.yaml", "pod.yaml"},
				"labels":    []any{map[string]any{"pairs": map[string]string{"version": version}, "includeSelectors": true}},
			},
		}))
	}
	apply("v1")
	pod, stray := &ns.AwaitReadyPods("version=v1", 1)[0], kit.Pod("stray", "app=web,version=v1")
	ns.Create(stray)

	apply("v2")
	assertEqual(t, "the marks", marksOf(ns.AwaitSelector("web")), enrolled("app=web,version=v2"))
	ns.AssertKept(pod)
	ns.AwaitGone(stray)
	awaitEndpoints(t, ns, "web", "app")
}

func TestATypoMendedAtOnceLosesNothing(t *testing.T) {
	controller := runWith(t, "--create-delay=1h")
	ns := env.Namespace(t)
	a, _, _ := threePods(ns)
	admin(t, ns).setSelector("web", "app=typo").warned("deletes 1 pod (a) once the new selector has stood for 1h")
	ns.AwaitBacked("web", unbacked, "")
	kit.Eventually(t, "the controller to be idle", func() error { return controller.Idle(t.Context()) })

	admin(t, ns).setSelector("web", "app=a").silent()
	ns.AwaitBacked("web", backed, "ExistingPods")
	ns.AssertKept(a)

	deleteService(ns, "web") // which does not wait
	ns.AwaitGone(a)
}
