package workloads

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestOneHolderJoinsAndLeavesEveryService(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.OnDemand, kit.Label("pod-security.kubernetes.io/enforce", "restricted"))
	var names []string
	for i := range 8 {
		name := fmt.Sprint("app-", i)
		names = append(names, name)
		ns.Create(server(name, "app="+name, 0), kit.Service(name, "app="+name))
	}
	holder, ports := awaitAsleep(ns, names[0]), sets.New[int32]()
	for _, name := range names {
		awaitAsleep(ns, name)
		slice := ns.HolderSlices(name)[0]
		wantEqual(t, "the slice's name, owner, address and node",
			[]string{slice.Name, metav1.GetControllerOf(&slice).Name, slice.Endpoints[0].Addresses[0], *slice.Endpoints[0].NodeName},
			[]string{name + "-holder-ipv4", holder.Name, holder.Status.PodIP, cluster.NodeName})
		ports.Insert(*slice.Ports[0].Port)
	}
	wantEqual(t, "the namespace's pods", kit.Names(ns.Pods("")), []string{holder.Name})
	wantEqual(t, "the holder's labels", holder.Labels, map[string]string{kit.Holder: "true"})
	wantEqual(t, "the holder's ports", ports.Len(), len(names))

	// The application's pods would not pass the level.
	ns.Patch(ns.Object(), `{"metadata":{"labels":{"pod-security.kubernetes.io/enforce":null}}}`)
	holder.Wake(env.Controller, names[0])
	awaitAwake(ns, names[0])
	wantEqual(t, "the slices left", len(ns.HolderSlices("")), len(names)-1)

	for _, name := range names[1:] {
		ns.Delete(ns.Service(name))
	}
	ns.AwaitUnjoined("")
	ns.Settle()
	ns.AssertKept(holder.Pod)
	setReplicas(ns, server(names[0], "", 0), 0)
	wantEqual(t, "the holder of the next sleep", awaitAsleep(ns, names[0]).UID, holder.UID)

	ns.Annotate(ns.Object(), kit.CreationPolicy, "Never")
	ns.AwaitGone(holder.Pod)
	ns.AwaitUnjoined("")
}

// The old pod stays in the API, so that it is not the garbage collector that takes its slice.
func TestAHolderThatEndsLosesItsSlicesAndIsReplaced(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*testing.T, *kit.Namespace, *corev1.Pod){
		"deleted": func(_ *testing.T, ns *kit.Namespace, pod *corev1.Pod) { ns.Delete(pod) },
		"drained": func(t *testing.T, ns *kit.Namespace, pod *corev1.Pod) {
			must(t, ns.Client.SubResource("eviction").Create(t.Context(), pod, &policyv1.Eviction{}))
		},
		"evicted by the kubelet": func(_ *testing.T, ns *kit.Namespace, pod *corev1.Pod) {
			ns.Annotate(pod, cluster.SimulateKey, string(cluster.Failed))
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			_, old := sleepingShop(ns)
			ns.Create(kit.Budget("shop", "app=shop"))
			ns.Patch(old.Pod, `{"metadata":{"finalizers":["example.com/slow"]}}`)
			ns.Annotate(ns.Object(), cluster.SimulateKey, string(cluster.Unschedulable))

			end(t, ns, old.Pod)
			ns.AwaitUnjoined("shop")
			ns.AwaitBacked("shop", metav1.ConditionFalse, "")

			ns.Annotate(ns.Object(), cluster.SimulateKey, string(cluster.Ready))
			next := awaitAsleep(ns, "shop")
			wantEqual(t, "the holders", kit.Names(ns.Holders()), []string{next.Name})
			next.Wake(env.Controller, "shop")
		})
	}
}

// A holder is unready while its calls do not arrive, which another pod would not mend.
func TestAnUnreadyHolderLosesItsSlicesUntilItIsReady(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	_, holder := sleepingShop(ns)
	ns.Annotate(holder.Pod, cluster.SimulateKey, string(cluster.Unready))
	ns.AwaitUnjoined("shop")
	ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked", holder.Name+" cannot reach the controller")

	ns.Annotate(holder.Pod, cluster.SimulateKey, string(cluster.Ready))
	wantEqual(t, "the holder", awaitAsleep(ns, "shop").UID, holder.UID)
}

