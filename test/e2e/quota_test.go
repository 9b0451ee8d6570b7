package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func amountsOf(text string) corev1.ResourceList {
	amounts := corev1.ResourceList{}
	for name, amount := range kit.Labels(text) {
		amounts[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return amounts
}

// imposeQuota returns once the quota has a status, which is what admission goes by.
func imposeQuota(t *testing.T, ns *kit.Namespace, hard string) {
	t.Helper()
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "quota"}, Spec: corev1.ResourceQuotaSpec{Hard: amountsOf(hard)}}
	ns.Create(quota)
	kit.Eventually(t, "the quota's status", func() error {
		must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(quota), quota))
		return differs(len(quota.Status.Used), len(quota.Spec.Hard))
	})
}

func TestPlaceholdersGiveUpAQuota(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, creation("IfNoPods"))
	imposeQuota(t, ns, "pods=3")
	names := []string{"a", "b", "c"}
	for _, name := range names {
		ns.Create(kit.Deployment(name, "app="+name, 0), kit.Service(name, "app="+name))
	}
	for _, name := range names {
		ns.AwaitBacked(name, backed, "Placeholder")
	}
	ns.Kubectl("", "scale", "deployments", "--all", "--replicas=1")
	for _, name := range names {
		ns.AwaitBacked(name, backed, "ExistingPods")
	}
}

// A StatefulSet has no condition that tells of a refusal.
func TestAPlaceholderMakesWayForAStatefulSet(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, creation("IfNoneReady"))
	imposeQuota(t, ns, "pods=1")
	set := kit.StatefulSet("db", "app=db", 0)
	kit.Simulate(cluster.Unready)(&set.Spec.Template.ObjectMeta)
	ns.Create(set, kit.Service("db", "app=db"))
	ns.AwaitBacked("db", backed, "Placeholder")
	placeholder := ns.AwaitOurPod("db")

	ns.Patch(set, `{"spec":{"replicas":1}}`)
	ns.AwaitBacked("db", unbacked, "WorkloadBlocked", "StatefulSet db", "events")
	ns.AwaitGone(placeholder)
	kit.Eventually(t, "the member", func() error {
		// A change cuts short the StatefulSet controller's back-off.
		ns.Annotate(set, "example.com/version", set.ResourceVersion)
		return differs(kit.Names(ns.Pods("")), []string{"db-0"})
	})

	// There is room again and no pod is ready, but the workload is not up.
	ns.Patch(&corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{Name: "quota"}}, `{"spec":{"hard":{"pods":"5"}}}`)
	ns.Settle()
	ns.AwaitBacked("db", unbacked, "WorkloadBlocked")
	assertNoPodFor(t, ns, "db")

	ns.Annotate(kit.Pod("db-0", ""), cluster.SimulateKey, string(cluster.Ready))
	ns.AwaitBacked("db", backed, "ExistingPods")
	ns.Patch(set, `{"spec":{"replicas":0}}`)
	ns.AwaitBacked("db", backed, "Placeholder")
}

func TestAPlaceholderReturnsWhenTheWorkloadStopsAsking(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, creation("IfNoPods"))
	imposeQuota(t, ns, "requests.cpu=1") // which refuses the Deployment's pod, since that has no requests
	deployment := kit.Deployment("web", "app=web", 0)
	ns.Create(deployment, kit.Service("web", "app=web"))
	placeholder := ns.AwaitOurPod("web")
	scale := func(replicas int) { ns.Patch(deployment, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas)) }

	scale(1)
	ns.AwaitGone(placeholder)
	ns.AwaitBacked("web", unbacked, "WorkloadBlocked")
	scale(0)
	ns.AwaitBacked("web", backed, "Placeholder")
}

func TestAPlaceholderMakesWayForAnUnschedulablePod(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, creation("IfNoneReady"))
	ns.Create(kit.Service("web", "app=web"))
	placeholder := ns.AwaitOurPod("web")
	yields := func(want bool) {
		kit.Eventually(t, kit.Yielded, func() error {
			return differs(meta.IsStatusConditionTrue(ns.Service("web").Status.Conditions, kit.Yielded), want)
		})
	}

	ns.Create(kit.Deployment("web", "app=web", 1, kit.Simulate(cluster.Unschedulable)))
	ns.AwaitGone(placeholder)
	yields(true)

	// It has found room, and is starting.
	member := &ns.Pods("app=web")[0]
	ns.Annotate(member, cluster.SimulateKey, string(cluster.Unready))
	ns.AwaitBacked("web", unbacked, "WorkloadBlocked")
	assertNoPodFor(t, ns, "web")

	ns.Annotate(member, cluster.SimulateKey, string(cluster.Ready))
	yields(false)
}
