package manifest

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func apply(t *testing.T, text string, stored Object) *corev1.Service {
	t.Helper()
	documents, err := readText(text)
	if err != nil {
		t.Fatal(err)
	}
	merged, err := documents[0].Apply(stored)
	if err != nil {
		t.Fatal(err)
	}
	return merged.(*corev1.Service)
}

func TestApplyRemovesOnlyWhatTheLastApplySet(t *testing.T) {
	stored := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Name: "web", UID: "1", Finalizers: []string{"a/b"},
			Labels: map[string]string{"by-hand": "x"},
			Annotations: map[string]string{"applied": "x", "by-hand": "x", corev1.LastAppliedConfigAnnotation: `{"metadata":
				{"name": "web", "uid": "0", "annotations": {"applied": "x"}}, "spec": {"selector": {"app": "old", "applied": "x"}}}`},
		},
		Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "old", "applied": "x", "by-hand": "x"}},
	}
	want := stored.DeepCopy()
	want.APIVersion, want.Kind = "v1", "Service"
	delete(want.Annotations, "applied")
	want.Spec.Selector = map[string]string{"app": "web", "by-hand": "x"}
	if diff := cmp.Diff(want, apply(t, webYAML, stored)); diff != "" {
		t.Error(diff)
	}
}

func TestNullRemovesAKey(t *testing.T) {
	stored := &corev1.Service{Spec: corev1.ServiceSpec{Selector: map[string]string{"track": "blue"}}}
	for _, before := range []Object{stored, nil} {
		if got := apply(t, webYAML+"    track: null\n", before).Spec.Selector; !cmp.Equal(got, map[string]string{"app": "web"}) {
			t.Errorf("onto %v: the selector is %v", before, got)
		}
	}
}

func TestAnExportedObjectBringsNoIdentity(t *testing.T) {
	got := apply(t, `{"apiVersion": "v1", "kind": "Service", "status": {"conditions": [{"type": "A"}]},
		"metadata": {"name": "web", "uid": "1", "deletionTimestamp": "2020-01-01T00:00:00Z"}}`, nil)
	if got.UID != "" || got.DeletionTimestamp != nil || got.Status.Conditions != nil {
		t.Errorf("got %+v", got)
	}
}
