package lifecycle

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// scheduledPod has the controller schedule the deletion of someone's pod.
func scheduledPod(t *testing.T, ns *kit.Namespace) *corev1.Pod {
	t.Helper()
	pod, service := kit.Pod("scheduled", "app=slow"), kit.Service("slow", "app=slow", kit.Annotation(kit.DeletionDelay, "1h"))
	ns.Create(pod, service)
	ns.Delete(service)
	ns.AwaitGone(service)
	kit.Eventually(t, "the pod to be scheduled", func() error {
		if !isScheduled(t, ns, pod) {
			return errors.New("it has no annotation")
		}
		return nil
	})
	return pod
}

func isScheduled(t *testing.T, ns *kit.Namespace, pod *corev1.Pod) bool {
	t.Helper()
	var now corev1.Pod
	must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(pod), &now))
	return metav1.HasAnnotation(now.ObjectMeta, kit.DeleteAfter)
}

func wantUnscheduled(t *testing.T, ns *kit.Namespace, pod *corev1.Pod) {
	t.Helper()
	ns.AssertKept(pod)
	if isScheduled(t, ns, pod) {
		t.Error("the pod is still scheduled for deletion")
	}
}

func setConditions(t *testing.T, ns *kit.Namespace, name string, types ...string) {
	t.Helper()
	service := ns.Service(name)
	for _, condition := range types {
		meta.SetStatusCondition(&service.Status.Conditions, metav1.Condition{Type: condition, Status: metav1.ConditionTrue, Reason: "Test", Message: "app=old"})
	}
	must(t, ns.Client.Status().Update(t.Context(), service))
}

func TestUninstallEndsWorkInProgress(t *testing.T) {
	r := newRelease(t).install(t)
	replica := r.StartController(t, cluster.ControllerOptions{})
	ns := r.apps
	idle := kit.Service("idle", "app=idle")
	ns.Create(idle)
	placeholder, scheduled := ns.AwaitOurPod("idle"), scheduledPod(t, ns)
	ns.AwaitBacked("idle", metav1.ConditionTrue, "")
	must(t, replica.Stop())

	ns.Patch(placeholder, `{"metadata":{"annotations":{"`+kit.CreatedFor+`":null}}}`)
	ns.Annotate(idle, kit.SweepCutoff, "2020-01-01T00:00:00Z")
	setConditions(t, ns, "idle", kit.Serving, kit.Swept, kit.Yielded)

	_, err := servicepods(t.Context(), r.User, "uninstall", "--yes")
	must(t, err)
	wantNoTraces(t, ns)
	ns.AwaitGone(placeholder)
	wantUnscheduled(t, ns, scheduled)
}
