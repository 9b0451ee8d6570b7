package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"servicepods.io/servicepods/test/kit"
)

func TestAChangeThatCannotBeRecordedDeletesNothing(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	a, _, _ := threePods(ns)
	policy := ns.RefuseOurUpdates(func(_ *corev1.Service, status bool) bool { return !status })

	ns.SetSelector("web", "app=b")
	event := ns.AwaitEvent("web", "Warning UpdateFailed", kit.Refusal)
	ns.AwaitNextSecond()
	later := kit.Pod("later", "app=a")
	ns.Create(later)
	ns.Settle()
	policy.AwaitRetries("web")
	ns.AssertKept(a)
	ns.AssertSpared(later)

	runAdvice(t, event.Note, "its scheduled pods go: ")
	ns.AwaitSelector("web")
	ns.AwaitGone(a)
	ns.AssertSpared(later)
}
