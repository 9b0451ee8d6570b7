package workloads

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// These tests are about the others who write the replicas of a namespace that sleeps.

func TestSleepBesideAnAutoscaler(t *testing.T) {
	t.Parallel()
	a := newApp(t, kit.OnDemand)
	hpa := autoscaler("shop", 3)
	a.Create(hpa)
	a.AwaitCount(a.shop, "3")
	run(t, env.User, 0, "sleep", "-n", a.Name)
	a.Patch(hpa, `{"spec":{"maxReplicas":6}}`)
	awaitStandingBack(t, a.Namespace, hpa)
	must(t, a.isAsleep())

	awaitAsleep(a.Namespace, "shop").Wake(env.Controller, "shop")
	kit.Eventually(t, "the wake", func() error { return a.hasCounts("3", "1", "1", "active") })
}

func TestAHelmUpgradeThatSetsSomeCountsWakesAll(t *testing.T) {
	t.Parallel()
	a := unwrittenApp(env.Namespace(t, kit.OnDemand))
	a.worker.Spec.Replicas, a.queue.Spec.Replicas = nil, nil
	upgrade := func() {
		helmUpgrade(t, a.Namespace, a.shop, a.worker, a.queue, a.report, kit.Service("shop", "app=shop"))
	}
	upgrade()
	run(t, env.User, 0, "sleep", "-n", a.Name)
	awaitDisowned(t, a.Namespace, a.shop)
	upgrade()
	kit.Eventually(t, "the wake", a.isAwake)
	a.AwaitEvent("worker", "Normal Woken", "someone else's start of Deployment shop")
}

func TestAServerSideApplyMeetsNoConflictWithSleep(t *testing.T) {
	t.Parallel()
	a := unwrittenApp(env.Namespace(t, kit.OnDemand))
	a.Create(kit.Service("shop", "app=shop"))
	apply := func(objects ...client.Object) {
		t.Helper()
		var manifest string
		for _, object := range objects {
			manifest += kit.JSON(t, object)
		}
		a.Kubectl(manifest, "apply", "--server-side", "--field-manager=gitops", "-f", "-") // fails the test on a conflict
	}
	a.worker.Spec.Replicas, a.report.Spec.Suspend = nil, new(false)
	apply(a.shop, a.worker, a.queue, a.report)
	run(t, env.User, 0, "sleep", "-n", a.Name)
	awaitDisowned(t, a.Namespace, a.shop, a.worker, a.queue, a.report)

	t.Log("An apply with no count wakes nothing, and one that resumes the CronJob wakes all")
	apply(a.worker)
	must(t, a.isAsleep())
	apply(a.report)
	kit.Eventually(t, "the wake", a.isAwake)

	t.Log("Nor does a wake keep the fields")
	run(t, env.User, 0, "sleep", "-n", a.Name)
	run(t, env.User, 0, "wake", "-n", a.Name)
	awaitDisowned(t, a.Namespace, a.shop, a.worker, a.queue, a.report)
	a.shop.Spec.Replicas, a.queue.Spec.Replicas, a.report.Spec.Suspend = new(int32(3)), new(int32(2)), new(true)
	apply(a.shop, a.worker, a.queue, a.report)
	must(t, a.hasCounts("3", "1", "2", "suspended"))
}

// A rollback gives a Deployment the annotations of an earlier ReplicaSet.
func TestARollbackWhileAsleepLosesNoCount(t *testing.T) {
	t.Parallel()
	a := newApp(t, kit.OnDemand)
	setReplicas(a.Namespace, a.worker, 2)
	a.Kubectl("", "rollout", "restart", "deployment/worker")
	a.Kubectl("", "rollout", "status", "deployment/worker")
	run(t, env.User, 0, "sleep", "-n", a.Name)
	a.Kubectl("", "rollout", "undo", "deployment/worker")
	kit.Eventually(t, "the mark to be put back", a.isAsleep)

	awaitAsleep(a.Namespace, "shop").Wake(env.Controller, "shop")
	kit.Eventually(t, "the wake", func() error { return a.hasCounts("2", "2", "1", "active") })
}

// The loop undoes the first write at once, so it can come before the last.
func TestSelfHealingIsFoughtNoFasterThanThePeriod(t *testing.T) {
	t.Parallel()
	a := newApp(t, kit.OnDemand)
	changes, err := env.Clientset.AppsV1().Deployments(a.Name).Watch(t.Context(), metav1.ListOptions{FieldSelector: "metadata.name=shop", TimeoutSeconds: new(int64(180))})
	must(t, err)
	defer changes.Stop()
	a.Annotate(a.Object(), kit.SleepAfter, "10s")

	var healed []time.Time
	for wasUp := true; len(healed) < 2; {
		shop, open := (<-changes.ResultChan()).Object.(*appsv1.Deployment)
		if !open {
			t.Fatalf("the watch has ended after %d sleeps", len(healed))
		}
		isUp := *shop.Spec.Replicas > 0
		if wasUp && !isUp {
			healed = append(healed, time.Now())
			setReplicas(a.Namespace, shop, 2)
			kit.Eventually(t, "the wake", a.isAwake)
		}
		wasUp = isUp
	}
	if gap := healed[1].Sub(healed[0]); gap < 10*time.Second {
		t.Errorf("it slept again after %s", gap)
	}
}
