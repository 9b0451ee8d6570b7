package faults

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

type tally struct {
	sweeps, deletions, creations                    int
	scheduled, cancelled                            int
	wrong, missed, duplicates, stuck                int
	scaleDowns, restores, wrongScalings, lostCounts int
	sleeps, wakes                                   int
}

// auditor replays one namespace.
type auditor struct {
	*tally
	t          *testing.T
	user       *user
	services   map[types.UID]*corev1.Service
	pods       map[types.UID]*corev1.Pod // those that are not being deleted
	deployment *appsv1.Deployment
	// moments holds each state of the Services since the last rest. The controller
	// cannot read Services and delete a pod in one step, so any of them may justify
	// a deletion; the pod is judged as it was when it was deleted.
	moments [][]*corev1.Service
	// lastMoments holds those of the round before.
	lastMoments [][]*corev1.Service
	// budgets holds each selector that the budget has had since the last rest, or nil for none.
	budgets []labels.Set
	// owed holds the pods, and the Deployment, that a Service has doomed without a break since its user
	// last changed it. None may be left when the controller says that it is done.
	owed map[types.UID]sets.Set[types.UID]
}

func audit(t *testing.T, u *user, versions []version, total *tally) {
	a := &auditor{
		tally: total, t: t, user: u, moments: [][]*corev1.Service{nil}, budgets: []labels.Set{nil},
		services: map[types.UID]*corev1.Service{}, pods: map[types.UID]*corev1.Pod{}, owed: map[types.UID]sets.Set[types.UID]{},
	}
	rests := u.rests
	for _, v := range slices.SortedFunc(slices.Values(versions), func(a, b version) int {
		return cmp.Compare(revision(a.GetResourceVersion()), revision(b.GetResourceVersion()))
	}) {
		for ; len(rests) > 0 && rests[0] < revision(v.GetResourceVersion()); rests = rests[1:] {
			a.lastMoments, a.moments = a.moments, a.moments[len(a.moments)-1:]
			a.budgets = a.budgets[len(a.budgets)-1:]
		}
		switch object := v.Object.(type) {
		case *corev1.Service:
			a.service(object, v.gone)
		case *appsv1.Deployment:
			a.deploymentChanged(object, v.gone, v.seen)
		case *policyv1.PodDisruptionBudget:
			if a.budgets = append(a.budgets, object.Spec.Selector.MatchLabels); v.gone {
				a.budgets[len(a.budgets)-1] = nil
			}
		case *corev1.Pod:
			a.pod(object, v.gone || object.DeletionTimestamp != nil, v.seen)
		}
		for uid, owed := range a.owed {
			a.owed[uid] = owed.Intersection(a.doomedBy(a.services[uid]))
		}
	}
	for _, s := range a.services {
		if s.DeletionTimestamp != nil && held(s) {
			a.fail(&a.stuck, s, "is stuck with our finalizer")
		}
	}
}

func (a *auditor) service(s *corev1.Service, gone bool) {
	before := a.services[s.UID]
	byUser := before == nil || !gone && !sameRequest(before, s)
	if !byUser && held(before) && !optedOut(before) &&
		(gone || !held(s) || s.Annotations[kit.OriginalSelector] != before.Annotations[kit.OriginalSelector]) {
		a.sweeps++
		for uid := range a.owed[s.UID] {
			if pod := a.pods[uid]; pod != nil {
				a.fail(&a.missed, s, "was let go before pod "+pod.Name+" was deleted")
			} else {
				a.fail(&a.missed, s, "was let go before the Deployment was scaled down")
			}
		}
	}
	a.services[s.UID] = s
	if gone {
		delete(a.services, s.UID)
		delete(a.owed, s.UID)
	}
	a.moments = append(a.moments, slices.Collect(maps.Values(a.services)))
	// Removing the last finalizer is the one write that the lock does not cover:
	// the API server checks the version, then deletes whatever is stored. So an
	// edit of a terminating Service may spare pods, but is not sure to doom more.
	if byUser && !gone && (before == nil || before.DeletionTimestamp == nil) {
		a.owed[s.UID] = a.doomedBy(s)
	}
}

// sameRequest reports whether two versions agree on all that the soak's users set.
func sameRequest(a, b *corev1.Service) bool {
	return maps.Equal(a.Spec.Selector, b.Spec.Selector) && maps.Equal(a.Labels, b.Labels) && reflect.DeepEqual(a.OwnerReferences, b.OwnerReferences) &&
		a.Annotations[kit.DeletionPolicy] == b.Annotations[kit.DeletionPolicy] && a.DeletionTimestamp.Equal(b.DeletionTimestamp)
}

