package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func orphanScenarios() map[string]scenario {
	const missing = "right to delete pods"
	orphan := client.PropagationPolicy(metav1.DeletePropagationOrphan)
	withOrphan := merge(`{"metadata":{"finalizers":[%q,"orphan"]}}`, kit.Finalizer)
	return map[string]scenario{
		"a restricted Service is not orphaned": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			user := editor(t, ns)
			user.create(kit.Service("web", "app=web", held)).marked(restricted("app=web"))
			placeholder := ns.AwaitOurPod("web")
			during(func() {
				user.delete("web", orphan).refused(missing, "--cascade=background")
				user.delete("web", &client.DeleteOptions{Raw: new(deleteOptions["legacy true"])}).refused(missing)
				answer{t: t, err: user.client.DeleteAllOf(t.Context(), named(""), orphan)}.refused(missing)
				for _, write := range []writer{user.patch, user.patchStatus} {
					write("web", withOrphan).refused(missing, "leave the finalizer out")
				}
				user.delete("web").accepted()
				user.delete("web", orphan).refused(missing)
			})
			ns.AwaitGone(placeholder)
		},
		"nor by a finalizer that is there already": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			user := editor(t, ns)
			user.create(kit.Service("web", "app=web")).marked(restricted("app=web"))
			admin(t, ns).patch("web", withOrphan).accepted()
			planted := kit.Service("planted", "")
			planted.Finalizers = []string{metav1.FinalizerOrphanDependents}
			user.create(planted).accepted()
			during(func() {
				user.setSelector("planted", "app=planted").refused(missing)
				user.patch("web", unrelatedWrite).accepted()
				user.delete("web").refused(missing)
				user.delete("web", client.PropagationPolicy(metav1.DeletePropagationBackground)).accepted()
			})
			ns.AwaitGone(named("web"))
		},
		"an unrestricted Service needs no right": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			user, pod := editor(t, ns), kit.Pod("pod", "app=web")
			ns.Create(pod, kit.Service("web", "app=web"))
			during(func() { user.delete("web", orphan).accepted() })
			ns.AwaitGone(named("web"))
			ns.AssertKept(pod)
		},
		"only the placeholder goes": func(t *testing.T, ns *kit.Namespace, during func(func())) {
			theirs := kit.Pod("theirs", "app=busy")
			ns.Create(theirs, kit.Service("busy", "app=busy", deletion("All")), kit.Service("idle", "app=idle"),
				kit.Service("image", "app=image", kit.Annotation(kit.Image, "app.invalid/app:1")))
			placeholder, program := ns.AwaitOurPod("idle"), ns.AwaitOurPod("image")

			during(func() {
				ns.Kubectl("", "delete", "services", "busy", "idle", "image", "--cascade=orphan", "--wait=false")
				// Its next step is to remove the orphan finalizer.
				kit.Eventually(t, "the garbage collector to strip the owner", func() error {
					if owners := ns.Pods("app=image")[0].OwnerReferences; len(owners) > 0 {
						return fmt.Errorf("owners %v", owners)
					}
					return nil
				})
			})
			ns.AwaitGone(named("busy"), named("idle"), named("image"), placeholder)
			ns.Settle()
			ns.AssertKept(theirs, program)
		},
	}
}

func TestOrphanWhileUp(t *testing.T) {
	t.Parallel()
	whileUp(t, orphanScenarios())
}

func TestOrphanWhileDown(t *testing.T) {
	scenarios := orphanScenarios()
	scenarios["the request leaves a trace"] = func(t *testing.T, ns *kit.Namespace, during func(func())) {
		a, b, _ := threePods(ns)
		user := editor(t, ns)
		during(func() {
			ns.SetSelector("web", "app=b")
			ns.Kubectl("", "delete", "service", "web", "--cascade=orphan", "--wait=false")
			withoutOrphan := merge(`{"metadata":{"finalizers":[%q]}}`, kit.Finalizer)
			admin(t, ns).patch("web", withoutOrphan).refused(metav1.FinalizerOrphanDependents, kit.Finalizer)
			user.patchStatus("web", withoutOrphan).refused(metav1.FinalizerOrphanDependents)
		})
		ns.AwaitGone(named("web"))
		ns.AssertKept(a, b)
	}
	scenarios["an adopted placeholder goes"] = func(t *testing.T, ns *kit.Namespace, during func(func())) {
		_, selector := unreadyReplica(ns)
		ns.Create(kit.Service("web", selector, creation("IfNoPods")))
		ns.AwaitBacked("web", backed, "Placeholder")
		placeholder := ns.AwaitOurPod("web")
		during(func() {
			ns.Delete(named("web"), client.PropagationPolicy(metav1.DeletePropagationOrphan))
			kit.Eventually(t, "the ReplicaSet to prefer the placeholder", func() error {
				return differs(kit.Names(ns.Pods("")), []string{placeholder.Name})
			})
		})
		ns.AwaitGone(named("web"), placeholder)
	}
	whileDown(t, scenarios)
}

// A ReplicaSet adopts an orphan that it selects, then has one pod too many, and
// deletes the least ready. Rights on Services alone must not bring that about.
func TestARestrictedServiceGetsNoAdoptablePod(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	user := editor(t, ns)
	replica, selector := unreadyReplica(ns)
	user.create(kit.Service("web", selector, creation("IfNoPods"))).accepted()
	ns.AwaitBacked("web", unbacked, "Restricted")
	assertNoPodFor(t, ns, "web")

	admin(t, ns).delete("web", client.PropagationPolicy(metav1.DeletePropagationOrphan)).accepted()
	ns.AwaitGone(named("web"))
	ns.AssertKept(replica)
}

// unreadyReplica also returns a selector that misses the replica, but whose own
// pod the ReplicaSet would select.
func unreadyReplica(ns *kit.Namespace) (replica *corev1.Pod, selector string) {
	replica = deploy(ns, "app", "app=web")
	ns.Annotate(replica, cluster.SimulateKey, string(cluster.Unready))
	return replica, labels.Set(replica.Labels).String() + ",more=labels"
}
