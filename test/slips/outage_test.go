package slips

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/kit"
)

func TestSlipsDuringAnOutage(t *testing.T) {
	var end func()
	kit.SideBySide(t, map[string]kit.Scenario{
		"a pod made after the change":          madeAfter(func(ns *kit.Namespace) { ns.SetSelector("web", "app=new") }),
		"a pod made after the selector's end":  madeAfter(func(ns *kit.Namespace) { ns.Patch(kit.Service("web", ""), `{"spec":{"selector":null}}`) }),
		"a workload made after the change":     workloadMadeAfter,
		"a change that cannot be recorded":     unrecordedChange,
		"a stale original-selector":            staleOriginal,
		"a stale one that cannot be corrected": staleAndRefused,
		"a typo":                               typoWhileDown,
	}, func() { end = env.Outage(t) }, func() { end() })
}

func madeAfter(retire func(*kit.Namespace)) kit.Scenario {
	return func(t *testing.T, during func(func())) {
		ns := env.Namespace(t)
		old, later := kit.Pod("old", "app=old"), kit.Pod("later", "app=old")
		ns.Create(old, kit.Service("web", "app=old"))
		ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
		during(func() {
			retire(ns)
			ns.AwaitNextSecond()
			ns.Create(later)
			assertPlanKeeps(t, ns, later.Name, createdLater, "")
			statusOf(t, ns).assertKeeps(t, later.Name, createdLater)
		})
		awaitSpared(t, ns, later, createdLater)
		ns.AwaitEvent("web", "DeletionScheduled", "Pod old")
		scheduleOf(t, ns, old)
	}
}

func workloadMadeAfter(t *testing.T, during func(func())) {
	ns := env.Namespace(t, kit.ScalesDown)
	old, later := kit.Deployment("old", "app=old,track=old", 1), kit.Deployment("later", "app=old,track=later", 1)
	ns.Create(old, kit.Service("web", "app=old"))
	ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
	during(func() {
		ns.SetSelector("web", "app=new")
		ns.AwaitNextSecond()
		ns.Create(later)
	})
	ns.AwaitSelector("web")
	ns.AwaitEvent("web", "WorkloadsSpared", "Deployment later", "("+createdLater.name+")")
	ns.AssertCount(later, "1")
	ns.AssertCount(old, "1, scheduled")
}

// The delay is short, so that the old pod is overdue while the change is not recorded.
func unrecordedChange(t *testing.T, during func(func())) {
	ns := env.Namespace(t, kit.Annotation(kit.DeletionDelay, "1s"))
	old, later := kit.Pod("old", "app=old"), kit.Pod("later", "app=old")
	ns.Create(old, kit.Service("web", "app=old"))
	ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
	policy := ns.RefuseOurUpdates(nil)
	ns.SetSelector("web", "app=new")
	ns.AwaitEvent("web", "Warning UpdateFailed", kit.Refusal)
	ns.AwaitNextSecond()
	ns.Create(later)

	during(func() {})

	deleted.awaitPreview(t, ns, "keeps 1 "+createdLater.text)
	ns.Settle()
	policy.AwaitRetries("web")
	ns.AssertKept(old)
	ns.AssertSpared(later)

	policy.Lift("web")
	ns.AwaitGone(old)
	awaitSpared(t, ns, later, createdLater)
}

// importAndJoin makes a Service from an edited export, in a namespace that then opts in.
func importAndJoin(ns *kit.Namespace) {
	service := kit.Service("web", "app=new", kit.Annotation(kit.OriginalSelector, "app=old"))
	service.Finalizers = []string{kit.Finalizer}
	ns.Create(service)
	ns.Patch(ns.Object(), `{"metadata":{"labels":{"`+kit.Enabled+`":null}}}`)
}

func optedOutWithAPod(t *testing.T, opts ...kit.Option) (*kit.Namespace, *corev1.Pod) {
	ns, pod := env.Namespace(t, append(opts, kit.Label(kit.Enabled, "false"))...), kit.Pod("stranger", "app=old")
	ns.Create(pod)
	return ns, pod
}

func staleOriginal(t *testing.T, during func(func())) {
	ns, pod := optedOutWithAPod(t, kit.ScalesDown)
	worker := kit.StatefulSet("worker", "app=old,track=worker", 1)
	worker.Spec.ServiceName = ""
	// Its pod is never made, so the events count the bare one alone.
	worker.Spec.Template.Spec.PriorityClassName = "absent"
	ns.Create(worker)
	during(func() {
		importAndJoin(ns)
		assertPlanKeeps(t, ns, pod.Name, neverSelected, "")
		statusOf(t, ns).assertKeeps(t, pod.Name, neverSelected)
	})
	ns.AwaitSelector("web")
	awaitSpared(t, ns, pod, neverSelected)
	ns.AwaitEvent("web", "WorkloadsSpared", "StatefulSet worker", "("+neverSelected.name+")")
	ns.AssertCount(worker, "1")
}

func staleAndRefused(t *testing.T, during func(func())) {
	ns, pod := optedOutWithAPod(t, deletion("All"))
	ns.RefuseOurUpdates(nil)
	during(func() { importAndJoin(ns) })
	ns.AwaitEvent("web", "Warning UpdateFailed", kit.Refusal)
	deleted.awaitPreview(t, ns, "keeps 1 "+neverSelected.text)
	ns.AssertSpared(pod)
}

func typoWhileDown(t *testing.T, during func(func())) {
	ns := env.Namespace(t)
	pod := kit.Pod("notebook", "app=notebook")
	ns.Create(pod, kit.Service("web", "app=notebook"))
	ns.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
	during(func() {
		ns.SetSelector("web", "app=notebok")
		statusOf(t, ns).assertKeeps(t, pod.Name, typo)
	})
	ns.AwaitSelector("web")
	awaitSpared(t, ns, pod, typo)
}
