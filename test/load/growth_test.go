package load

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func TestACrowdThatLosesItsOnePodGetsOnePlaceholder(t *testing.T) {
	const crowd = 50
	r := newRig(t, "0")
	pod := kit.Pod("only", "app=web")
	r.Create(pod)
	r.createAll(crowd, func(name string) client.Object { return headless(name, "app=web") })
	r.awaitAll(crowd, "ExistingPods")

	r.Delete(pod)
	r.awaitAll(crowd, "Placeholder")
	if created := r.count("create pods"); created != 1 {
		t.Errorf("%d pods were created", created)
	}

	// The next oldest takes over when the one that owns the placeholder goes.
	first := r.Pods("app=web")[0]
	r.Delete(kit.Service(first.Annotations[kit.CreatedFor], ""))
	r.AwaitGone(&first)
	r.AwaitReadyPods("app=web", 1)
	r.awaitAll(crowd-1, "Placeholder")
}

func TestServicesWithOneSelectorAndAPortEach(t *testing.T) {
	const services = 20
	r := newRig(t, "0")
	for i := range int32(services) {
		service := headless(fmt.Sprintf("s%02d", i), "app=web")
		service.Spec.Ports[0].TargetPort = intstr.FromInt32(8000 + i)
		r.Create(service)
		kit.Eventually(t, "every placeholder to listen on every port", func() error {
			pods := r.Pods("app=web")
			for _, pod := range pods {
				if ports := pod.Spec.Containers[0].Ports; len(ports) != int(i)+1 {
					return fmt.Errorf("%s has %d ports", pod.Name, len(ports))
				}
			}
			return unless(len(pods) > 0, "there is none")
		})
	}
	// Each of the first three replaces the pods of those before it.
	if created := r.count("create pods"); created > services+3 {
		t.Errorf("%d pods were created", created)
	}
}

func TestServicesThatAreDeletedTogetherShareTheirReads(t *testing.T) {
	const services = 120
	r := newRig(t, "0")
	r.createAll(services, func(name string) client.Object { return kit.Pod(name, "app="+name) })
	r.createAll(services, emptyService)
	r.awaitAll(services, "ExistingPods")

	release := r.proxy.HoldWatches("services")
	must(t, r.Client.DeleteAllOf(t.Context(), &corev1.Service{}))
	release()
	r.awaitAll(0, "")

	if left := r.Pods(""); len(left) > 0 {
		t.Errorf("pods %v were left", kit.Names(left))
	}
	if lists := r.count("list services"); lists > services/2 {
		t.Errorf("the Services were listed %d times", lists)
	}
}
