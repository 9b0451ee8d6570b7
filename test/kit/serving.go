package kit

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AwaitServing is AwaitBacked for the Serving condition.
func (ns *Namespace) AwaitServing(service string, status metav1.ConditionStatus, reason string, parts ...string) metav1.Condition {
	ns.t.Helper()
	return ns.awaitCondition(service, Serving, status, reason, parts)
}

// ReportUnmounted says, as the kubelet of a pod's node would, that it has waited this long for its volumes.
func (ns *Namespace) ReportUnmounted(pod *corev1.Pod, waited time.Duration) {
	ns.t.Helper()
	before := pod.DeepCopy()
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse, LastTransitionTime: metav1.NewTime(time.Now().Add(-waited))},
	}
	ns.must(ns.Client.Status().Patch(ns.t.Context(), pod, client.MergeFrom(before)))
}

// ConditionWrites starts to follow a Service. The function that it returns lists the
// conditions of each version since, as "Backed's reason/Serving's reason".
func (ns *Namespace) ConditionWrites(t testing.TB, name string) func() []string {
	t.Helper()
	watcher, err := ns.env.Clientset.CoreV1().Services(ns.Name).Watch(t.Context(), metav1.SingleObject(ns.Service(name).ObjectMeta))
	ns.must(err)
	t.Cleanup(watcher.Stop)
	return func() []string {
		t.Helper()
		// A watch delivers in order, so a write of the test's own marks the end.
		const end = "test.servicepods.io/end-of-watch"
		ns.Annotate(Service(name, ""), end, "true")
		var writes []string
		for event := range watcher.ResultChan() {
			service, ok := event.Object.(*corev1.Service)
			if !ok || event.Type != watch.Modified {
				break
			}
			if metav1.HasAnnotation(service.ObjectMeta, end) {
				return writes
			}
			writes = append(writes, fmt.Sprintf("%s/%s", reasonOf(service, Backed), reasonOf(service, Serving)))
		}
		t.Fatalf("the watch of %s ended early", name)
		return nil
	}
}

func reasonOf(service *corev1.Service, conditionType string) string {
	if c := meta.FindStatusCondition(service.Status.Conditions, conditionType); c != nil {
		return c.Reason
	}
	return ""
}
