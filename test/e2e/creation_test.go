package e2e

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// TestCreationPolicies puts three Services, one for each policy, in each situation.
func TestCreationPolicies(t *testing.T) {
	t.Parallel()
	const ours = "Placeholder"
	// An arrangement comes before the Service s, whose selector is labels.
	type arrangement func(ns *kit.Namespace, s *corev1.Service, labels string)
	podThatIs := func(fate cluster.Fate) arrangement {
		return func(ns *kit.Namespace, s *corev1.Service, labels string) {
			ns.Create(kit.Pod(s.Name, labels, kit.Simulate(fate)))
		}
	}
	for name, c := range map[string]struct {
		arrange                             arrangement
		ifNoPods, ifNoWorkload, ifNoneReady string
	}{
		"ready pod":         {podThatIs(cluster.Ready), "ExistingPods", "ExistingPods", "ExistingPods"},
		"unready pod":       {podThatIs(cluster.Unready), "PodsNotReady", "PodsNotReady", ours},
		"unschedulable pod": {podThatIs(cluster.Unschedulable), "PodsNotReady", "PodsNotReady", "PodsUnschedulable"},
		"failed pod":        {podThatIs(cluster.Failed), ours, ours, ours},
		"succeeded pod":     {podThatIs(cluster.Succeeded), ours, ours, ours},
		"terminating pod": {func(ns *kit.Namespace, s *corev1.Service, labels string) {
			podThatIs(cluster.StuckTerminating)(ns, s, labels)
			ns.Delete(&ns.AwaitReadyPods(labels, 1)[0])
		}, "PodsNotReady", "PodsNotReady", ours},
		"pod with half the labels": {func(ns *kit.Namespace, s *corev1.Service, _ string) {
			ns.Create(kit.Pod(s.Name, "app="+s.Name))
		}, ours, ours, ours},
		// kedacore/keda 7651: zero replicas is somebody's decision.
		"Deployment at zero": {func(ns *kit.Namespace, s *corev1.Service, labels string) {
			ns.Create(kit.Deployment(s.Name, labels+",more=labels", 0))
		}, ours, "WorkloadExists", ours},
		"StatefulSet at zero": {func(ns *kit.Namespace, s *corev1.Service, labels string) {
			d := kit.Deployment(s.Name, labels, 0)
			ns.Create(&appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{
				Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template,
			}})
		}, ours, "WorkloadExists", ours},
		"DaemonSet with no node": {func(ns *kit.Namespace, s *corev1.Service, labels string) {
			d := kit.Deployment(s.Name, labels, 0)
			d.Spec.Template.Spec.NodeSelector = kit.Labels("pool=none")
			ns.Create(&appsv1.DaemonSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.DaemonSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template}})
		}, ours, "WorkloadExists", ours},
		"controller owner": {func(ns *kit.Namespace, s *corev1.Service, _ string) {
			ownedBy(newOwner(ns, s.Name), true)(&s.ObjectMeta)
		}, ours, "ControllerOwned", ours},
		"plain owner": {func(ns *kit.Namespace, s *corev1.Service, _ string) {
			ownedBy(newOwner(ns, s.Name), false)(&s.ObjectMeta)
		}, ours, "ControllerOwned", ours},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			want := map[string]string{"ifnopods": c.ifNoPods, "ifnoworkload": c.ifNoWorkload, "ifnoneready": c.ifNoneReady}
			for policy := range want {
				labels := "tier=front,app=" + policy
				s := kit.Service(policy, labels, creation(policy))
				c.arrange(ns, s, labels)
				ns.Create(s)
			}
			ns.Settle()
			for policy, reason := range want {
				switch reason {
				case ours:
					ns.AwaitBacked(policy, backed, reason)
					ns.AwaitOurPod(policy)
					continue
				case "ExistingPods":
					ns.AwaitBacked(policy, backed, reason)
				default:
					ns.AwaitBacked(policy, unbacked, reason)
				}
				awaitNoPodFor(t, ns, policy)
			}
		})
	}
}

