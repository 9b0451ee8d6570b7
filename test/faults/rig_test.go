package faults

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

// rig is a namespace with a reconciler of its own behind a proxy of its own, so
// that tests can break things side by side.
type rig struct {
	*kit.Namespace
	t       *testing.T
	proxy   *proxy.Proxy
	replica *cluster.Controller
	// args are further flags of the replica.
	args []string

	mu      sync.Mutex
	created []*corev1.Pod // every pod of ours that has existed, in order
}

func newRig(t *testing.T, opts ...kit.Option) *rig {
	t.Helper()
	return newRigWith(t, nil, opts...)
}

func newRigWith(t *testing.T, args []string, opts ...kit.Option) *rig {
	t.Helper()
	useWebhook(t)
	r := &rig{args: args, Namespace: env.Namespace(t, opts...), t: t, proxy: newProxy(t)}
	r.proxy.Confine(r.Name)
	pods := coreinformers.NewPodInformer(env.Clientset, r.Name, 0, nil)
	_, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if pod := object.(*corev1.Pod); pod.Annotations[kit.CreatedFor] != "" {
			r.created = append(r.created, pod)
		}
	}})
	must(t, err)
	go pods.RunWithContext(logr.NewContext(t.Context(), logr.Discard()))
	r.start()
	return r
}

func newProxy(t *testing.T) *proxy.Proxy {
	t.Helper()
	p, err := env.NewProxy()
	must(t, err)
	t.Cleanup(p.Close)
	return p
}

func (r *rig) start() {
	r.t.Helper()
	r.replica = env.StartController(r.t, cluster.ControllerOptions{
		Args: slices.Concat(prompt, []string{"--webhook-port=0"}, r.args),
		Via:  r.proxy,
	})
}

// ours reports whether the reconciler makes this request about the rig's
// namespace. Events are left out: they are sent apart, and nothing rests on them.
func (r *rig) ours(request proxy.Request) bool {
	return request.Namespace == r.Name && request.Resource != "events"
}

// awaitIdle waits until the reconciler has done all it can with what it has seen.
func (r *rig) awaitIdle() {
	r.t.Helper()
	kit.Eventually(r.t, "the reconciler to be idle", func() error { return r.replica.Idle(r.t.Context()) })
}

// assertCreatedOnce fails unless pod is the only one that was ever created for
// its Service with its labels.
func (r *rig) assertCreatedOnce(pod *corev1.Pod) {
	r.t.Helper()
	var alike []*corev1.Pod
	kit.Eventually(r.t, "the test's own watch to catch up", func() error {
		alike = slices.DeleteFunc(r.createdFor(pod.Annotations[kit.CreatedFor]), func(p *corev1.Pod) bool { return p.Labels["app"] != pod.Labels["app"] })
		if !slices.ContainsFunc(alike, func(p *corev1.Pod) bool { return p.UID == pod.UID }) {
			return fmt.Errorf("it has not seen %s", pod.Name)
		}
		return nil
	})
	if len(alike) > 1 {
		r.t.Errorf("%d pods like %s were created, want 1", len(alike), pod.Name)
	}
}

func (r *rig) createdFor(service string) []*corev1.Pod {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.created), func(p *corev1.Pod) bool { return p.Annotations[kit.CreatedFor] != service })
}

// count returns how many of the reconciler's requests start like "create pods".
func (r *rig) count(prefix string) int {
	return len(slices.DeleteFunc(r.proxy.Requests(), func(request proxy.Request) bool {
		return !r.ours(request) || !strings.HasPrefix(request.String(), prefix)
	}))
}

// webhook is the one replica that admits Services for all the rigs. The test
// holds the lease, so it never reconciles.
var webhook struct {
	sync.Mutex
	users   int
	replica *cluster.Controller
}

func useWebhook(t *testing.T) {
	t.Helper()
	webhook.Lock()
	defer webhook.Unlock()
	if webhook.users == 0 {
		dropLease(t)
		held := lease()
		held.Spec = coordinationv1.LeaseSpec{HolderIdentity: new("the tests"), LeaseDurationSeconds: new(int32(24 * 3600)), RenewTime: new(metav1.NowMicro())}
		must(t, env.Client.Create(t.Context(), held))
		var err error
		webhook.replica, err = env.Installation.StartController(t.Context(), cluster.ControllerOptions{})
		must(t, err)
	}
	webhook.users++
	t.Cleanup(func() {
		webhook.Lock()
		defer webhook.Unlock()
		if webhook.users--; webhook.users == 0 {
			webhook.replica.Kill()
			dropLease(t)
		}
	})
}

func lease() *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: env.Installation.Namespace, Name: "servicepods"}}
}

func dropLease(t *testing.T) {
	t.Helper()
	must(t, client.IgnoreNotFound(env.Client.Delete(context.WithoutCancel(t.Context()), lease())))
}

// await waits for a channel to be closed.
func await(t *testing.T, what string, closed <-chan struct{}) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), cluster.Patience)
	defer cancel()
	select {
	case <-closed:
	case <-ctx.Done():
		t.Fatalf("timed out waiting for %s", what)
	}
}
