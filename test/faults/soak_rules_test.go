package faults

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"servicepods.io/servicepods/test/kit"
)

// This file restates the documented rules over plain API objects. It shares no
// code with the planner, whose mistakes it would otherwise repeat.

// selects is false for an empty selector.
func selects(selector, podLabels map[string]string) bool {
	return len(selector) > 0 && labels.SelectorFromSet(selector).Matches(labels.Set(podLabels))
}

func optedOut(s *corev1.Service) bool { return s.Labels[kit.Enabled] == "false" }

func held(s *corev1.Service) bool { return slices.Contains(s.Finalizers, kit.Finalizer) }

func createdByUs(pod *corev1.Pod) bool { return pod.Annotations[kit.CreatedFor] != "" }

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func ready(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func kept(pod *corev1.Pod) bool {
	return cmp.Or(pod.Annotations[kit.Keep], "false") != "false" || pod.Labels[kit.Keep] == "true" ||
		pod.Annotations[helmPolicy] == "keep" || pod.Annotations[argoOptions] == "Prune=false"
}

func delays(s *corev1.Service) bool { return s.Annotations[kit.DeletionDelay] != "" }

// schedules reports whether the Service annotates what it gives up, where it would otherwise take it at once.
func schedules(s *corev1.Service) bool { return delays(s) || s.DeletionTimestamp == nil }

// schedule is a pod's delete-after annotation.
type schedule struct {
	Time                      time.Time
	Service, Selector, Policy string
}

func scheduleOf(pod *corev1.Pod) (s schedule, ok bool) {
	ok = json.Unmarshal([]byte(pod.Annotations[kit.DeleteAfter]), &s) == nil
	return s, ok
}

// reprieved reports whether a pod's scheduled deletion is off, among the given Services.
func (s schedule) reprieved(pod *corev1.Pod, services []*corev1.Service) bool {
	return kept(pod) || !selects(kit.Labels(s.Selector), pod.Labels) || slices.ContainsFunc(services, func(other *corev1.Service) bool {
		return other.DeletionTimestamp == nil && selects(other.Spec.Selector, pod.Labels)
	})
}

// dooms reports whether s calls for the deletion of a pod that we did not
// create, at once or after its delay, among the given Services.
func dooms(s *corev1.Service, pod *corev1.Pod, services []*corev1.Service) bool {
	old, current := selects(kit.Labels(s.Annotations[kit.OriginalSelector]), pod.Labels), selects(s.Spec.Selector, pod.Labels)
	givenUp := old && !current
	if s.DeletionTimestamp != nil {
		givenUp = (old || current) && held(s) &&
			!slices.Contains(s.Finalizers, metav1.FinalizerOrphanDependents) &&
			!pod.CreationTimestamp.After(s.DeletionTimestamp.Time)
	}
	inherited := "Unowned"
	if len(s.OwnerReferences) > 0 {
		inherited = "Created"
	}
	policy := cmp.Or(s.Annotations[kit.DeletionPolicy], inherited)
	inReach := policy == "All" || policy != "Created" && len(pod.OwnerReferences) == 0 && pod.Labels[workloadLabel] == ""
	owns := slices.ContainsFunc(s.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == "Pod" && owner.Name == pod.Name })
	inUse := slices.ContainsFunc(services, func(other *corev1.Service) bool {
		return other.UID != s.UID && other.DeletionTimestamp == nil && selects(other.Spec.Selector, pod.Labels)
	})
	return givenUp && inReach && !optedOut(s) && !kept(pod) && !owns && !inUse && !slipSpares(s, pod.Labels, pod.CreationTimestamp)
}

// world is one namespace.
type world struct {
	services []corev1.Service
	pods     []corev1.Pod
	surroundings
}

// surroundings is what the rules need to know besides Services and pods. A set is
// nil if there is no such object.
type surroundings struct {
	budget labels.Set
	// workload is the template of a ReplicaSet, and deployment the selector and template of a Deployment.
	workload, deployment labels.Set
}

// wantsPod is the Service's creation policy.
func (w world) wantsPod(s *corev1.Service) bool {
	policy := cmp.Or(s.Annotations[kit.CreationPolicy], "IfNoWorkload")
	if optedOut(s) || len(s.Spec.Selector) == 0 || policy == "Never" {
		return false
	}
	backed := slices.ContainsFunc(w.pods, func(pod corev1.Pod) bool {
		return !createdByUs(&pod) && selects(s.Spec.Selector, pod.Labels) && !finished(&pod) && (policy != "IfNoneReady" || ready(&pod))
	})
	provided := len(s.OwnerReferences) > 0 || selects(s.Spec.Selector, w.workload) ||
		selects(s.Spec.Selector, w.deployment) || selects(w.deployment, s.Spec.Selector)
	return !backed && (policy != "IfNoWorkload" || !provided)
}

// getsPod adds that our pod does no harm.
func (w world) getsPod(s *corev1.Service) bool {
	intrudes := slices.ContainsFunc(w.services, func(other corev1.Service) bool {
		return selects(other.Spec.Selector, s.Spec.Selector) && !w.wantsPod(&other)
	})
	return w.wantsPod(s) && !intrudes && !selects(w.budget, s.Spec.Selector)
}

// atRest returns the first thing that is yet to happen, if there is one.
func (w world) atRest() error {
	ours := map[string][]corev1.Pod{}
	for _, pod := range w.pods {
		if pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodPending {
			return fmt.Errorf("pod %s is coming or going", pod.Name)
		}
		if _, scheduled := scheduleOf(&pod); scheduled {
			return fmt.Errorf("pod %s is to be deleted: %s", pod.Name, pod.Annotations[kit.DeleteAfter])
		}
		if service := pod.Annotations[kit.CreatedFor]; service != "" {
			ours[service] = append(ours[service], pod)
		}
	}
	for _, s := range w.services {
		if err := w.serviceAtRest(&s, ours[s.Name]); err != nil {
			return fmt.Errorf("service %s: %w", s.Name, err)
		}
		delete(ours, s.Name)
	}
	for service, pods := range ours {
		return fmt.Errorf("pods %v outlive their Service %s", kit.Names(pods), service)
	}
	return nil
}

func (w world) serviceAtRest(s *corev1.Service, ours []corev1.Pod) error {
	enrolled := !optedOut(s) && len(s.Spec.Selector) > 0
	original, want := s.Annotations[kit.OriginalSelector], ""
	if enrolled {
		want = labels.Set(s.Spec.Selector).String()
	}
	switch hasCondition := meta.FindStatusCondition(s.Status.Conditions, kit.Backed) != nil; {
	case s.DeletionTimestamp != nil:
		return fmt.Errorf("terminating, with finalizers %v", s.Finalizers)
	case held(s) != enrolled || original != want || hasCondition != enrolled:
		return fmt.Errorf("should be enrolled: %t; has finalizer: %t, condition: %t, original-selector: %q", enrolled, held(s), hasCondition, original)
	case !w.getsPod(s):
		if len(ours) > 0 {
			return fmt.Errorf("should have no pod of ours, and has %v", kit.Names(ours))
		}
	case len(ours) != 1 || !maps.Equal(ours[0].Labels, s.Spec.Selector) || !metav1.IsControlledBy(&ours[0], s):
		return fmt.Errorf("should own one pod labelled %s, and has %v", want, kit.Names(ours))
	}
	return nil
}
