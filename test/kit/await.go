package kit

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AwaitOurPod waits until servicepods has exactly one pod for the Service, and
// it matches the current selector.
func (ns *Namespace) AwaitOurPod(service string) *corev1.Pod {
	ns.t.Helper()
	var pods []corev1.Pod
	Eventually(ns.t, "one pod created for "+service, func() error {
		selector := labels.SelectorFromSet(ns.Service(service).Spec.Selector)
		if pods = ns.OurPods(service); len(pods) != 1 || !selector.Matches(labels.Set(pods[0].Labels)) {
			return fmt.Errorf("pods %v, selector %s", Names(pods), selector)
		}
		return nil
	})
	return &pods[0]
}

// AwaitReadyPods waits until exactly n pods match selector, all of them ready.
func (ns *Namespace) AwaitReadyPods(selector string, n int) []corev1.Pod {
	ns.t.Helper()
	var pods []corev1.Pod
	Eventually(ns.t, fmt.Sprintf("%d ready pods with %s", n, selector), func() error {
		pods = ns.Pods(selector)
		if unready := slices.DeleteFunc(slices.Clone(pods), IsReady); len(pods) != n || len(unready) > 0 {
			return fmt.Errorf("pods %v, of which %v are not ready", Names(pods), Names(unready))
		}
		return nil
	})
	return pods
}

