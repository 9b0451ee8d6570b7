package slips

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// It comes first, and turns parallel only when its minute has begun, so that all
// the other tests run in that minute.
func TestWhatWasMeantGoesAMinuteLater(t *testing.T) {
	changed, removed := env.Namespace(t), env.Namespace(t)
	changed.Create(kit.Pod("nginx", "app=nginx"), kit.Service("web", "app=nginx"))
	removed.Kubectl("", "run", "web", "--image=app.invalid/app:1", "--port=80", "--expose")
	pods := map[*kit.Namespace]*corev1.Pod{changed: kit.Pod("nginx", ""), removed: kit.Pod("web", "")}
	for ns, pod := range pods {
		// The pod stays to show when it was deleted.
		ns.Patch(pod, `{"metadata":{"finalizers":["test.servicepods.io/hold"]}}`)
	}
	const (
		ofChange   = "servicepods: web: deletes 1 pod (nginx) in 1m3s; to keep it, restore the selector or annotate it servicepods.io/keep=true"
		ofDeletion = "servicepods: web: deletes 1 pod (web) in 1m; to keep it, restore the Service or annotate it servicepods.io/keep=true"
	)
	change("app=nginx2").awaitPreview(t, changed, "would delete 1 pod (nginx) in 1m3s; to keep it")
	deleted.awaitPreview(t, removed, "would delete 1 pod (web) in 1m; to keep it")

	start := time.Now()
	must(t, kit.Lacking(deleted.carryOut(t, removed), ofDeletion))
	must(t, kit.Lacking(change("app=nginx2").carryOut(t, changed), ofChange))
	changed.AwaitOurPod("web")
	for ns, pod := range pods {
		if at := scheduleOf(t, ns, pod).Time; at.Before(start.Add(time.Minute)) || at.After(time.Now().Add(time.Minute+time.Second)) {
			t.Errorf("%s is to go at %s, want a minute after %s", pod.Name, at, start)
		}
		ns.AssertKept(pod)
	}

	t.Parallel()
	for ns, pod := range pods {
		due := kit.ScheduleOf(pod).Time
		kit.Eventually(t, "the deletion of "+pod.Name, func() error {
			if must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(pod), pod)); pod.DeletionTimestamp == nil {
				return errors.New("it is running")
			}
			return nil
		})
		if at := pod.DeletionTimestamp.Add(-time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second); at.Before(due) {
			t.Errorf("%s was deleted at %s, and due at %s", pod.Name, at, due)
		}
	}
}

func TestThereIsTimeToUndo(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		slipAndUndo func(*testing.T, *kit.Namespace, *corev1.Pod)
		reason      string
	}{
		"replace --force": {func(t *testing.T, ns *kit.Namespace, _ *corev1.Pod) {
			ns.Kubectl(kit.JSON(t, kit.Service("web", "app=db")), "replace", "--force", "--filename=-")
		}, "SelectedByOtherService"},
		"the selector is restored": {func(t *testing.T, ns *kit.Namespace, _ *corev1.Pod) {
			change("app=other").carryOut(t, ns)
			change("app=db").carryOut(t, ns)
		}, "SelectedByOtherService"},
		"keep": {func(t *testing.T, ns *kit.Namespace, pod *corev1.Pod) {
			deleted.carryOut(t, ns)
			ns.Annotate(pod, kit.Keep, "true")
		}, "Keep"},
		"a budget": {func(t *testing.T, ns *kit.Namespace, _ *corev1.Pod) {
			deleted.carryOut(t, ns)
			ns.Create(kit.Budget("db", "app=db"))
		}, budgeted.name},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			pod := kit.Pod("db", "app=db")
			ns.Create(pod, kit.Service("web", "app=db"))
			ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
			c.slipAndUndo(t, ns, pod)
			awaitCancelled(t, ns, pod, c.reason)
		})
	}
}

func TestReplacingAServiceStopsNoWorkload(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown)
	web := kit.Deployment("web", "app=web", 1)
	ns.Create(web, kit.Service("web", "app=web"))
	deleted.awaitPreview(t, ns, "would scale Deployment web to zero in 1m; to keep it, restore the Service")

	ns.Kubectl(kit.JSON(t, kit.Service("web", "app=web")), "replace", "--force", "--filename=-")
	ns.AwaitEvent("web", "Normal ScaleDownCancelled")
	ns.AssertCount(web, "1")
}
