package workloads

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func hostnameOf(ns *kit.Namespace, service string) string {
	if name := ns.HolderSlices(service)[0].Endpoints[0].Hostname; name != nil {
		return *name
	}
	return ""
}

func TestAHeadlessServiceHasTheHolderUntilItHasAMember(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.OnDemand)
	set := kit.StatefulSet("db", "app=db", 0, kit.Simulate(cluster.Unready))
	ns.Create(set, kit.Headless(kit.Service("db", "app=db")), kit.Service("front", "app=db"))
	holder := awaitAsleep(ns, "db")
	wantEqual(t, "the ordinary Service's holder", awaitAsleep(ns, "front").Name, holder.Name)
	wantEqual(t, "the host names", []string{hostnameOf(ns, "db"), hostnameOf(ns, "front")}, []string{"db-0", ""})
	headless := sleepingRoute(ns, "db")
	headless.Headless, headless.Ports[0].Listen = true, 8080
	awaitRoutes(t, holder, env.Controller, headless, sleepingRoute(ns, "front"))

	holder.Wake(env.Controller, "db")
	ns.AssertCount(set, "1")
	ns.AwaitUnjoined("db")
	ns.AwaitJoined("front")
	ns.Annotate(kit.Pod("db-0", ""), cluster.SimulateKey, string(cluster.Ready))
	awaitAwake(ns, "front")

	ns.Annotate(set, kit.WakeReplicas, "3")
	setReplicas(ns, set, 0)
	ns.AwaitServing("db", metav1.ConditionFalse, "ScaledToZero", "not one to a member's own name")
	ns.AwaitJoined("db")
	wantEqual(t, "the host name for a set of three", hostnameOf(ns, "db"), "")
}

func TestHeadlessServicesThatClashOnAPortGetAHolderEach(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.OnDemand)
	a, b := kit.StatefulSet("a", "app=a", 0), kit.StatefulSet("b", "app=b", 0)
	ns.Create(a, b, kit.Headless(kit.Service("a", "app=a")), kit.Headless(kit.Service("b", "app=b")))
	first, second := awaitAsleep(ns, "a"), awaitAsleep(ns, "b")
	for name, holder := range map[string]kit.Caller{"a": first, "b": second} {
		route := sleepingRoute(ns, name)
		route.Headless = true
		awaitRoutes(t, holder, env.Controller, route)
	}
	second.Wake(env.Controller, "b")
	ns.AssertCount(a, "0")
	ns.AssertCount(b, "1")

	ns.DeleteAndAwait("b")
	ns.AwaitGone(second.Pod)
	ns.AssertKept(first.Pod)
}