// IsReady goes by the pod's condition alone.
func IsReady(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// AwaitSelector waits until the Service is enrolled and original-selector is
// its selector, and nothing that it scheduled is overdue. By then every deletion
// for an earlier selector was accepted, or is scheduled for later.
func (ns *Namespace) AwaitSelector(service string) *corev1.Service {
	ns.t.Helper()
	var s *corev1.Service
	Eventually(ns.t, "the selector of "+service+" to be acted on", func() error {
		s = ns.Service(service)
		if !slices.Contains(s.Finalizers, Finalizer) || s.Annotations[OriginalSelector] != labels.Set(s.Spec.Selector).String() {
			return fmt.Errorf("finalizers %v, annotations %v", s.Finalizers, s.Annotations)
		}
		return ns.nothingOverdue(service)
	})
	return s
}

// nothingOverdue names a pod or a workload that the Service has scheduled for a time that has passed.
func (ns *Namespace) nothingOverdue(service string) error {
	for _, list := range []client.ObjectList{&corev1.PodList{}, &appsv1.DeploymentList{}, &appsv1.StatefulSetList{}} {
		if err := ns.Client.List(ns.t.Context(), list); err != nil {
			return err
		}
		err := meta.EachListItem(list, func(item runtime.Object) error {
			object := item.(client.Object)
			if s := ScheduleOf(object); s != nil && s.Service == service && !s.Time.After(time.Now()) && object.GetDeletionTimestamp() == nil {
				return fmt.Errorf("%T %s was due at %s", object, object.GetName(), s.Time)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Schedule is what a delete-after annotation says.
type Schedule struct {
	Time                time.Time
	Service, Selector   string
	PodUID, WorkloadUID types.UID
}

// ScheduleOf returns nil if the object has no delete-after annotation that was written for it.
func ScheduleOf(object client.Object) *Schedule {
	var s Schedule
	if json.Unmarshal([]byte(object.GetAnnotations()[DeleteAfter]), &s) != nil || cmp.Or(s.PodUID, s.WorkloadUID) != object.GetUID() {
		return nil
	}
	return &s
}

// AwaitBacked waits for the Service's Backed condition to have this status and
// reason ("" for any), and a message that contains each of parts.
func (ns *Namespace) AwaitBacked(service string, status metav1.ConditionStatus, reason string, parts ...string) metav1.Condition {
	ns.t.Helper()
	return ns.awaitCondition(service, Backed, status, reason, parts)
}

func (ns *Namespace) awaitCondition(service, conditionType string, status metav1.ConditionStatus, reason string, parts []string) metav1.Condition {
	ns.t.Helper()
	var c *metav1.Condition
	Eventually(ns.t, fmt.Sprintf("%s to have %s=%s %s %q", service, conditionType, status, reason, parts), func() error {
		if c = meta.FindStatusCondition(ns.Service(service).Status.Conditions, conditionType); c == nil {
			return errors.New("no condition")
		}
		if c.Status != status || reason != "" && c.Reason != reason || !containsAll(c.Message, parts) {
			return fmt.Errorf("the condition is %s %s: %s", c.Status, c.Reason, c.Message)
		}
		return nil
	})
	return *c
}

// AwaitEvent waits for an event about the named object whose "Type Reason: note"
// contains each of parts.
func (ns *Namespace) AwaitEvent(regarding string, parts ...string) eventsv1.Event {
	ns.t.Helper()
	var found eventsv1.Event
	Eventually(ns.t, fmt.Sprintf("an event about %s with %q", regarding, parts), func() error {
		for _, found = range ns.Events(regarding) {
			if containsAll(found.Type+" "+found.Reason+": "+found.Note, parts) {
				return nil
			}
		}
		return errors.New("none")
	})
	return found
}

func containsAll(text string, parts []string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

// AwaitGone waits until the objects no longer exist. One that has a UID is also
// gone when another has taken its name. When a Service has gone, every deletion
// that it called for was accepted.
func (ns *Namespace) AwaitGone(objects ...client.Object) {
	ns.t.Helper()
	for _, object := range objects {
		Eventually(ns.t, fmt.Sprintf("%T %s to go", object, object.GetName()), func() error {
			now, err := ns.reread(object)
			if err != nil || now == nil {
				return err
			}
			return fmt.Errorf("it is there, with deletionTimestamp %v and finalizers %v", now.GetDeletionTimestamp(), now.GetFinalizers())
		})
	}
}

// AssertKept fails the test if one of the objects is gone, replaced or being
// deleted. It does not wait: put one of the Await methods or Settle before it.
func (ns *Namespace) AssertKept(objects ...client.Object) {
	ns.t.Helper()
	for _, object := range objects {
		now, err := ns.reread(object)
		ns.must(err)
		if now == nil || now.GetDeletionTimestamp() != nil {
			ns.t.Errorf("%T %s was deleted", object, object.GetName())
		}
	}
}

// AssertSpared is AssertKept, and also fails the test if one of them is scheduled.
func (ns *Namespace) AssertSpared(objects ...client.Object) {
	ns.t.Helper()
	ns.AssertKept(objects...)
	for _, object := range objects {
		now, err := ns.reread(object)
		ns.must(err)
		if now != nil && now.GetAnnotations()[DeleteAfter] != "" {
			ns.t.Errorf("%T %s is scheduled: %s", object, object.GetName(), now.GetAnnotations()[DeleteAfter])
		}
	}
}

// AwaitNextSecond waits until the API server stamps a new object as later than
// every write so far. Its timestamps have whole seconds.
func (ns *Namespace) AwaitNextSecond() {
	ns.t.Helper()
	clock := func() time.Time {
		probe := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "clock-"}}
		ns.must(ns.Client.Create(ns.t.Context(), probe, client.DryRunAll))
		return probe.CreationTimestamp.Time
	}
	start := clock()
	Eventually(ns.t, "the next second", func() error {
		if !clock().After(start) {
			return fmt.Errorf("it is still %s", start)
		}
		return nil
	})
}

// reread returns nil if the object is gone or replaced.
func (ns *Namespace) reread(object client.Object) (client.Object, error) {
	now := object.DeepCopyObject().(client.Object)
	err := ns.Client.Get(ns.t.Context(), client.ObjectKeyFromObject(object), now)
	if apierrors.IsNotFound(err) || err == nil && object.GetUID() != "" && object.GetUID() != now.GetUID() {
		return nil, nil
	}
	return now, err
}

// Settle returns when the controller has done what the writes so far to
// Namespaces, Services, pods and EndpointSlices call for, leaving aside retries
// that are backing off.
//
// It takes a sentinel Service in a new namespace through to a ready pod. Each
// watch delivers in order, so by then the controller has seen the earlier writes,
// and every create delay that they started has run out. It then waits for the
// controller's queue to be empty and its workers idle.
func (ns *Namespace) Settle() {
	ns.t.Helper()
	sentinel := ns.env.Namespace(ns.t)
	sentinel.Create(Service("sentinel", "app=sentinel", Annotation(CreationPolicy, "IfNoPods")))
	sentinel.AwaitBacked("sentinel", metav1.ConditionTrue, "")
	for _, replica := range ns.env.Installation.Replicas() {
		Eventually(ns.t, "the controller to be idle", func() error { return replica.Idle(ns.t.Context()) })
	}
}

// Names returns the pods' names, sorted.
func Names(pods []corev1.Pod) []string {
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	slices.Sort(names)
	return names
}

// HelmAwaitsDeletion is the --wait of helm uninstall. Without a value, Helm 4 races with the
// deletions, and then gives up on an object at once, or misses that it has gone.
const HelmAwaitsDeletion = "--wait=legacy"
