package workloads

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"unicode"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestAVisitWakesTheWorkloadOnAnyReplica(t *testing.T) {
	follower := env.StartController(t, cluster.ControllerOptions{Args: quick})
	ns := env.Namespace(t, kit.Annotation(kit.WakeIgnore, "/Healthz, Pingdom"))
	shop, holder := sleepingShop(ns)
	ns.Annotate(shop, kit.WakeReplicas, "2")
	ns.Create(kit.Pod("stranger", "app=other"))
	ns.Settle()

	route := sleepingRoute(ns, "shop")
	route.Ignore = []string{"/Healthz", "pingdom"}
	awaitRoutes(t, holder, follower, route)
	ns.AssertCount(shop, "0")

	holder.Wake(follower, "shop", `"from":"192.0.2.7"`, `"agent":"curl/8 %s\n\u001b[2J"`)
	ns.AssertCount(shop, "2")
	awaitAwake(ns, "shop")
	route.Reason, route.Parts, route.Ports[0].Listen = "", kit.Parts{}, 0
	for _, pod := range ns.AwaitReadyPods("app=shop", 2) {
		route.Ports[0].Backends = append(route.Ports[0].Backends, pod.Status.PodIP+":8080")
	}
	slices.SortFunc(route.Ports[0].Backends, func(a, b string) int { return netip.MustParseAddrPort(a).Compare(netip.MustParseAddrPort(b)) })
	awaitRoutes(t, holder, follower, route)
	awaitRoutes(t, holder, env.Controller, route)

	event := ns.AwaitEvent("shop", "Normal ScaledUp", `Deployment shop to 2 for a connection to Service shop from 192.0.2.7 with User-Agent "curl/8 %s`)
	if strings.ContainsFunc(event.Note, unicode.IsControl) {
		t.Errorf("the event has a visitor's control characters: %q", event.Note)
	}
	metrics, err := follower.Metrics(t.Context())
	if err != nil || metrics.Sum("servicepods_workloads_woken_total") != 1 {
		t.Errorf("the follower did not count one wake (%v)", err)
	}

	// A person's count stands.
	setReplicas(ns, shop, 1)
	wantEqual(t, "a visit scales what is awake", holder.Visit(env.Controller, "shop"), false)
	ns.AssertCount(shop, "1")
}

func TestAWakeThatKeepsBeingUndoneWarns(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	shop, holder := sleepingShop(ns)
	for earlier := range 3 {
		for _, event := range ns.Events("shop") {
			if event.Reason == "KeepsBeingUndone" {
				t.Errorf("after %d wakes: %s", earlier, event.Note)
			}
		}
		holder.Wake(env.Controller, "shop", fmt.Sprintf(`"wakes":%d`, earlier))
		awaitAwake(ns, "shop")
		setReplicas(ns, shop, 0)
		awaitAsleep(ns, "shop")
	}
	ns.AwaitEvent("shop", "Warning KeepsBeingUndone", "Deployment shop to zero")
}

func TestABudgetIsUnharmed(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	budget := kit.Budget("shop", "app=shop")
	awaitBudget := func(pods int32) {
		t.Helper()
		kit.Eventually(t, "the budget's status", func() error {
			var now policyv1.PodDisruptionBudget
			must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(budget), &now))
			if s := now.Status; s.ObservedGeneration == 0 || s.CurrentHealthy != pods || s.DisruptionsAllowed != pods {
				return fmt.Errorf("it is %+v", s)
			}
			return nil
		})
	}
	ns.Create(budget)
	_, holder := sleepingShop(ns)
	awaitBudget(0)
	holder.Wake(env.Controller, "shop")
	awaitAwake(ns, "shop")
	awaitBudget(1)
}

func TestEveryWorkloadThatCanServeWakesAndNoOther(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	main, canary := server("main", "app=shop,track=main", 0), server("canary", "app=shop,track=canary", 0)
	stopped, running := kit.Deployment("stopped", "app=shop,role=stopped", 0), kit.Deployment("running", "app=shop,role=running", 1)
	job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "migrate"}, Spec: batchv1.JobSpec{Template: kit.Deployment("", "app=shop,role=job", 1).Spec.Template}}
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	service := kit.Service("shop", "app=shop", kit.OnDemand)
	service.Spec.Ports[0].TargetPort = intstr.FromString("http")
	ns.Create(main, canary, stopped, running, job, service)
	ns.AwaitReadyPods("app=shop", 2)
	ns.Settle()

	holder := awaitAsleep(ns, "shop")
	route := sleepingRoute(ns, "shop")
	route.Parts.Total = 2
	awaitRoutes(t, holder, env.Controller, route)
	holder.Wake(env.Controller, "shop")
	for _, woken := range []*appsv1.Deployment{main, canary} {
		holder.Visit(env.Controller, "shop") // One write may have met a conflict.
		ns.AssertCount(woken, "1")
		ns.AwaitEvent("shop", "Normal ScaledUp", "Deployment "+woken.Name)
	}
	awaitAwake(ns, "shop")
	ns.AssertCount(stopped, "0")
}

func TestACountThatAnotherZeroedComesBack(t *testing.T) {
	ns := env.Namespace(t)
	shop := server("shop", "app=shop", 1)
	ns.Create(shop, kit.Service("shop", "app=shop", kit.OnDemand))
	for _, step := range []int{2, 4, 3} {
		setReplicas(ns, shop, step)
		ns.AwaitReadyPods("app=shop", step)
	}
	ns.Settle()
	setReplicas(ns, shop, 0)
	if slices.ContainsFunc(shop.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == "servicepods" }) {
		t.Errorf("servicepods wrote to a Deployment that was awake: %v", shop.Annotations)
	}
	awaitAsleep(ns, "shop").Wake(env.Controller, "shop")
	ns.AssertCount(shop, "3")

	setReplicas(ns, shop, 2)
	ns.AwaitReadyPods("app=shop", 2)
	awaitAwake(ns, "shop")
	setReplicas(ns, shop, 0)
	holder := awaitAsleep(ns, "shop")
	ns.Settle()
	env.Outage(t)()
	holder.Wake(env.Controller, "shop")
	ns.AssertCount(shop, "2")
}

func TestTheHolderMakesWayUnderAQuotaOfOnePod(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	quota := &corev1.ResourceQuota{
		ObjectMeta: metav1.ObjectMeta{Name: "one"},
		Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}},
	}
	ns.Create(quota)
	kit.Eventually(t, "the quota to be in force", func() error {
		if must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(quota), quota)); len(quota.Status.Used) == 0 {
			return errors.New("it has no status")
		}
		return nil
	})
	shop, holder := sleepingShop(ns)
	holder.Wake(env.Controller, "shop")
	ns.AwaitGone(holder.Pod)
	awaitAwake(ns, "shop")

	setReplicas(ns, shop, 0)
	awaitAsleep(ns, "shop")
}
