package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/test/kit"
)

func TestLongSelectorsAreAdmitted(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	for role, user := range map[string]requester{"admin": admin(t, ns), "editor": editor(t, ns)} {
		for _, keys := range []int{1000, 5000} {
			name, first := fmt.Sprint(role, keys), manyPairs(keys, "a")
			created := user.create(kit.Service(name, first, creation("Never"))).accepted().service
			assertEqual(t, "enrolled at admission", marksOf(created).Original == first, true)
			user.setSelector(name, manyPairs(keys, "b")).accepted()
			ns.AwaitSelector(name)
			user.patchStatus(name, annotate(kit.OriginalSelector, first)).refused("is not the selector that servicepods last acted on")
			user.delete(name).accepted()
			ns.AwaitGone(named(name))
		}
	}
}

// original-selector spells the selector out, and an object's annotations may total 256 KiB.
func TestASelectorThatFitsNoAnnotationIsRefused(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	selector := manyPairs(4000, fmt.Sprintf("%063d", 0))
	must(t, kit.Lacking(fmt.Sprint(admin(t, ns).create(kit.Service("web", selector)).err), "metadata.annotations", "262144"))
	admin(t, ns).dryRun().create(kit.Service("web", selector, optedOut)).accepted()
}

func TestANodePortAndANameAreHeldUntilTheServiceHasGone(t *testing.T) {
	ns := env.Namespace(t)
	nodePort := func(name string, port int32) *corev1.Service {
		s := kit.Service(name, "app=web")
		s.Spec.Type, s.Spec.Ports[0].NodePort = corev1.ServiceTypeNodePort, port
		return s
	}
	old := nodePort("web", 0)
	ns.Create(old)
	port := old.Spec.Ports[0].NodePort

	end := env.Outage(t)
	ns.Delete(old)
	must(t, kit.Lacking(fmt.Sprint(admin(t, ns).create(nodePort("other", port)).err), "already allocated"))
	must(t, kit.Lacking(fmt.Sprint(admin(t, ns).create(nodePort("web", 0)).err), "being deleted"))
	end()

	ns.AwaitGone(old)
	// The API server frees the port just after it has removed the Service.
	kit.Eventually(t, "the name and the port to be free", func() error { return admin(t, ns).create(nodePort("web", port)).err })
}
