package state

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/marks"
)

func TestWhatManagedFieldsSayOfASelectorChange(t *testing.T) {
	const (
		selector = `{"f:spec":{"f:selector":{}}}`
		kind     = `{"f:spec":{"f:type":{}}}`
		original = `{"f:metadata":{"f:annotations":{"f:servicepods.io/original-selector":{}}}}`
	)
	type entries = []metav1.ManagedFieldsEntry
	wrote := func(manager, fields string, second int64) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: metav1.NewFieldsV1(fields), Time: new(metav1.Unix(second, 0))}
	}
	export := entries{wrote("kubectl", selector, 100), wrote("kubectl", original, 100)}
	for _, tc := range []struct {
		name    string
		entries entries
		change  func(*corev1.Service)
		// changed is 0 for unknown.
		changed int64
		stale   bool
	}{
		{"one manager", entries{wrote("kubectl", selector, 100)}, nil, 100, false},
		{"others write other fields", entries{wrote("helm", kind, 50), wrote("kubectl", selector, 100), wrote("argocd", kind, 200)}, nil, 100, false},
		{"two apply the same selector", entries{wrote("argocd", selector, 200), wrote("kubectl", selector, 100)}, nil, 100, false},
		{"the selector is removed", entries{wrote("kubectl", kind, 100)}, func(s *corev1.Service) { s.Spec.Selector = nil }, 0, false},
		{"it becomes an ExternalName", entries{wrote("helm", selector, 50), wrote("kubectl", kind, 100)}, func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeExternalName }, 100, false},
		{"there are no entries", nil, nil, 0, false},
		{"an entry has no time", entries{{Manager: "kubectl", FieldsV1: metav1.NewFieldsV1(selector)}}, nil, 0, false},
		{"one is empty, and one unreadable", entries{{Manager: "helm"}, wrote("kubectl", "[", 100)}, nil, 0, false},

		{"we wrote the annotation", entries{wrote("kubectl", selector, 100), wrote(marks.FieldManager, original, 50)}, nil, 100, false},
		{"a client brought it along", export, nil, 100, true},
		{"and we have acted on the Service since", export, func(s *corev1.Service) { s.Status.Conditions = []metav1.Condition{{Type: marks.Backed}} }, 100, false},
		{"and it names the selector", export, func(s *corev1.Service) { s.Annotations[marks.OriginalSelector] = "app=next" }, 0, false},
	} {
		service := &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{marks.OriginalSelector: "app=web"}, ManagedFields: tc.entries},
			Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "next"}},
		}
		if tc.change != nil {
			tc.change(service)
		}
		var want time.Time
		if tc.changed != 0 {
			want = time.Unix(tc.changed, 0)
		}
		if got := NewService(service); !got.SelectorChanged.Equal(want) || got.StaleOriginal != tc.stale {
			t.Errorf("%s: changed at %s, stale: %t; want %s and %t", tc.name, got.SelectorChanged, got.StaleOriginal, want, tc.stale)
		}
	}
}

func TestAsWritten(t *testing.T) {
	admitted, before, copied := marks.Marks{Finalizer: true, Original: "app=web", HasOriginal: true}, time.Unix(100, 0), time.Unix(50, 0)
	for _, tc := range []struct {
		name    string
		stored  *Service
		changed time.Time
		stale   bool
	}{
		{"a create", nil, copied, true},
		{"a selector change", &Service{Selector: "app=web"}, farFuture, false},
		{"another write during one", &Service{Selector: "app=next", SelectorChanged: before}, before, false},
		{"a change beside a stale annotation", &Service{Selector: "app=api", SelectorChanged: before, StaleOriginal: true}, farFuture, true},
	} {
		// The request's own managedFields are whatever its client has sent.
		requested := &Service{Selector: "app=next", SelectorChanged: copied, StaleOriginal: true}
		got := requested.AsWritten(tc.stored, admitted)
		if got.Marks != admitted || !got.SelectorChanged.Equal(tc.changed) || got.StaleOriginal != tc.stale || requested.Marks == admitted {
			t.Errorf("%s: got %+v", tc.name, got)
		}
	}
}
