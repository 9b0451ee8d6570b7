package faults

import (
	"fmt"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

// A reprieve is something that happens to a doomed pod and must save it. It
// returns the pod that has to survive.
type reprieve func(r *rig, service string, pod *corev1.Pod) *corev1.Pod

// Those of the pod itself hold up to the last moment, by the deletion's preconditions.
var podReprieves = map[string]reprieve{
	"relabelled": func(r *rig, _ string, pod *corev1.Pod) *corev1.Pod {
		r.Patch(pod, `{"metadata":{"labels":{"app":"elsewhere"}}}`)
		return pod
	},
	"given keep": func(r *rig, _ string, pod *corev1.Pod) *corev1.Pod {
		r.Annotate(pod, kit.Keep, "true")
		return pod
	},
	"adopted": func(r *rig, _ string, pod *corev1.Pod) *corev1.Pod {
		owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}
		r.Create(owner)
		r.Patch(pod, fmt.Sprintf(`{"metadata":{"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%q}]}}`, owner.Name, owner.UID))
		return pod
	},
	"replaced under the same name": func(r *rig, _ string, pod *corev1.Pod) *corev1.Pod {
		r.Delete(pod, client.GracePeriodSeconds(0))
		successor := kit.Pod(pod.Name, "app=elsewhere")
		r.Create(successor)
		return successor
	},
}

// Those of other objects hold until the controller confirms its plan.
var otherReprieves = map[string]reprieve{
	"selected by a new Service": func(r *rig, service string, pod *corev1.Pod) *corev1.Pod {
		r.Create(kit.Service(service+"-rival", "pod="+pod.Name))
		return pod
	},
	"given a budget": func(r *rig, service string, pod *corev1.Pod) *corev1.Pod {
		r.Create(kit.Budget(service, "pod="+pod.Name))
		return pod
	},
	"its Service set to Created": func(r *rig, service string, pod *corev1.Pod) *corev1.Pod {
		r.Annotate(kit.Service(service, ""), kit.DeletionPolicy, "Created")
		return pod
	},
}

func TestPodSavedBehindTheCachesBack(t *testing.T) {
	t.Parallel()
	firstRequest := func(proxy.Request, string) bool { return true }
	for name, save := range podReprieves {
		t.Run(name, func(t *testing.T) { race(t, save, firstRequest) })
	}
	for name, save := range otherReprieves {
		t.Run(name, func(t *testing.T) { race(t, save, firstRequest) })
	}
}

func TestPodSavedWhileItsDeletionIsOnTheWire(t *testing.T) {
	t.Parallel()
	itsDeletion := func(request proxy.Request, pod string) bool { return request.Verb == "delete" && request.Name == pod }
	for name, save := range podReprieves {
		t.Run(name, func(t *testing.T) { race(t, save, itsDeletion) })
	}
}

// race dooms a pod, by a selector change and then by a deletion. It stops the
// controller at a chosen request, freezes its cache, and saves the pod.
func race(t *testing.T, save reprieve, moment func(request proxy.Request, pod string) bool) {
	t.Parallel()
	r := newRig(t)
	for _, service := range []string{"changed", "deleted"} {
		selector := "app=" + service
		pod := kit.Pod(service+"-pod", selector, kit.Label("pod", service+"-pod"))
		r.Create(pod)
		r.AwaitReadyPods(selector, 1)
		r.Create(kit.Service(service, selector))
		r.AwaitBacked(service, metav1.ConditionTrue, "ExistingPods")
		r.awaitIdle()

		stopped, resume := make(chan struct{}), make(chan struct{})
		var once atomic.Bool
		r.proxy.Intercept(func(call *proxy.Call) {
			if r.ours(call.Request) && moment(call.Request, service+"-pod") {
				if !once.Swap(true) {
					close(stopped)
				}
				select {
				case <-resume:
				case <-t.Context().Done():
				}
			}
		})
		if service == "changed" {
			r.SetSelector(service, "app=next")
		} else {
			r.Delete(kit.Service(service, ""))
		}
		await(t, "the controller's request", stopped)
		thaw := r.proxy.HoldWatches(watched...)
		saved := save(r, service, pod)
		close(resume)
		r.awaitIdle()
		thaw()

		if service == "changed" {
			r.AwaitSelector(service)
		} else {
			r.AwaitGone(kit.Service(service, ""))
		}
		r.AssertKept(saved)
	}
}
