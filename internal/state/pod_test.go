package state

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/marks"
)

func TestTheAnnotationAloneDoesNotMakeAPodOurs(t *testing.T) {
	for _, tc := range []struct {
		about, name, ownerKind, ownerName string
		ours                              bool
	}{
		{"as created", "web-0123456789", "Service", "web", true},
		{"restored without its owner", "web-0123456789", "", "", true},
		{"copied for debugging", "web-debug", "", "", false},
		{"from a template that copied the annotation", "web-0123456789", "ReplicaSet", "web", false},
		{"owned by another Service", "web-0123456789", "Service", "api", false},
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: tc.name, Annotations: map[string]string{marks.CreatedFor: "web"}}}
		if tc.ownerKind != "" {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: tc.ownerKind, Name: tc.ownerName, Controller: new(true)}}
		}
		if got := NewPod(pod).CreatedFor == "web"; got != tc.ours {
			t.Errorf("%s: ours is %v", tc.about, got)
		}
	}
}

func TestOnlyWhatAPlanReadsMakesPodsDiffer(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web-1", ResourceVersion: "1", CreationTimestamp: metav1.Unix(1, 0)}}
	before := NewPod(pod)
	pod.ResourceVersion, pod.Status.PodIP = "2", "10.0.0.1"
	if !Equivalent(before, NewPod(pod)) {
		t.Error("a new address affects the Service")
	}
	pod.Annotations = map[string]string{marks.Keep: "true"}
	if Equivalent(before, NewPod(pod)) {
		t.Error("keep does not affect the Service")
	}
}

func TestAPlaceholderThatLosesItsAnnotationIsStillOurs(t *testing.T) {
	placeholder := corev1.Container{Name: PlaceholderContainer, Args: []string{PlaceholderContainer}}
	for _, tc := range []struct {
		about, name string
		container   corev1.Container
		ours        bool
	}{
		{"a placeholder", "web-0123456789", placeholder, true},
		{"a copy of one", "web-debug", placeholder, false},
		{"a program, which its user has taken over", "web-0123456789", corev1.Container{Name: "main"}, false},
	} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: tc.name, OwnerReferences: []metav1.OwnerReference{{Kind: "Service", Name: "web"}}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{tc.container}},
		}
		if got := NewPod(pod).CreatedFor == "web"; got != tc.ours || !MayBeOurs(pod) {
			t.Errorf("%s: ours is %v", tc.about, got)
		}
	}
}

func TestWhatKeepsAPod(t *testing.T) {
	for _, tc := range []struct {
		key, value string
		keeps      bool
	}{
		{marks.Keep, "yes", true},
		{marks.Keep, " False", false},
		{"helm.sh/resource-policy", "Keep", true},
		{"helm.sh/resource-policy", "delete", false},
		{"helm.sh/hook", "post-delete", true},
		{"argocd.argoproj.io/hook", "PreSync", true},
		{"argocd.argoproj.io/sync-options", "Validate=false, Delete=false", true},
		{"argocd.argoproj.io/sync-options", "Prune=false", true},
		{"argocd.argoproj.io/sync-options", "Prune=confirm", true},
		{"argocd.argoproj.io/sync-options", "Validate=false,PruneLast=true", false},
		{"kustomize.toolkit.fluxcd.io/prune", "disabled", true},
		{"kustomize.toolkit.fluxcd.io/prune", "enabled", false},
		{"kapp.k14s.io/delete-strategy", "orphan", true},
		{"cli-utils.sigs.k8s.io/on-remove", "keep", true},
		{"client.lifecycle.config.k8s.io/deletion", "detach", true},
	} {
		mark := map[string]string{tc.key: tc.value}
		for _, metadata := range []metav1.ObjectMeta{{Annotations: mark}, {Labels: mark}} {
			if got := NewPod(&corev1.Pod{ObjectMeta: metadata}).Keep; got.Exists() != tc.keeps || tc.keeps && got.Key() != tc.key {
				t.Errorf("labels %v, annotations %v: got mark %d", metadata.Labels, metadata.Annotations, got)
			}
		}
	}
}

func TestAnAnnotationThatCannotBeReadSchedulesNothing(t *testing.T) {
	for value, want := range map[string]bool{
		`{"time":"2026-01-01T00:00:00Z","service":"web","selector":"app=web","podUID":"1"}`:       true,
		`{"time":"2026-01-01T00:00:00Z","service":"web","selector":"app=web","podUID":"2"}`:       false,
		`{"time":"2026-01-01T00:00:00Z","service":"web","selector":"app in (a)","podUID":"1"}`:    false,
		`{"time":"2026-01-01T00:00:00Z","service":"\u001b[2J","selector":"app=web","podUID":"1"}`: false,
		`{"service":"web","selector":"app=web","podUID":"1"}`:                                     false,
		`2026-01-01T00:00:00Z`: false,
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "1", Annotations: map[string]string{marks.DeleteAfter: value}}}
		if got := NewPod(pod).Schedule != nil; got != want {
			t.Errorf("%s: scheduled is %t", value, got)
		}
	}
}

func TestTwoVersionsOfOurPodDifferOnlyByWhatAPlanReads(t *testing.T) {
	ours := func(version, diagnosis string) *Pod {
		return NewPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			Name: "web-0123456789", ResourceVersion: version, Annotations: map[string]string{marks.CreatedFor: "web", marks.Diagnosis: diagnosis},
		}})
	}
	if !Equivalent(ours("1", "NoPods"), ours("2", "NoPods")) {
		t.Error("a new version alone affects the Service")
	}
	if Equivalent(ours("1", "NoPods"), ours("2", "Starting")) {
		t.Error("a new diagnosis does not affect the Service")
	}
}

func TestAScheduleIsReadWhole(t *testing.T) {
	// As 0.2.0 wrote it, less the closing brace.
	const stored = `{"time":"2026-01-01T00:00:00Z","service":"web","selector":"app=web","podUID":"1","namespacePolicy":"Unowned"`
	for _, tc := range []struct {
		more     string
		want     marks.Schedule
		underAll bool
	}{
		{``, marks.Schedule{}, false},
		{`,"ownerUID":"2"`, marks.Schedule{Owner: "2"}, true},
		{`,"policy":"All"`, marks.Schedule{Policy: marks.All}, true},
		{`,"policy":"Unowned","undelayed":true`, marks.Schedule{Policy: marks.Unowned, Undelayed: true}, false},
	} {
		want := tc.want
		want.Time, want.Service, want.Selector, want.Pod, want.NamespacePolicy = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), "web", "app=web", "1", marks.Unowned
		got := NewPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "1", Annotations: map[string]string{marks.DeleteAfter: stored + tc.more + "}"}}}).Schedule
		if got == nil || *got != want || got.IsUnderAll() != tc.underAll {
			t.Errorf("with %q: got %v, want %v, under All: %t", tc.more, got, want, tc.underAll)
		}
	}
}