func newOwner(ns *kit.Namespace, name string) *corev1.ConfigMap {
	owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
	ns.Create(owner)
	return owner
}

func ownedBy(owner *corev1.ConfigMap, controller bool) kit.Option {
	return func(meta *metav1.ObjectMeta) {
		meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: owner.Name, UID: owner.UID, Controller: &controller}}
	}
}

func TestNeverWithdrawsAndWithholds(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Service("web", "app=web"))
	pod := ns.AwaitOurPod("web")
	ns.Annotate(named("web"), kit.CreationPolicy, " never ")
	ns.AwaitGone(pod)
	ns.AwaitBacked("web", unbacked, "CreationDisabled")
	ns.Settle()
	assertNoPodFor(t, ns, "web")
}

func TestAnotherControllersEndpointsCount(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Name: "mesh", Labels: map[string]string{
			discoveryv1.LabelServiceName: "web", discoveryv1.LabelManagedBy: "mesh.example.com",
		}},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	ns.Create(slice, kit.Service("web", "app=web"))
	pod := ns.AwaitOurPod("web") // a slice with no address is no backend

	ns.Patch(slice, `{"endpoints":[{"addresses":["192.0.2.1"],"conditions":{"ready":false}}]}`)
	ns.AwaitGone(pod)
	ns.AwaitBacked("web", unbacked, "ExternalNotReady")
	ns.Patch(slice, `{"endpoints":[{"addresses":["192.0.2.1"]}]}`) // no condition means ready
	ns.AwaitBacked("web", backed, "ExternalEndpoints")

	ns.Delete(slice)
	ns.AwaitOurPod("web")
}

// BerriAI/litellm 19940: a pod that stays selected takes a share of the real traffic.
func TestOurPodLeavesWhenTheWorkloadArrives(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Service("web", "app=web"))
	ns.AwaitBacked("web", backed, "Placeholder")
	pod := ns.AwaitOurPod("web")

	deployment := kit.Deployment("web", "app=web", 1)
	ns.Create(deployment)
	ns.AwaitGone(pod)
	ns.AwaitEvent("web", "PodDeleted", pod.Name)
	awaitEndpoints(t, ns, "web", ns.AwaitReadyPods("app=web", 1)[0].Name)
	ns.AwaitBacked("web", backed, "ExistingPods")

	// kedacore/keda 7651, under the default policy.
	ns.Patch(deployment, `{"spec":{"replicas":0}}`)
	ns.AwaitBacked("web", unbacked, "WorkloadExists")
	ns.Settle()
	assertNoPodFor(t, ns, "web")

	ns.Delete(deployment)
	ns.AwaitOurPod("web")
}

// kubernetes/kubernetes 56440: nothing answers while every pod is unready.
func TestIfNoneReadyStandsIn(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Deployment("web", "app=web", 2))
	pods := ns.AwaitReadyPods("app=web", 2)
	ns.Create(kit.Service("web", "app=web", creation("IfNoneReady")))
	ns.AwaitBacked("web", backed, "ExistingPods")

	ns.Annotate(&pods[0], cluster.SimulateKey, string(cluster.Unready))
	awaitEndpoints(t, ns, "web", pods[1].Name)
	ns.Settle()
	assertNoPodFor(t, ns, "web")

	ns.Annotate(&pods[1], cluster.SimulateKey, string(cluster.CrashLoop))
	standIn := ns.AwaitOurPod("web")
	awaitEndpoints(t, ns, "web", standIn.Name)
	ns.AwaitBacked("web", backed, "Placeholder")

	ns.Annotate(&pods[0], cluster.SimulateKey, string(cluster.Ready))
	ns.AwaitGone(standIn)
	awaitEndpoints(t, ns, "web", pods[0].Name)
	ns.AssertKept(&pods[0], &pods[1])
}