func TestADeletedSliceComesBackAndFollowsThePorts(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	_, holder := sleepingShop(ns)
	slice := &ns.HolderSlices("shop")[0]
	ns.Delete(slice)
	ns.AwaitGone(slice)
	ns.AwaitJoined("shop")

	ns.Patch(ns.Service("shop"), `{"spec":{"ports":[{"name":"http","port":80,"targetPort":8080},{"name":"admin","port":81}]}}`)
	kit.Eventually(t, "the holder to listen on both ports", func() error {
		if ports := holder.Routes(env.Controller, "shop").Services[0].Ports; len(ports) != 2 || ports[0].Listen == 0 || ports[1].Listen == 0 {
			return fmt.Errorf("it has %+v", ports)
		}
		return nil
	})
}

// The controllers of AWS's and Google's balancers add such a gate, and open it only for an endpoint.
func TestAReadinessGateDoesNotKeepTheHolderOut(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Webhook(kit.Webhook{
		Resource: "pods", Operations: []admissionv1.OperationType{admissionv1.Create}, Labels: kit.Holder + "=true",
		Handle: func(context.Context, admission.Request) admission.Response {
			return admission.PatchResponseFromRaw([]byte(`{"spec":{}}`), []byte(`{"spec":{"readinessGates":[{"conditionType":"example.com/registered"}]}}`))
		},
	})
	kit.Eventually(t, "the webhook to add a gate", func() error {
		probe := kit.Pod("probe", kit.Holder+"=true")
		if must(t, ns.Client.Create(t.Context(), probe, client.DryRunAll)); len(probe.Spec.ReadinessGates) == 0 {
			return errors.New("it adds none")
		}
		return nil
	})
	_, holder := sleepingShop(ns)
	wantEqual(t, "the holder's gates", len(holder.Spec.ReadinessGates), 1)
	holder.Wake(env.Controller, "shop")
	awaitAwake(ns, "shop")
}

func TestAChangeOfSettingsRetiresTheHolder(t *testing.T) {
	ns := env.Namespace(t)
	_, old := sleepingShop(ns)
	route, slice := sleepingRoute(ns, "shop"), &ns.HolderSlices("shop")[0]
	ns.Annotate(ns.Object(), cluster.SimulateKey, string(cluster.Unschedulable))
	env.Outage(t)
	replica := env.StartController(t, cluster.ControllerOptions{Args: append([]string{"--hold-timeout=3m"}, quick...)})

	t.Log("The old holder serves until the new one is ready, which knows its ports before then")
	var next kit.Caller
	kit.Eventually(t, "a second holder", func() error {
		for _, pod := range ns.Holders() {
			if pod.UID != old.UID {
				next = ns.As(&pod)
				return nil
			}
		}
		return errors.New("there is none")
	})
	awaitRoutes(t, next, replica, route)
	wantEqual(t, "the holder in use", ns.AwaitJoined("shop").Name, old.Name)
	wantEqual(t, "it is retired", old.Routes(replica).Retired, false)

	t.Log("The slice moves and keeps its port, and the old holder goes on relaying")
	ns.Annotate(next.Pod, cluster.SimulateKey, string(cluster.Ready))
	kit.Eventually(t, "the old holder to be retired", func() error {
		if !old.Routes(replica).Retired {
			return errors.New("it is not")
		}
		return nil
	})
	wantEqual(t, "the holder in use", ns.AwaitJoined("shop").Name, next.Name)
	awaitRoutes(t, old, replica, route)
	kit.WantText(t, printed(t, ns, "", "status"), old.Name+" Ready, retired 0", next.Name+" Ready 1")
	ns.AssertKept(old.Pod, slice)

	ns.Annotate(old.Pod, cluster.SimulateKey, string(cluster.Succeeded))
	ns.AwaitGone(old.Pod)
	old.Await(replica, "/routes", `{}`, http.StatusForbidden, nil)
	ns.AssertKept(next.Pod, slice)
}
