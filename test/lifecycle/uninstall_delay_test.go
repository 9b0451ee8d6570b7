package lifecycle

import (
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestUninstallEndsWorkInProgress(t *testing.T) {
	r := newRelease(t).install(t)
	replica := r.StartController(t, cluster.ControllerOptions{})
	ns := r.apps
	scheduled, slow, idle := kit.Pod("scheduled", "app=slow"), kit.Service("slow", "app=slow", kit.Annotation(kit.DeletionDelay, "1h")), kit.Service("idle", "app=idle")
	ns.Create(scheduled, slow, idle)
	placeholder := ns.AwaitOurPod("idle")
	ns.AwaitBacked("idle", metav1.ConditionTrue, "")
	ns.Delete(slow)
	isScheduled := func() bool { return metav1.HasAnnotation(ns.Pods("app=slow")[0].ObjectMeta, kit.DeleteAfter) }
	kit.Eventually(t, "the pod to be scheduled", func() error {
		if !isScheduled() {
			return errors.New("it has no annotation")
		}
		return nil
	})
	must(t, replica.Stop())

	ns.Patch(placeholder, `{"metadata":{"annotations":{"`+kit.CreatedFor+`":null}}}`)
	ns.Annotate(idle, kit.SweepCutoff, "2020-01-01T00:00:00Z")
	for _, condition := range []string{kit.Swept, kit.Yielded} {
		must(t, ns.Client.Status().Patch(t.Context(), idle, jsonPatch(`[{"op":"add","path":"/status/conditions/-","value":
			{"type":"`+condition+`","status":"True","reason":"Test","message":"app=old","lastTransitionTime":"2020-01-01T00:00:00Z"}}]`)))
	}

	_, err := servicepods(t.Context(), r.User, "uninstall", "--yes")
	must(t, err)
	wantNoTraces(t, ns)
	ns.AwaitGone(placeholder)
	ns.AssertKept(scheduled)
	if isScheduled() {
		t.Error("the pod is still scheduled for deletion")
	}
}
