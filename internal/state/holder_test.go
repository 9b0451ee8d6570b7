package state

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestWhenAHolderIsReady(t *testing.T) {
	unready := func(reason string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Status.Conditions[0].Status, p.Status.Conditions[0].Reason = corev1.ConditionFalse, reason
		}
	}
	exited := func(container string, code int32) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: container, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}}}
		}
	}
	for _, tc := range []struct {
		name            string
		change          func(*corev1.Pod)
		ready, finished bool
	}{
		{"as any pod", func(*corev1.Pod) {}, true, false},
		{"but for a readiness gate", unready("ReadinessGatesNotReady"), true, false},
		{"its probe fails", unready("ContainersNotReady"), false, false},
		{"its node is lost", unready(""), false, false},
		{"it has no address", func(p *corev1.Pod) { p.Status.PodIPs = nil }, false, false},
		{"it is deleted", func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, false, false},
		{"it has exited, and a sidecar has not", exited(HolderContainer, 0), false, true},
		{"another container has", exited("sidecar", 0), true, false},
	} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "servicepods-holder-0-0123456789-0", OwnerReferences: []metav1.OwnerReference{{Kind: "Namespace", Controller: new(true)}}},
			Status:     corev1.PodStatus{PodIPs: []corev1.PodIP{{IP: "10.0.0.1"}}, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
		}
		tc.change(pod)
		if got := NewPod(pod); got.Ready != tc.ready || got.Finished != tc.finished {
			t.Errorf("%s: ready: %t, finished: %t", tc.name, got.Ready, got.Finished)
		}
	}
}