// doomedBy leaves out a pod created in the very second of the Service's
// deletion: timestamps cannot say which came first, so either outcome is right.
// It also leaves out a pod that is scheduled, which is all that a delay asks for.
func (a *auditor) doomedBy(s *corev1.Service) sets.Set[types.UID] {
	doomed := sets.New[types.UID]()
	if a.owesScaleDown(s) {
		doomed.Insert(a.deployment.UID)
	}
	for _, pod := range a.pods {
		_, scheduled := scheduleOf(pod)
		budgeted, _ := a.budgeted(pod)
		if scheduled && schedules(s) || budgeted && s.Annotations[kit.DeletionPolicy] != "All" || slipMaySpare(s, pod.Labels, pod.CreationTimestamp) {
			continue
		}
		if !createdByUs(pod) && dooms(s, pod, a.moments[len(a.moments)-1]) && !pod.CreationTimestamp.Equal(s.DeletionTimestamp) {
			doomed.Insert(pod.UID)
		}
	}
	return doomed
}

func (a *auditor) pod(pod *corev1.Pod, deleted bool, seen time.Time) {
	before := a.pods[pod.UID]
	if deleted {
		delete(a.pods, pod.UID)
		if before != nil && !createdByUs(before) && !a.user.deleted.Has(pod.UID) {
			if a.deletions++; !a.justified(before, false) && !a.elapsed(before, seen) {
				a.fail(&a.wrong, pod, "was deleted, and the rules spare it")
			}
		}
		return
	}
	if before == nil && createdByUs(pod) {
		a.creations++
		for _, other := range a.pods {
			if createdByUs(other) && maps.Equal(other.Labels, pod.Labels) && metav1.IsControlledBy(other, &metav1.ObjectMeta{UID: pod.OwnerReferences[0].UID}) {
				a.fail(&a.duplicates, pod, "duplicates "+other.Name)
			}
		}
	}
	if before != nil && before.Annotations[kit.DeleteAfter] != pod.Annotations[kit.DeleteAfter] {
		a.rescheduled(before, pod)
	}
	a.pods[pod.UID] = pod
}

func (a *auditor) rescheduled(before, pod *corev1.Pod) {
	if _, scheduled := scheduleOf(pod); scheduled {
		if a.scheduled++; !a.justified(before, true) {
			a.fail(&a.wrong, pod, "was scheduled for deletion, and the rules spare it")
		}
		return
	}
	was, _ := scheduleOf(before)
	budgeted, _ := a.budgeted(before)
	calledOff := func(services []*corev1.Service) bool {
		s := was.unrecorded(services)
		return was.reprieved(before, services) || budgeted && (was.Policy != "All" || s != nil) ||
			s != nil && (!dooms(s, before, services) || slipMaySpare(s, before.Labels, before.CreationTimestamp))
	}
	if a.cancelled++; !slices.ContainsFunc(a.moments, calledOff) {
		a.fail(&a.missed, pod, "had its deletion cancelled for no reason")
	}
}

// elapsed reports whether a pod's scheduled deletion was due, and still held.
func (a *auditor) elapsed(pod *corev1.Pod, now time.Time) bool {
	s, scheduled := scheduleOf(pod)
	_, budgeted := a.budgeted(pod)
	holds := func(services []*corev1.Service) bool {
		return !s.reprieved(pod, services) && s.unrecorded(services) == nil
	}
	return scheduled && !now.Before(s.Time) && (!budgeted || s.Policy == "All") && slices.ContainsFunc(a.moments, holds)
}

func (a *auditor) justified(pod *corev1.Pod, scheduled bool) bool {
	_, budgeted := a.budgeted(pod)
	return slices.ContainsFunc(a.moments, func(services []*corev1.Service) bool {
		return slices.ContainsFunc(services, func(s *corev1.Service) bool {
			return schedules(s) == scheduled && dooms(s, pod, services) && (!budgeted || s.Annotations[kit.DeletionPolicy] == "All")
		})
	})
}

func (a *auditor) fail(count *int, object client.Object, what string) {
	*count++
	a.t.Errorf("%s at resource version %s %s", client.ObjectKeyFromObject(object), object.GetResourceVersion(), what)
	for _, services := range a.moments {
		a.t.Log("at one moment since the last rest:")
		for _, s := range services {
			a.t.Logf("  %s at %s: selector %v, labels %v, annotations %v, deleted %v, finalizers %v",
				s.Name, s.ResourceVersion, s.Spec.Selector, s.Labels, s.Annotations, s.DeletionTimestamp, s.Finalizers)
		}
	}
	a.t.Logf("its labels were %v, annotations %v, owners %d", object.GetLabels(), object.GetAnnotations(), len(object.GetOwnerReferences()))
}
