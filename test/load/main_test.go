// Package load puts one namespace under strain, and checks what that costs the
// others and the API server. It counts requests and compares their order; the
// times are for test/bench.
package load

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/proxy"
)

var env kit.Env

func TestMain(m *testing.M) {
	env.Main(m, kit.Options{
		NoController: true,
		// Under strain the watch of pods falls behind, and a pod that it has not shown is the garbage collector's.
		Cluster: cluster.Options{Controllers: []string{"endpointslice-controller", "garbage-collector-controller", "resourcequota-controller"}},
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a controller behind a proxy, and a namespace to strain. Only one runs at a time.
type rig struct {
	*kit.Namespace
	t       *testing.T
	proxy   *proxy.Proxy
	replica *cluster.Controller
}

func newRig(t *testing.T, createRate string) *rig {
	t.Helper()
	via, err := env.NewProxy()
	must(t, err)
	t.Cleanup(via.Close)
	r := &rig{Namespace: env.Namespace(t), t: t, proxy: via}
	// Each controller covers its own test's namespaces, so that it finds no work left over.
	elsewhere := r.Name + "-b"
	r.replica = env.StartController(t, cluster.ControllerOptions{Via: via, Args: []string{
		"--create-delay=20ms", "--create-rate=" + createRate, "--leader-elect=false", "--namespaces=" + r.Name + "," + elsewhere,
	}})
	return r
}

// createAll creates n objects side by side.
func (r *rig) createAll(n int, object func(name string) client.Object) {
	r.t.Helper()
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error { return r.Client.Create(r.t.Context(), object(fmt.Sprint("n", i))) })
	}
	must(r.t, group.Wait())
}

// headless skips the allocation of an address, which is most of a create's time.
func headless(name, selector string) *corev1.Service {
	service := kit.Service(name, selector)
	service.Spec.ClusterIP = corev1.ClusterIPNone
	return service
}

func emptyService(name string) client.Object { return headless(name, "app="+name) }

// count returns how many requests about the strained namespace start like "create pods".
func (r *rig) count(prefix string) int {
	n := 0
	for _, request := range r.proxy.Requests() {
		if request.Namespace == r.Name && strings.HasPrefix(request.String(), prefix) {
			n++
		}
	}
	return n
}

// awaitAll waits until the namespace has n Services, all with this reason in their condition.
func (r *rig) awaitAll(n int, reason string) {
	r.t.Helper()
	kit.Eventually(r.t, fmt.Sprintf("%d Services to be %s", n, reason), func() error {
		var services corev1.ServiceList
		must(r.t, r.Client.List(r.t.Context(), &services))
		for _, s := range services.Items {
			if len(s.Status.Conditions) == 0 || s.Status.Conditions[0].Reason != reason {
				return fmt.Errorf("%s has %v", s.Name, s.Status.Conditions)
			}
		}
		if len(services.Items) != n {
			return fmt.Errorf("there are %d", len(services.Items))
		}
		return nil
	})
}

// serveElsewhere takes a Service in another namespace through its life.
func (r *rig) serveElsewhere() {
	r.t.Helper()
	ns := env.Namespace(r.t, func(m *metav1.ObjectMeta) { m.Name = r.Name + "-b" })
	service := kit.Service("web", "app=web")
	ns.Create(service)
	pod := ns.AwaitOurPod("web")
	ns.Delete(service)
	ns.AwaitGone(service, pod)
}

func (r *rig) awaitIdle() {
	r.t.Helper()
	kit.Eventually(r.t, "the controller to be idle", func() error { return r.replica.Idle(r.t.Context()) })
}
