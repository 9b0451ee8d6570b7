package state

import (
	"cmp"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"servicepods.io/servicepods/internal/marks"
)

// Sleeper is what it takes to put a workload to sleep and to wake it. Each Deployment,
// StatefulSet and CronJob that is not being deleted has one.
type Sleeper struct {
	UID             types.UID
	ResourceVersion string
	// Stopped means that it is scaled to zero or suspended, by whomever.
	Stopped bool
	// Keep is the mark on the workload or on its template.
	Keep marks.KeepMark
	// LosesData means that its pods have an emptyDir and no claim.
	LosesData bool
	// OwnsSuspend means that a CronJob's spec.suspend belongs to our field manager.
	OwnsSuspend bool
	// Revision changes with each rollout.
	Revision string
	// MilliCPU and MemoryBytes are what the containers of one pod request.
	MilliCPU, MemoryBytes int64

	// Asleep and Woken are the annotations of those names, or nil.
	Asleep, Woken *marks.Sleep
	// SleepBy is nil unless someone has asked that it sleep. A time that cannot be read has passed.
	SleepBy *time.Time
}

// LastSleep is the one that is under way, or else the one before, or nil.
func (s *Sleeper) LastSleep() *marks.Sleep { return cmp.Or(s.Asleep, s.Woken) }

func newSleeper(object metav1.Object, template *corev1.PodTemplateSpec, stopped bool, revision string) *Sleeper {
	if object.GetDeletionTimestamp() != nil {
		return nil
	}
	annotations, volumes := object.GetAnnotations(), template.Spec.Volumes
	s := &Sleeper{
		UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(), Stopped: stopped, Revision: revision,
		Keep:   cmp.Or(marks.ReadKeep(object.GetLabels(), annotations), marks.ReadKeep(template.Labels, template.Annotations)),
		Asleep: marks.ReadSleep(annotations, marks.Asleep), Woken: marks.ReadSleep(annotations, marks.Woken),
		LosesData: slices.ContainsFunc(volumes, func(v corev1.Volume) bool { return v.EmptyDir != nil }) &&
			!slices.ContainsFunc(volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil }),
	}
	if text, asked := annotations[marks.SleepBy]; asked {
		deadline, _ := time.Parse(time.RFC3339, text)
		s.SleepBy = new(deadline.UTC())
	}
	for _, c := range slices.Concat(template.Spec.Containers, slices.DeleteFunc(slices.Clone(template.Spec.InitContainers), func(c corev1.Container) bool { return !isSidecar(&c) })) {
		// A limit with no request is the request too.
		request := func(name corev1.ResourceName) int64 {
			quantity, requested := c.Resources.Requests[name]
			if !requested {
				quantity = c.Resources.Limits[name]
			}
			return quantity.MilliValue()
		}
		s.MilliCPU, s.MemoryBytes = s.MilliCPU+request(corev1.ResourceCPU), s.MemoryBytes+request(corev1.ResourceMemory)/1000
	}
	return s
}

// IsAsleep reports whether we stopped the workload, and nobody has started it since.
func (w *Workload) IsAsleep() bool {
	return w.Sleeper != nil && w.Sleeper.Asleep != nil && w.Sleeper.Stopped
}

// Count is the replicas that a workload with a Scale has, or had before it was put to sleep.
func (w *Workload) Count() int32 {
	if w.IsAsleep() {
		return max(w.Sleeper.Asleep.Replicas, 1)
	}
	return w.Scale.Replicas
}

// CountAfterSleep is what a workload that IsAsleep wakes to. It is 0 for a CronJob.
func (w *Workload) CountAfterSleep() int32 {
	if w.Kind == KindCronJob {
		return 0
	}
	return cmp.Or(ptr.Deref(w.Scale, Scale{}).WakeReplicas, w.Sleeper.Asleep.Replicas, 1)
}

// hasSleepMarks reports whether the workload has anything that a sleep leaves on it.
func (w *Workload) hasSleepMarks() bool {
	s := w.Sleeper
	return s != nil && (s.Asleep != nil || s.Woken != nil || s.SleepBy != nil || s.OwnsSuspend)
}

// Version returns what a write to the workload names. It is empty for a kind that we never write to.
func (w *Workload) Version() (types.UID, string) {
	if w.Sleeper == nil {
		return "", ""
	}
	return w.Sleeper.UID, w.Sleeper.ResourceVersion
}

// Sleepers returns the workloads that have a Sleeper. CronJobs come first, so that none
// starts a Job while the rest are being stopped.
func (ix *Index) Sleepers() []*Workload {
	var found []*Workload
	for _, kind := range []Kind{KindCronJob, KindDeployment, KindStatefulSet} {
		found = append(found, slices.SortedFunc(all[*Workload](ix, kind), CompareWorkloads)...)
	}
	return slices.DeleteFunc(found, func(w *Workload) bool { return w.Sleeper == nil })
}

// HasSleepMarks reports whether any workload has something that a sleep leaves on it, or has lost that.
func (ix *Index) HasSleepMarks() bool { return len(ix.sleepMarked)+len(ix.lostSleeps) > 0 }

// Jobs yields every Job.
func (ix *Index) Jobs() iter.Seq[*Workload] { return all[*Workload](ix, KindJob) }

// Pods yields every pod.
func (ix *Index) Pods() iter.Seq[*Pod] { return all[*Pod](ix, KindPod) }
