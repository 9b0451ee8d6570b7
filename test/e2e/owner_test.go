package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"

	"servicepods.io/servicepods/test/kit"
)

func ownedByPod(pod *corev1.Pod) kit.Option {
	return func(meta *metav1.ObjectMeta) {
		meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}}
	}
}

// As in apache/spark 32226.
func TestAPodOutlivesTheServiceThatItOwns(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	driver, peer := kit.Pod("driver", "app=spark"), kit.Pod("peer", "app=spark")
	ns.Create(driver, peer)
	ns.Create(kit.Service("plain", "app=spark", ownedByPod(driver)))
	deleteService(ns, "plain")
	ns.AssertKept(driver, peer)

	ns.Create(kit.Service("all", "app=spark", ownedByPod(driver), deletion("All")))
	deleteService(ns, "all")
	ns.AwaitGone(peer)
	ns.AssertKept(driver)
	ns.AwaitEvent("all", "PodsSpared", "OwnsService", "driver")
}

// The garbage collector deletes the Service, since its owner's UID has gone.
func TestAnOwnerPodThatWasMadeAgainStays(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	driver, peer := kit.Pod("driver", "app=spark"), kit.Pod("peer", "app=spark")
	ns.Create(driver, peer)
	predecessor := driver.DeepCopy()
	predecessor.UID = uuid.NewUUID()
	service := kit.Service("driver", "app=spark", ownedByPod(predecessor), deletion("All"))
	ns.Create(service)
	ns.AwaitGone(service, peer)
	ns.AssertKept(driver)
}

func TestAnOwnedServiceLeavesPodsToItsOwner(t *testing.T) {
	t.Parallel()
	for name, controller := range map[string]bool{"controller": true, "plain owner": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t, deletion("Unowned"))
			owned := ownedBy(newOwner(ns, "operator"), controller)
			a, b, c := kit.Pod("a", "app=a"), kit.Pod("b", "app=b"), kit.Pod("c", "app=c")
			ns.Create(a, b, c, kit.Service("web", "app=a", owned), kit.Service("overrides", "app=c", owned, deletion("Unowned")))
			ns.SetSelector("web", "app=b")
			ns.AwaitSelector("web")
			deleteService(ns, "web")
			ns.AssertKept(a, b)
			ns.AwaitEvent("web", "PodsSpared", "ServiceOwned")

			deleteService(ns, "overrides")
			ns.AwaitGone(c)
		})
	}
}

func TestAnOwnedServiceGetsNoPlaceholder(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	owner := newOwner(ns, "operator")
	ns.Create(
		kit.Service("controlled", "app=controlled", ownedBy(owner, true)),
		kit.Service("owned", "app=owned", ownedBy(owner, false)),
		kit.Service("asks", "app=asks", ownedBy(owner, true), creation("IfNoPods")),
		kit.Service("image", "app=image", ownedBy(owner, false), ownImage))
	ns.AwaitBacked("asks", backed, "Placeholder")
	ns.AwaitBacked("image", backed, "CreatedPod")
	for _, name := range []string{"controlled", "owned"} {
		ns.AwaitBacked(name, unbacked, "ControllerOwned", "ConfigMap operator")
		assertNoPodFor(t, ns, name)
	}
}
