package workloads

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// The simulated node runs nothing, so these tests make a holder's calls themselves.
// test/clients and test/node run the real one.

// server is a Deployment that declares the target port of a kit.Service.
func server(name, labels string, replicas int32) *appsv1.Deployment {
	d := kit.Deployment(name, labels, replicas)
	d.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}}
	return d
}

// sleepingShop returns a Deployment at zero, and the holder that has joined its Service.
func sleepingShop(ns *kit.Namespace) (*appsv1.Deployment, kit.Caller) {
	shop := server("shop", "app=shop", 0)
	ns.Create(shop, kit.Service("shop", "app=shop", kit.OnDemand))
	return shop, awaitAsleep(ns, "shop")
}

// awaitAsleep returns the Service's holder, once the conditions say that a connection would wake it.
func awaitAsleep(ns *kit.Namespace, service string) kit.Caller {
	ns.AwaitServing(service, metav1.ConditionFalse, "ScaledToZero", "a connection wakes it")
	ns.AwaitBacked(service, metav1.ConditionTrue, "Placeholder")
	return ns.AwaitJoined(service)
}

// awaitAwake waits until the Service's traffic no longer passes through a holder.
func awaitAwake(ns *kit.Namespace, service string) {
	ns.AwaitServing(service, metav1.ConditionTrue, "ExistingPods")
	ns.AwaitUnjoined(service)
}

func setReplicas(ns *kit.Namespace, workload client.Object, replicas int) {
	ns.Patch(workload, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
}

// awaitRoutes asks about the shop, and waits for exactly these routes.
func awaitRoutes(t *testing.T, holder kit.Caller, replica *cluster.Controller, want ...kit.Route) (routes kit.Routes) {
	t.Helper()
	kit.Eventually(t, "the routes", func() error {
		routes = holder.Routes(replica, "shop")
		if diff := cmp.Diff(want, routes.Services); diff != "" {
			return fmt.Errorf("-want +got:\n%s", diff)
		}
		return nil
	})
	return routes
}

// sleepingRoute is that of an ordinary kit.Service, with the port that its slice has.
func sleepingRoute(ns *kit.Namespace, service string) kit.Route {
	listen := *ns.HolderSlices(service)[0].Ports[0].Port
	return kit.Route{Name: service, Reason: "ScaledToZero", Parts: kit.Parts{Total: 1}, Ports: []kit.RoutePort{{Name: "http", Listen: listen, HTTP: true}}}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
