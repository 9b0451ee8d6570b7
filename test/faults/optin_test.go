package faults

import (
	"errors"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

func newOptInRig(t *testing.T, opts ...kit.Option) *rig {
	r := newRig(t, opts...)
	must(t, r.replica.Stop())
	r.replica = env.StartController(t, cluster.ControllerOptions{Args: slices.Concat(prompt, []string{"--webhook-port=0", "--opt-in"}), Via: r.proxy})
	return r
}

// relabelUnseen changes the label that joins the namespace, hides that from the
// cache, and returns when a step has made the reconciler read the Namespace.
func (r *rig) relabelUnseen(value string, step func()) (thaw func()) {
	r.awaitIdle()
	thaw = r.proxy.HoldWatches("namespaces")
	r.Patch(r.Object(), `{"metadata":{"labels":{"`+kit.Enabled+`":`+value+`}}}`)
	before := len(r.proxy.Requests())
	step()
	kit.Eventually(r.t, "a live read of the Namespace", func() error {
		if !slices.ContainsFunc(r.proxy.Requests()[before:], func(q proxy.Request) bool { return q.Verb == "get" && q.Resource == "namespaces" }) {
			return errors.New("none")
		}
		return nil
	})
	r.awaitIdle()
	return thaw
}

func TestANamespaceLeavesBehindTheCachesBack(t *testing.T) {
	t.Parallel()
	r := newOptInRig(t, kit.Label(kit.Enabled, "true"))
	pod, service := kit.Pod("pod", "app=web"), kit.Service("web", "app=web")
	r.Create(pod, service)
	r.AwaitBacked("web", metav1.ConditionTrue, "ExistingPods")
	thaw := r.relabelUnseen("null", func() { r.Delete(service) })
	thaw()
	r.AwaitGone(service)
	r.AssertKept(pod)
}

func TestANamespaceJoinsBehindTheCachesBack(t *testing.T) {
	t.Parallel()
	r := newOptInRig(t)
	pod := kit.Pod("pod", "app=old")
	thaw := r.relabelUnseen(`"true"`, func() {
		r.Create(pod, kit.Service("web", "app=old"))
		r.SetSelector("web", "app=new")
	})
	thaw()
	r.AwaitGone(pod) // the old selector was not lost
}
