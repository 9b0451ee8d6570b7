package kit

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// StoredReplicas is the annotation with the count of a workload that was scaled down.
const StoredReplicas = "servicepods.io/replicas"

// ScalesDown gives a Service or a Namespace the deletion policy ScaleDown.
func ScalesDown(meta *metav1.ObjectMeta) { Annotation(DeletionPolicy, "ScaleDown")(meta) }

// Count spells the replicas of a Deployment or a StatefulSet, whether a CronJob is "active" or
// "suspended", and our annotations: "3", "0, was 3", "3, scheduled", "3, asked" or "0, asleep".
func Count(workload client.Object) string {
	var text string
	switch w := workload.(type) {
	case *appsv1.Deployment:
		text = fmt.Sprint(*w.Spec.Replicas)
	case *appsv1.StatefulSet:
		text = fmt.Sprint(*w.Spec.Replicas)
	case *batchv1.CronJob:
		text = map[bool]string{false: "active", true: "suspended"}[*w.Spec.Suspend]
	}
	if former, ok := workload.GetAnnotations()[StoredReplicas]; ok {
		text += ", was " + former
	}
	for _, mark := range [][2]string{{DeleteAfter, "scheduled"}, {SleepBy, "asked"}, {Asleep, "asleep"}} {
		if _, ok := workload.GetAnnotations()[mark[0]]; ok {
			text += ", " + mark[1]
		}
	}
	return text
}

// HasCount returns nil if the stored workload has this Count.
func (ns *Namespace) HasCount(workload client.Object, want string) error {
	now, err := ns.reread(workload)
	switch {
	case err != nil:
		return err
	case now == nil:
		return fmt.Errorf("%s is gone", workload.GetName())
	case Count(now) != want:
		return fmt.Errorf("the count of %s is %q, want %q", workload.GetName(), Count(now), want)
	}
	return nil
}

// AwaitCount waits for a workload to have this Count.
func (ns *Namespace) AwaitCount(workload client.Object, want string) {
	ns.t.Helper()
	Eventually(ns.t, "the count of "+workload.GetName(), func() error { return ns.HasCount(workload, want) })
}

// AssertCount is AwaitCount without the wait.
func (ns *Namespace) AssertCount(workload client.Object, want string) {
	ns.t.Helper()
	ns.must(ns.HasCount(workload, want))
}

// DeleteAndAwait deletes a Service, and returns once all that it called for was accepted.
func (ns *Namespace) DeleteAndAwait(service string, opts ...client.DeleteOption) {
	ns.t.Helper()
	stored := ns.Service(service)
	ns.Delete(stored, opts...)
	ns.AwaitGone(stored)
}
