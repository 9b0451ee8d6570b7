package faults

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"servicepods.io/servicepods/test/kit"
)

// The soak's part for the rules about slips. Its labels hold no typo, and its only name
// label is app. Where an outcome turns on what else a selector caught, or on an
// EndpointSlice, the audit allows either. The model in the reconciler's tests is exact.

// byChange reports whether it is the old selector, and not a deleted Service's last, that has these labels.
func byChange(s *corev1.Service, its map[string]string) bool {
	return s.DeletionTimestamp == nil || !selects(s.Spec.Selector, its)
}

// selectorChanged returns false if the selector was removed.
func selectorChanged(s *corev1.Service) (time.Time, bool) {
	for _, entry := range s.ManagedFields {
		if strings.Contains(entry.FieldsV1.GetRawString(), `"f:selector"`) {
			return entry.Time.Time, true
		}
	}
	return time.Time{}, false
}

// slipSpares reports whether a pod or a workload with these labels is sure to be spared.
func slipSpares(s *corev1.Service, its map[string]string, created metav1.Time) bool {
	changed, known := selectorChanged(s)
	anotherName := its["app"] != "" && s.Spec.Selector["app"] != "" && s.Spec.Selector["app"] != its["app"]
	bystander := anotherName && kit.Labels(s.Annotations[kit.OriginalSelector])["app"] == "" && s.Annotations[kit.DeletionPolicy] != "All"
	return byChange(s, its) && (known && created.After(changed) || bystander)
}

// slipMaySpare reports whether it could be.
func slipMaySpare(s *corev1.Service, its map[string]string, created metav1.Time) bool {
	retired := s.Spec.Selector
	if byChange(s, its) {
		retired = kit.Labels(s.Annotations[kit.OriginalSelector])
	}
	return len(s.Spec.Selector) == 0 && created.After(s.CreationTimestamp.Time) ||
		its["app"] != "" && retired["app"] == "" && s.Annotations[kit.DeletionPolicy] != "All"
}

// budgeted reports whether a budget has selected the pod at some time since the last rest, and whether one always has.
func (a *auditor) budgeted(pod *corev1.Pod) (ever, always bool) {
	protects := func(budget labels.Set) bool { return selects(budget, pod.Labels) }
	return slices.ContainsFunc(a.budgets, protects), !slices.ContainsFunc(a.budgets, func(budget labels.Set) bool { return !protects(budget) })
}

// unrecorded returns the Service, living or held, that still stores the schedule's selector, or nil.
func (s schedule) unrecorded(services []*corev1.Service) *corev1.Service {
	for _, v := range services {
		isCurrent := labels.Set(v.Spec.Selector).String() == s.Selector
		givingUp := isCurrent && v.DeletionTimestamp != nil || !isCurrent && v.Annotations[kit.OriginalSelector] == s.Selector
		if v.Name == s.Service && givingUp && (v.DeletionTimestamp == nil || held(v)) {
			return v
		}
	}
	return nil
}
