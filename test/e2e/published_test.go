package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestAPublishedAddressThatIsNotReadyBacksNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		pods   []*corev1.Pod
		reason string
	}{
		"ours":   {nil, "PodFailing"},
		"theirs": {[]*corev1.Pod{kit.Pod("app", "app=web")}, "PodsNotReady"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t, kit.Simulate(cluster.PullFailure))
			for _, pod := range c.pods {
				ns.Create(pod)
			}
			service := kit.Service("web", "app=web", ownImage)
			service.Spec.PublishNotReadyAddresses = true
			ns.Create(service)
			ns.AwaitBacked("web", unbacked, c.reason)
			awaitEndpoints(t, ns, "web", kit.Names(ns.Pods(""))...)
			ns.Settle()
			ns.AwaitBacked("web", unbacked, c.reason)
		})
	}
}
