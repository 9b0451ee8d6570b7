package faults

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"sync/atomic"
	"testing"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"servicepods.io/servicepods/test/kit"
)

// undoEach calls undo on every new version of a kind's objects, until stop is called.
func (r *rig) undoEach(list client.ObjectList, undo func(context.Context, client.Object) error) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	events, err := env.Client.Watch(ctx, list, client.InNamespace(r.Name))
	must(r.t, err)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for event := range events.ResultChan() {
			if object, ok := event.Object.(client.Object); ok && event.Type != watch.Deleted {
				_ = undo(ctx, object) // If it lost a race, the next event brings another try.
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

func mergePatch(text string) client.Patch { return client.RawPatch(types.MergePatchType, []byte(text)) }

// As in kubernetes/kubernetes 76370.
func TestWhatKeepsBeingUndoneBacksOff(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		list   client.ObjectList
		undo   func(context.Context, client.Object) error
		repair string
		says   string
	}{
		"our pod": {&corev1.PodList{}, func(ctx context.Context, pod client.Object) error {
			return env.Client.Delete(ctx, pod, client.GracePeriodSeconds(0))
		}, "create pods", "pod web-"},
		"its owner": {&corev1.PodList{}, func(ctx context.Context, pod client.Object) error {
			return env.Client.Patch(ctx, pod, mergePatch(`{"metadata":{"ownerReferences":null}}`))
		}, "create pods", "pod web-"},
		"the condition": {&corev1.ServiceList{}, func(ctx context.Context, service client.Object) error {
			return env.Client.Status().Patch(ctx, service, mergePatch(`{"status":{"conditions":null}}`))
		}, "patch services/status", kit.Backed},
		"the marks": {&corev1.ServiceList{}, func(ctx context.Context, service client.Object) error {
			return env.Client.Status().Patch(ctx, service, mergePatch(`{"metadata":{"annotations":null}}`))
		}, "patch services ", "annotations"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			r.Create(kit.Service("web", "app=web"))
			r.AwaitBacked("web", metav1.ConditionTrue, "Placeholder")
			repairs := r.timeRequests(tc.repair)
			stop := r.undoEach(tc.list, tc.undo)
			r.AwaitEvent("web", "Warning KeepsBeingUndone", tc.says)
			repairs.assertBackOff(t)

			stop()
			r.AwaitOurPod("web")
			r.AwaitSelector("web")
			r.AwaitBacked("web", metav1.ConditionTrue, "Placeholder")
			warnings := slices.DeleteFunc(r.Events("web"), func(e eventsv1.Event) bool { return e.Type != corev1.EventTypeWarning })
			if len(warnings) != 1 || warnings[0].Series != nil {
				t.Errorf("want one Warning, got %v", warnings)
			}
		})
	}
}

func TestAPlaceholderThatLosesItsAnnotationIsStillOurs(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Create(kit.Service("web", "app=web"))
	r.AwaitBacked("web", metav1.ConditionTrue, "Placeholder")
	pod := r.AwaitOurPod("web")

	r.Patch(pod, `{"metadata":{"annotations":null}}`)
	r.assertBystanderServed() // whose pod comes later in the same watch
	r.awaitIdle()
	r.AwaitBacked("web", metav1.ConditionTrue, "Placeholder")
	r.AssertKept(pod)
	if names := kit.Names(r.Pods("app=web")); len(names) != 1 {
		t.Errorf("pods %v, want only %s", names, pod.Name)
	}

	r.Create(kit.Pod("real", "app=web"))
	r.AwaitGone(pod)
}

// The write is accepted and makes no new version, so no event follows it.
func TestAConditionThatAdmissionTurnsIntoANoOp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	var undone atomic.Int64
	r.Webhook(kit.Webhook{
		Resource: "services/status", Operations: []admissionv1.OperationType{admissionv1.Update},
		Handle: func(_ context.Context, request admission.Request) admission.Response {
			undone.Add(1)
			var stored corev1.Service
			if err := json.Unmarshal(request.OldObject.Raw, &stored); err != nil {
				return admission.Denied(err.Error())
			}
			return admission.Patched("", jsonpatch.NewOperation("replace", "/status", stored.Status),
				jsonpatch.NewOperation("replace", "/metadata/managedFields", stored.ManagedFields))
		},
	})
	r.Create(kit.Service("probe", ""))
	kit.Eventually(t, "the webhook to be called", func() error {
		must(t, r.Client.Status().Patch(t.Context(), kit.Service("probe", ""), mergePatch(`{}`)))
		if undone.Load() == 0 {
			return errors.New("it was not")
		}
		return nil
	})

	// A selector change makes the marks and the condition one reconcile's writes.
	r.Create(kit.Service("web", "app=old"))
	r.AwaitOurPod("web")
	r.SetSelector("web", "app=web")
	r.AwaitSelector("web")
	pod := r.AwaitOurPod("web")
	r.AwaitEvent("web", "Warning KeepsBeingUndone", kit.Backed)

	// The Service has no new version, and must still be looked after.
	r.Create(kit.Pod("real", "app=web"))
	r.AwaitGone(pod)
	if conditions := r.Service("web").Status.Conditions; len(conditions) > 0 {
		t.Errorf("the webhook let %v through", conditions)
	}
}
