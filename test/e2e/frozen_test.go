package e2e

import (
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"

	"servicepods.io/servicepods/test/kit"
)

// As in kubernetes/kubernetes 118376.
func TestRemovingTheSelectorSaysHowToClearTheEndpoints(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Service("web", "app=web"))
	ns.AwaitBacked("web", backed, "Placeholder")
	pod := ns.AwaitOurPod("web")

	warning := admin(t, ns).patch("web", merge(`{"spec":{"selector":null}}`)).accepted().text()
	ns.AwaitGone(pod)
	ns.AwaitEvent("web", "Warning EndpointsFrozen", "delete endpointslices")
	addresses := func() (n int) {
		var list discoveryv1.EndpointSliceList
		must(t, ns.Client.List(t.Context(), &list))
		for _, slice := range list.Items {
			n += len(slice.Endpoints)
		}
		return n
	}
	if addresses() == 0 {
		t.Fatal("Kubernetes has cleared the dead address by itself, so the warning is untrue")
	}

	runAdvice(t, warning, "Clear them with: ")
	ns.Settle()
	kit.Eventually(t, "the dead address to go", func() error { return differs(addresses(), 0) })
}
