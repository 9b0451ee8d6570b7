package faults

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

var watched = []string{"namespaces", "services", "pods", "endpointslices", "poddisruptionbudgets"}

// As in ray-project/kuberay 715.
func TestDelayedPodWatchMakesOnePod(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	release := r.proxy.HoldWatches("pods")
	service := kit.Service("web", "app=web")
	r.Create(service)
	pod := r.AwaitOurPod("web")

	// Each write makes it look at the Service again, with no pod in its cache.
	for i := range 3 {
		r.Patch(service, fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, kit.CreationPolicy, []string{"IfNoPods", "IfNoWorkload"}[i%2]))
		sentinel := fmt.Sprint("sentinel", i)
		r.Create(kit.Service(sentinel, "app="+sentinel))
		r.AwaitOurPod(sentinel)
		r.awaitIdle()
	}
	release()
	r.AwaitBacked("web", metav1.ConditionTrue, "Placeholder")
	r.AssertKept(pod)
	r.assertCreatedOnce(r.AwaitOurPod("web"))
}

// The Service is released before the cache shows its pod.
func TestDelayedPodWatchLeavesNoPlaceholderBehind(t *testing.T) {
	t.Parallel()
	for _, cascade := range []metav1.DeletionPropagation{metav1.DeletePropagationBackground, metav1.DeletePropagationForeground, metav1.DeletePropagationOrphan} {
		t.Run(string(cascade), func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			release := r.proxy.HoldWatches("pods")
			r.Create(kit.Service("web", "app=web"))
			pod := r.AwaitOurPod("web")
			r.DeleteAndAwait("web", client.PropagationPolicy(cascade))
			release()
			r.AwaitGone(pod)
		})
	}
}

func TestDelayedPodWatchHidesNoPodFromASweep(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.Create(kit.Service("web", "app=web", kit.Annotation(kit.CreationPolicy, "Never")))
	r.AwaitBacked("web", metav1.ConditionFalse, "")
	release := r.proxy.HoldWatches("pods")
	unseen := kit.Pod("unseen", "app=web")
	r.Create(unseen)
	r.SetSelector("web", "app=next")
	kit.Eventually(t, "the change to be recorded", func() error {
		if original := r.Service("web").Annotations[kit.OriginalSelector]; original != "app=next" {
			return errors.New("original-selector is " + original)
		}
		return nil
	})
	release()
	r.AwaitGone(unseen)
}

func TestDelayedServiceWatchActsOnTheLatestSelector(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	a, b := kit.Pod("a", "app=a"), kit.Pod("b", "app=b")
	r.Create(a, b, kit.Service("web", "app=a"))
	r.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")

	release := r.proxy.HoldWatches("services")
	r.SetSelector("web", "app=b")
	r.SetSelector("web", "app=a")
	r.Create(kit.Service("sentinel", "app=sentinel"))
	release() // it now hears of a selector that is long gone
	r.AwaitOurPod("sentinel")
	r.awaitIdle()
	r.AssertKept(a, b)
}

func TestBrokenWatches(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		breakWatches func(*proxy.Proxy, ...string)
		relists      bool
	}{
		"cut":     {(*proxy.Proxy).CutWatches, false},
		"expired": {(*proxy.Proxy).ExpireWatches, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			var scenes []scene
			for service, flow := range flows {
				scenes = append(scenes, flow(r, service))
			}
			r.Create(kit.Service("bereft", "app=bereft"))
			r.AwaitBacked("bereft", metav1.ConditionTrue, "Placeholder")
			lost := r.AwaitOurPod("bereft")

			// The events of all this are lost with the connection.
			release := r.proxy.HoldWatches(watched...)
			for _, s := range scenes {
				s.start()
			}
			r.Delete(lost)
			r.AwaitGone(lost)
			before := len(r.proxy.Requests())
			tc.breakWatches(r.proxy, watched...)
			release()

			for _, s := range scenes {
				r.finish(s)
			}
			r.AwaitOurPod("bereft")
			if tc.relists && !slices.ContainsFunc(r.proxy.Requests()[before:], listsAllPods) {
				t.Error("the controller never read all pods again, so the watch did not expire")
			}
		})
	}
}

func listsAllPods(r proxy.Request) bool {
	return r.Resource == "pods" && r.Namespace == "" && (r.Verb == "list" || r.Query.Get("sendInitialEvents") == "true")
}
