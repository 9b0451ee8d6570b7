package state

import (
	"iter"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/marks"
)

// Scale is what it takes to scale a workload. Only a Deployment or a StatefulSet
// that has no controller and is not being deleted has one. Its Sleeper has its version and its keep mark.
type Scale struct {
	Created  time.Time
	Replicas int32
	// Template holds the labels of its pod template, and none that a controller adds.
	Template labelset.Set
	// WakeReplicas and LastReplicas are the annotations of those names, or 0. WakeProblem
	// says why the first is not followed, if it is invalid.
	WakeReplicas, LastReplicas int32
	WakeProblem                string
	// Subdomain is the Service under whose name a StatefulSet's members have theirs.
	Subdomain    string
	FirstOrdinal int32

	// LosesClaims means that a scale-down deletes its pods' volume claims.
	LosesClaims bool
	// HasFormer means that it has the annotation marks.Replicas. Former is the count
	// in it, or 0 if that cannot be read.
	HasFormer bool
	Former    int32
	// Schedule is nil unless a scale-down of this very workload is pending.
	Schedule *marks.Schedule
	// OwnsReplicas means that spec.replicas belongs to our field manager.
	OwnsReplicas bool
}

func (w *Workload) readScale(object metav1.Object, replicas *int32, template *corev1.PodTemplateSpec) {
	if object.GetDeletionTimestamp() != nil {
		return
	}
	scale := &Scale{
		Replicas: ptr.Deref(replicas, 1), Template: labelset.From(template.Labels),
		Created: object.GetCreationTimestamp().Time, OwnsReplicas: weOwn(object, replicasField),
	}
	if scale.Template == w.labels {
		scale.Template = w.labels // one copy of the text
	}
	scale.Former, scale.HasFormer = marks.ReadReplicas(object.GetAnnotations(), marks.Replicas)
	scale.LastReplicas, _ = marks.ReadReplicas(object.GetAnnotations(), marks.LastReplicas)
	// A Deployment's annotations are copied to its ReplicaSet, and `kubectl rollout undo`
	// copies them back. That schedule names the right UID, but may have been called off.
	// On an object whose managedFields were cleared, the API server tracks no owner.
	if weOwn(object, scheduleField) || len(object.GetManagedFields()) == 0 {
		scale.Schedule = marks.ReadWorkloadSchedule(object.GetAnnotations(), object.GetUID())
	}
	var err error
	if scale.WakeReplicas, err = marks.ReadWakeReplicas(object.GetAnnotations()); err != nil {
		scale.WakeProblem = err.Error()
	}
	switch {
	case !w.Owner.Exists():
		w.Scale = scale
	case scale.Schedule != nil:
		w.adopted = scale
	}
}

// IsScaledDown reports whether the workload is at zero, with a count to come back to.
func (w *Workload) IsScaledDown() bool {
	return w.Scale != nil && w.Scale.Replicas == 0 && w.Scale.Former > 0
}

// Marked returns the workload if it has something of ours, and otherwise nil. The
// result has a Scale even if it has gained a controller, so that its Schedule can be removed.
func (w *Workload) Marked() *Workload {
	switch s := w.Scale; {
	case w.adopted != nil:
		marked := *w
		marked.Scale, marked.adopted = w.adopted, nil
		return &marked
	case s != nil && (s.HasFormer || s.Schedule != nil || s.OwnsReplicas):
		return w
	}
	return nil
}

// MarkedWorkloads yields what Marked returns of each workload.
func (ix *Index) MarkedWorkloads() iter.Seq[*Workload] { return maps.Values(ix.markedWorkloads) }

// HasMarkedWorkloads reports whether any workload has something of ours.
func (ix *Index) HasMarkedWorkloads() bool { return len(ix.markedWorkloads) > 0 }

// ZeroedFrom returns the count that a workload at zero had before, or 0 if this Index never saw that.
func (ix *Index) ZeroedFrom(w *Workload) int32 { return ix.zeroedFrom[w.Key()] }

// noteZeroing is told of each change to a workload. Either record may be nil.
func (ix *Index) noteZeroing(old, updated Record) {
	before, existed := old.(*Workload)
	after, exists := updated.(*Workload)
	switch {
	case !existed || before.Scale == nil:
	case !exists || after.Scale == nil || after.Scale.Replicas > 0 || after.Sleeper.UID != before.Sleeper.UID:
		delete(ix.zeroedFrom, before.Key())
	case before.Scale.Replicas > 0:
		if ix.zeroedFrom == nil {
			ix.zeroedFrom = map[Key]int32{}
		}
		ix.zeroedFrom[before.Key()] = before.Scale.Replicas
	}
}

// WorkloadOf returns the workload that people scale to change a pod, or nil.
func (ix *Index) WorkloadOf(pod *Pod) *Workload {
	w := named[*Workload](ix, pod.Owner.Kind(), pod.Owner.Name())
	if w != nil && w.IsGenerated() {
		return named[*Workload](ix, w.Owner.Kind(), w.Owner.Name())
	}
	return w
}

// Runs reports whether a pod is a Deployment's or a StatefulSet's. Where the selectors
// of two Deployments overlap, a pod counts for both.
func (w *Workload) Runs(pod *Pod) bool {
	owned := w.Kind == KindDeployment && pod.Owner.Kind() == KindReplicaSet || pod.Owner.Kind() == w.Kind && pod.Owner.Name() == w.Name
	return owned && w.Selector.matches(pod.Labels)
}

// PodSelector is a label selector with which to list the pods that the workload Runs.
func (w *Workload) PodSelector() string {
	switch m := w.Selector; {
	case m.expressions != nil:
		return m.expressions.String()
	case len(m.oneOf) == 1:
		return string(m.oneOf[0])
	}
	return ""
}

// unversioned returns the workload without what each write to it changes.
func (w *Workload) unversioned() *Workload {
	workload := *w
	// One that is adopted keeps its version, for the moment until its Schedule goes.
	if w.Sleeper != nil && w.adopted == nil {
		workload.Sleeper = new(*w.Sleeper)
		workload.Sleeper.ResourceVersion = ""
	}
	return &workload
}
