//go:build node

package node

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/node/sandbox"
)

const (
	databasePort = 5432
	realPods     = "real=yes"
	holderPods   = kit.Holder + "=true"
	// holdTimeout is longer than any wait of a test, so that none passes because a hold ran out.
	holdTimeout = 5 * time.Minute
)

func installOnDemand(t testing.TB) {
	helmInstall(t, "--set=workloads.enabled=true,workloads.holdTimeout=5m")
	startTraefik(t)
}

// sleeper is a workload and its Service, in a namespace of their own. The workload starts at zero.
type sleeper struct {
	t        testing.TB
	ns       *kit.Namespace
	workload client.Object
	service  *corev1.Service
	// routes begins with the ClusterIP.
	routes []route
}

// shopService has a named target for HTTP, and a numbered one for a database.
func shopService(name string, opts ...kit.Option) *corev1.Service {
	service := kit.Service(name, "app=shop", opts...)
	service.Spec.Ports = []corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromString("web")}, {Name: "postgres", Port: databasePort}}
	return service
}

func shopDeployment(image string) client.Object {
	return appDeployment("shop", "app=shop,"+realPods, 0, image)
}

// newSleeper creates the other objects first.
func newSleeper(t testing.TB, workload client.Object, others ...client.Object) *sleeper {
	ns := newNamespace(t)
	ns.Create(others...)
	return newShop(t, ns, kit.OnDemand, workload)
}

func newShop(t testing.TB, ns *kit.Namespace, policy kit.Option, workload client.Object) *sleeper {
	s := &sleeper{t: t, ns: ns, workload: workload, service: shopService("shop", policy)}
	ns.Create(workload, s.service)
	s.routes = []route{{name: "cluster-ip", address: clusterAddress(s.service, 80), host: "shop"}}
	return s
}

// newStatefulSleeper has a headless Service beside the ordinary one, as charts do.
func newStatefulSleeper(t testing.TB, image string) *sleeper {
	set, headless := appStatefulSet("shop", image), kit.Headless(shopService("members", kit.OnDemand))
	set.Spec.ServiceName = headless.Name
	return newSleeper(t, set, headless)
}

func (s *sleeper) behindTraefik() *sleeper {
	s.routes = append(s.routes, expose(s.ns, s.service.Name))
	return s
}

func (s *sleeper) clusterIP() route { return s.routes[0] }

