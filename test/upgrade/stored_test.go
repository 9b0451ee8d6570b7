//go:build upgrade

package upgrade

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// storedState has the second release write each thing that the first did not know.
var storedState = map[string]scenario{
	"pods' schedules": func(t *testing.T, env *kit.Env, upgrade func(func())) {
		ns := env.Namespace(t, kit.Annotation(kit.DeletionDelay, "1h"))
		due, later, claimed := kit.Pod("due", "app=web"), kit.Pod("later", "app=web"), kit.Pod("claimed", "app=web,pod=claimed")
		ns.Create(due, later, claimed, kit.Service("web", "app=web"))
		ns.DeleteAndAwait("web")
		before := storedSchedule(t, ns, later)

		upgrade(func() {
			bringForward(t, ns, due)
			bringForward(t, ns, claimed)
			ns.Create(kit.Service("claims", "pod=claimed"))
		})

		ns.AwaitGone(due)
		ns.AwaitEvent("claimed", "DeletionCancelled")
		ns.AssertSpared(claimed)
		ns.AssertKept(later)
		if after := storedSchedule(t, ns, later); after != before {
			t.Errorf("the schedule was %s, and is %s", before, after)
		}
	},
	"workloads' schedules": func(t *testing.T, env *kit.Env, upgrade func(func())) {
		ns := env.Namespace(t, kit.ScalesDown, kit.Annotation(kit.DeletionDelay, "1h"))
		due, later := kit.Deployment("due", "app=web,track=due", 2), kit.Deployment("later", "app=web,track=later", 1)
		ns.Create(due, later, kit.Service("web", "app=web"))
		ns.AwaitReadyPods("app=web", 3)
		ns.DeleteAndAwait("web")

		upgrade(func() { bringForward(t, ns, due) })

		ns.AwaitCount(due, "0, was 2")
		ns.AssertCount(later, "1, scheduled")
	},
	"a stored count": func(t *testing.T, env *kit.Env, upgrade func(func())) {
		ns := env.Namespace(t, kit.ScalesDown)
		web := kit.Deployment("web", "app=web", 2)
		ns.Create(web, kit.Service("web", "app=web"))
		ns.AwaitReadyPods("app=web", 2)
		ns.DeleteAndAwait("web")
		ns.AssertCount(web, "0, was 2")

		upgrade(func() {})

		ns.AssertCount(web, "0, was 2")
		ns.Create(kit.Service("web", "app=web"))
		ns.AwaitCount(web, "2")
	},
	"a cutoff":          storedCutoff,
	"a Swept condition": storedSwept,
}

// storedCutoff stops a sweep under All after its deletions, with the cutoff as its only record.
func storedCutoff(t *testing.T, env *kit.Env, upgrade func(func())) {
	ns := env.Namespace(t, kit.Annotation(kit.DeletionPolicy, "All"))
	leftOver := kit.Pod("left-over", "app=old", kit.Annotation(kit.Keep, "true"))
	ns.Create(leftOver, kit.Deployment("old", "app=old,kind=deployed", 1), kit.Service("web", "app=old"))
	first := &ns.AwaitReadyPods("kind=deployed", 1)[0]
	ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
	policy := ns.RefuseOurUpdates(func(next *corev1.Service, status bool) bool {
		return status && swept(next) || next.Annotations[kit.OriginalSelector] != "app=old"
	})
	ns.SetSelector("web", "app=new")
	ns.AwaitGone(first)
	replacement := &ns.AwaitReadyPods("kind=deployed", 1)[0]

	upgrade(func() {
		if service := hideTimeOfChange(ns); service.Annotations[kit.SweepCutoff] == "" || swept(service) {
			t.Fatalf("the old release left the annotations %v and the conditions %v", service.Annotations, service.Status.Conditions)
		}
		ns.Annotate(leftOver, kit.Keep, "false")
		policy.Lift("web")
	})

	awaitNoRecordOfTheSweep(t, ns)
	ns.AwaitGone(leftOver)
	ns.AssertSpared(replacement)
}

func storedSwept(t *testing.T, env *kit.Env, upgrade func(func())) {
	ns := env.Namespace(t)
	old, later := kit.Pod("old", "app=old"), kit.Pod("later", "app=old")
	ns.Create(old, kit.Service("web", "app=old"))
	ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
	policy := ns.RefuseOurUpdates(func(_ *corev1.Service, status bool) bool { return !status })
	ns.SetSelector("web", "app=new")
	ns.AwaitGone(old)
	kit.Eventually(t, "the condition "+kit.Swept, func() error {
		if !swept(ns.Service("web")) {
			return errors.New("there is none")
		}
		return nil
	})
	ns.Create(later)

	upgrade(func() {
		hideTimeOfChange(ns)
		policy.Lift("web")
	})

	awaitNoRecordOfTheSweep(t, ns)
	ns.AssertSpared(later)
}

func swept(service *corev1.Service) bool {
	return meta.FindStatusCondition(service.Status.Conditions, kit.Swept) != nil
}

// hideTimeOfChange writes as the field manager that changed the selector. No pod is
// then newer than its entry, so only what the old release stored can spare one.
func hideTimeOfChange(ns *kit.Namespace) *corev1.Service {
	service := kit.Service("web", "")
	ns.Annotate(service, "example.com/note", "later")
	return service
}

func awaitNoRecordOfTheSweep(t *testing.T, ns *kit.Namespace) {
	t.Helper()
	kit.Eventually(t, "the cutoff and the condition to go", func() error {
		if service := ns.AwaitSelector("web"); metav1.HasAnnotation(service.ObjectMeta, kit.SweepCutoff) || swept(service) {
			return errors.New("one is there")
		}
		return nil
	})
}

func storedSchedule(t *testing.T, ns *kit.Namespace, object client.Object) string {
	t.Helper()
	must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
	if kit.ScheduleOf(object) == nil {
		t.Fatalf("%s is not scheduled: its annotations are %v", object.GetName(), object.GetAnnotations())
	}
	return object.GetAnnotations()[kit.DeleteAfter]
}

// bringForward stands in for the passing of a long delay, and leaves the rest as it was written.
// A workload's schedule counts only while it belongs to our field manager.
func bringForward(t *testing.T, ns *kit.Namespace, object client.Object) {
	t.Helper()
	var fields map[string]any
	must(t, json.Unmarshal([]byte(storedSchedule(t, ns, object)), &fields))
	fields["time"] = time.Now().UTC().Format(time.RFC3339)
	text, err := json.Marshal(fields)
	must(t, err)
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, kit.DeleteAfter, text)
	must(t, ns.Client.Patch(t.Context(), object, client.RawPatch(types.MergePatchType, patch), client.FieldOwner("servicepods")))
}
