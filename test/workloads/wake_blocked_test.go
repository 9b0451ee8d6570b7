package workloads

import (
	"net/http"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// onlyFromFront is a policy that the holder would be a way round.
func onlyFromFront() *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: "only-front"},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: metav1.LabelSelector{MatchLabels: kit.Labels("app=shop")},
			Ingress: []networkingv1.NetworkPolicyIngressRule{{
				From: []networkingv1.NetworkPolicyPeer{{PodSelector: &metav1.LabelSelector{MatchLabels: kit.Labels("app=front")}}},
			}},
		},
	}
}

const samplePolicy = "../../config/samples/holder-network-policy.yaml"

func TestANetworkPolicyBlocksUntilTheSampleIsApplied(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	shop, holder := sleepingShop(ns)
	kit.WantText(t, printed(t, ns, kit.JSON(t, onlyFromFront()), "plan", "-f", "-"), "shop Unjoin", "NetworkPolicy only-front")

	ns.Create(onlyFromFront())
	ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked", "NetworkPolicy only-front", kit.Holder)
	ns.AwaitUnjoined("shop")
	awaitRoutes(t, holder, env.Controller)
	holder.Visit(env.Controller, "shop")
	ns.AssertCount(shop, "0")
	kit.WantText(t, printed(t, ns, "", "status"), "shop WakeBlocked")
	kit.WantText(t, printed(t, ns, "", "plan", "-f", samplePolicy), "shop Join")
	kit.WantText(t, run(t, env.User, 0, "doctor", "--namespace="+ns.Name).Stdout, "cannot wake: Service shop:", "NetworkPolicy only-front")

	ns.Kubectl("", "apply", "-f", samplePolicy)
	awaitAsleep(ns, "shop").Wake(env.Controller, "shop")
	awaitAwake(ns, "shop")
}

func TestARefusedHolderOrSliceShowsInTheConditions(t *testing.T) {
	t.Parallel()
	for resource, c := range map[string]struct {
		group string
		probe client.Object
	}{
		"pods":           {"", kit.Pod("probe", "")},
		"endpointslices": {discoveryv1.GroupName, &discoveryv1.EndpointSlice{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, AddressType: discoveryv1.AddressTypeIPv4}},
	} {
		t.Run(resource, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			refusal := "no " + resource + " here"
			lift := ns.Webhook(kit.Webhook{Group: c.group, Resource: resource, Operations: []admissionv1.OperationType{admissionv1.Create}, Handle: kit.Deny(refusal)})
			kit.AwaitRefusal(t, func() error {
				return ns.Client.Create(t.Context(), c.probe.DeepCopyObject().(client.Object), client.DryRunAll)
			})
			ns.Create(server("shop", "app=shop", 0), kit.Service("shop", "app=shop", kit.OnDemand))
			ns.AwaitBacked("shop", metav1.ConditionFalse, "CreateFailed", refusal)
			ns.AwaitServing("shop", metav1.ConditionFalse, "WakeBlocked", refusal)
			kit.WantText(t, printed(t, ns, "", "status"), "shop WakeBlocked", refusal)

			lift()
			awaitAsleep(ns, "shop")
		})
	}
}

func TestAFailedRelayAndARefusedWakeAreEvents(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	shop, holder := sleepingShop(ns)
	holder.Await(env.Controller, "/visit", `{"service":"shop","relayFailed":true}`, http.StatusOK, nil)
	ns.AwaitEvent("shop", "Warning WakeBlocked", "cannot reach the Service's ready pods")
	ns.AssertCount(shop, "0")

	ns.Create(server("frozen", "app=frozen", 0), kit.Service("frozen", "app=frozen", kit.OnDemand))
	awaitAsleep(ns, "frozen")
	ns.Webhook(kit.Webhook{Group: "apps", Resource: "deployments", Operations: []admissionv1.OperationType{admissionv1.Update}, Handle: kit.Deny("a change freeze")})
	kit.AwaitRefusal(t, func() error {
		return ns.Client.Update(t.Context(), server("frozen", "app=frozen", 1), client.DryRunAll)
	})
	holder.Await(env.Controller, "/visit", `{"service":"frozen"}`, http.StatusServiceUnavailable, nil)
	ns.AwaitEvent("frozen", "Warning WakeBlocked", "a change freeze")
}