func (s *sleeper) scale(replicas int) {
	s.ns.Patch(s.workload, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
}

// replicas reads the workload's count.
func (s *sleeper) replicas() int32 {
	var scale autoscalingv1.Scale
	must(s.t, s.ns.Client.SubResource("scale").Get(s.t.Context(), s.workload, &scale))
	return scale.Spec.Replicas
}

func (s *sleeper) assertAtZero() {
	s.t.Helper()
	if n := s.replicas(); n != 0 {
		s.t.Fatalf("%s was scaled to %d", s.workload.GetName(), n)
	}
}

// awaitScaled returns once the workload has a pod, ready or not.
func (s *sleeper) awaitScaled() {
	s.t.Helper()
	kit.Eventually(s.t, "a pod of "+s.workload.GetName(), func() error {
		if len(s.ns.Pods(realPods)) == 0 {
			return fmt.Errorf("none, and %d replicas", s.replicas())
		}
		return nil
	})
}

func (s *sleeper) makeReady() { setReady(s.t, s.ns, http.MethodPut) }

func addressesOf(endpointSlices []discoveryv1.EndpointSlice) (addresses []string) {
	for _, slice := range endpointSlices {
		for _, endpoint := range slice.Endpoints {
			addresses = append(addresses, endpoint.Addresses...)
		}
	}
	return addresses
}

// awaitJoined waits until our slices lead to one holder, which is ready and neither
// terminating nor retired, and returns it.
func (s *sleeper) awaitJoined() (holder *corev1.Pod) {
	s.t.Helper()
	kit.Eventually(s.t, "a holder to join "+s.service.Name, func() error {
		addresses := addressesOf(s.ns.HolderSlices(s.service.Name))
		for _, pod := range s.ns.Holders() {
			if kit.IsReady(pod) && !isRetired(&pod) && slices.Equal(addresses, []string{pod.Status.PodIP}) {
				holder = &pod
				return nil
			}
		}
		return fmt.Errorf("our slices lead to %v", addresses)
	})
	return holder
}

func isRetired(holder *corev1.Pod) bool {
	return metav1.HasAnnotation(holder.ObjectMeta, kit.Retired)
}

// awaitAsleep waits until the application's pods have gone and the holder answers by every route.
func (s *sleeper) awaitAsleep() (holder *corev1.Pod) {
	s.t.Helper()
	s.awaitNoPods()
	holder = s.awaitJoined()
	for _, r := range s.routes {
		kit.Eventually(s.t, "the holder alone to answer", func() (err error) {
			// Until its next change, Traefik may take turns between the holder and a pod that has gone.
			for i := 0; i < 10 && err == nil; i++ {
				err = r.reachesHolder()
			}
			return err
		})
	}
	return holder
}

func (s *sleeper) awaitNoPods() {
	s.t.Helper()
	kit.Eventually(s.t, "the application's pods to go", func() error {
		var pods corev1.PodList
		must(s.t, s.ns.Client.List(s.t.Context(), &pods, client.MatchingLabels(kit.Labels(realPods))))
		if len(pods.Items) > 0 {
			return fmt.Errorf("%v are there", kit.Names(pods.Items))
		}
		return nil
	})
}

// awaitAwake waits until the holder has left the Service, and no route leads through it.
func (s *sleeper) awaitAwake() {
	s.t.Helper()
	s.ns.AwaitReadyPods(realPods, 1)
	s.ns.AwaitUnjoined(s.service.Name)
	for _, r := range s.routes {
		kit.Eventually(s.t, "requests to go straight to the application", func() error {
			// With the holder still among the endpoints, twenty in a row are one chance in a million.
			if relayed, err := countRelayed(r.poll, 20); err != nil || relayed > 0 {
				return errors.Join(fmt.Errorf("by %s, %d were relayed", r.name, relayed), err)
			}
			return nil
		})
	}
}

// countRelayed counts the requests that the application saw come from a pod, and not from the node.
func countRelayed(post func() (visit, error), requests int) (relayed int, err error) {
	for range requests {
		v, err := post()
		if err != nil {
			return relayed, err
		}
		if !slices.Contains(nodeAddresses, v.body) {
			relayed++
		}
	}
	return relayed, nil
}

// nodeAddresses are the node's own, and the one that it has on each pod's link.
var nodeAddresses = []string{sandbox.Address, sandbox.SecondAddress, "10.244.0.1"}

// openSession connects to the database's port and sends a query. The function that it
// returns waits for the answer.
func (s *sleeper) openSession() (awaitAnswer func() net.Conn) {
	conn, err := dial(clusterAddress(s.service, databasePort))
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	answer := later(func() (net.Conn, error) { return conn, query(conn) })
	return func() net.Conn {
		s.t.Helper()
		_, err := answer()
		must(s.t, err)
		return conn
	}
}

// underTraffic starts a client every 50 ms by each route. stop fails the test if one was lost.
func (s *sleeper) underTraffic(client func(route) error) (stop func() (clients, lost int)) {
	var stops []func() (int, int)
	for _, r := range s.routes {
		stops = append(stops, arrive(s.t, func() error { return client(r) }))
	}
	return func() (clients, lost int) {
		s.t.Helper()
		for _, stop := range stops {
			c, l := stop()
			clients, lost = clients+c, lost+l
		}
		return clients, lost
	}
}

func visitOnce(r route) error {
	_, err := r.post(0)
	return err
}

// whenReady returns a function that waits for the time at which a watch first showed a pod of the application ready.
func (s *sleeper) whenReady() func() time.Time {
	watcher, err := env.Clientset.CoreV1().Pods(s.ns.Name).Watch(s.t.Context(), metav1.ListOptions{LabelSelector: realPods})
	must(s.t, err)
	return firstSeen(s.t, watcher, func(pod *corev1.Pod) bool { return pod.DeletionTimestamp == nil && kit.IsReady(*pod) })
}

// whenJoined is whenReady for a slice of ours.
func (s *sleeper) whenJoined() func() time.Time {
	watcher, err := env.Clientset.DiscoveryV1().EndpointSlices(s.ns.Name).Watch(s.t.Context(),
		metav1.ListOptions{LabelSelector: discoveryv1.LabelManagedBy + "=servicepods.io"})
	must(s.t, err)
	return firstSeen(s.t, watcher, func(*discoveryv1.EndpointSlice) bool { return true })
}

// firstSeen returns a function that waits for the time at which a watch first showed such an object.
func firstSeen[T any](t testing.TB, watcher watch.Interface, matches func(*T) bool) func() time.Time {
	seen := make(chan time.Time, 1)
	go func() {
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			if object, ok := any(event.Object).(*T); ok && matches(object) {
				seen <- time.Now()
				return
			}
		}
	}()
	var at time.Time
	return func() time.Time {
		if !at.IsZero() {
			return at
		}
		select {
		case at = <-seen:
		case <-time.After(cluster.Patience):
			t.Fatalf("a watch did not show the %T that was awaited", *new(T))
		}
		return at
	}
}

func awaitResolved(t testing.TB, host, address string) {
	t.Helper()
	kit.Eventually(t, host+" to be "+address, func() error {
		got, err := net.DefaultResolver.LookupHost(t.Context(), host+".")
		if err == nil && !slices.Equal(got, []string{address}) {
			err = fmt.Errorf("it is %v", got)
		}
		return err
	})
}

// newRelay starts a pod that relays its port 8080 to an address, and returns the route through it.
func newRelay(t testing.TB, ns *kit.Namespace, name, to string, resources corev1.ResourceRequirements) route {
	pod := appPod(name, "role="+name)
	container := &pod.Spec.Containers[0]
	// A probe would be relayed too.
	container.Args, container.ReadinessProbe, container.Resources = []string{"-relay=" + to}, nil, resources
	ns.Create(pod)
	r := route{name: name, address: ns.AwaitReadyPods("role="+name, 1)[0].Status.PodIP + ":8080", host: "shop"}
	kit.Eventually(t, name+" to listen", func() error { return probeTCP(r.address) })
	return r
}
