package workloads

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestAMistakenSleepAfterIsRefusedOrGetsAWarning(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	for _, value := range []string{"30", "1d", "9s", "0", "-1h", "soon", ""} {
		err := tenant{t, ns.Client}.patch(ns.Object(), annotationPatch(kit.SleepAfter, strconv.Quote(value)))
		kit.WantText(t, fmt.Sprint(err), kit.SleepAfter+" must be a duration of 10s or more, such as 30m")
	}
	var warnings []string
	must(t, ns.Client.Create(cluster.WithWarnings(t.Context(), &warnings), kit.Service("shop", "app=shop", sleepsSoon)))
	kit.WantText(t, strings.Join(warnings, "\n"), kit.SleepAfter+" has no effect on a Service", "on a Namespace")
}

func TestSettingSleepAfterNeedsEveryRightThatSleepUses(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.Annotation(kit.SleepAfter, "1h"))
	namespaces, cronJobs := kit.Rule("namespaces"), rbacv1.PolicyRule{APIGroups: []string{"batch"}, Resources: []string{"cronjobs"}, Verbs: []string{"patch"}}
	namespaces.Resources = append(namespaces.Resources, "namespaces/status")
	needed, shorten := []rbacv1.PolicyRule{rightToScale("deployments"), rightToScale("statefulsets"), cronJobs}, annotationPatch(kit.SleepAfter, `"10s"`)
	for lacks := range needed {
		newTenant(t, ns, fmt.Sprint("lacks-", lacks), namespaces, needed[(lacks+1)%3], needed[(lacks+2)%3]).refusedEveryWay(ns.Object(), shorten)
	}
	must(t, newTenant(t, ns, "all", append(needed, namespaces)...).patch(ns.Object(), shorten))

	owner := newTenant(t, ns, "owner", namespaces)
	must(t, owner.patch(ns.Object(), annotationPatch(kit.SleepAfter, "null")))
	owner.refusedEveryWay(ns.Object(), shorten)
}

func TestRightsOnServicesOrTheNamespacePutNothingToSleep(t *testing.T) {
	t.Parallel()
	never, uncover := kit.Annotation(kit.CreationPolicy, "Never"), annotationPatch(kit.CreationPolicy, "null")
	for name, attempt := range map[string]func(*testing.T) *kit.Namespace{
		"remove the Namespace's policy": func(t *testing.T) *kit.Namespace {
			ns := env.Namespace(t, sleepsSoon, never)
			ns.Create(kit.Service("shop", "app=shop"))
			newTenant(t, ns, "owner", kit.Rule("namespaces"), kit.Rule("namespaces/status")).refusedEveryWay(ns.Object(), uncover)
			return ns
		},
		"remove the Service's policy": func(t *testing.T) *kit.Namespace {
			ns := env.Namespace(t, sleepsSoon)
			ns.Create(kit.Service("shop", "app=shop", never))
			newTenant(t, ns, "editor", kit.Rule("services"), kit.Rule("services/status")).refusedEveryWay(kit.Service("shop", ""), uncover)
			return ns
		},
		"make the first Service": func(t *testing.T) *kit.Namespace {
			ns := env.Namespace(t, sleepsSoon)
			newTenant(t, ns, "editor", kit.Rule("services")).createRestricted(kit.Service("shop", "app=shop", sleepsSoon))
			return ns
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := attempt(t)
			// The controller ends a request that it will not follow, so its decision needs no period to pass.
			worker := kit.Deployment("worker", "app=worker", 1)
			worker.Annotations = map[string]string{kit.SleepBy: "2999-01-01T00:00:00Z"}
			ns.Create(worker)
			ns.AwaitCount(worker, "1")
			kit.WantText(t, run(t, env.User, 1, "sleep", "-n", ns.Name).Stderr, "nothing could wake")
		})
	}
}

func TestSleepAndWakeNeedTheRightToPatchWorkloads(t *testing.T) {
	t.Parallel()
	a := newApp(t, kit.OnDemand)
	reads := rbacv1.PolicyRule{APIGroups: []string{"*"}, Resources: []string{"*"}, Verbs: []string{"get", "list"}}
	user := a.User("developer", reads, kit.Rule("services"), kit.Rule("namespaces"))
	kit.WantText(t, run(t, user, 1, "sleep", "-n", a.Name).Stderr, "cannot patch")
	must(t, a.isAwake())
	run(t, env.User, 0, "sleep", "-n", a.Name)
	kit.WantText(t, run(t, user, 1, "wake", "-n", a.Name).Stderr, "cannot patch")
	must(t, a.isAsleep())
}
