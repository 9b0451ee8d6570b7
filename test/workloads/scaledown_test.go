package workloads

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func dbSet(replicas int32) *appsv1.StatefulSet {
	set := kit.StatefulSet("db", "app=db", replicas)
	set.Spec.ServiceName, set.Spec.PodManagementPolicy = "", appsv1.ParallelPodManagement
	return set
}

func TestAWorkloadFollowsItsServiceDownAndBack(t *testing.T) {
	t.Parallel()
	for selector, workload := range map[string]client.Object{"app=web": kit.Deployment("web", "app=web", 2), "app=db": dbSet(2)} {
		t.Run(workload.GetName(), func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t, kit.ScalesDown)
			bare, unrelated := kit.Pod("bare", selector), kit.Deployment("unrelated", "app=other", 1)
			ns.Create(workload, bare, unrelated, kit.Service("front", selector))
			ns.AwaitReadyPods(selector, 3)

			ns.DeleteAndAwait("front")
			ns.AssertCount(workload, "0, was 2")
			ns.AssertCount(unrelated, "1")
			ns.AwaitReadyPods(selector, 0)
			ns.AwaitEvent(workload.GetName(), "Normal ScaledDown", "from 2 to 0", "Service front")

			ns.Create(kit.Service("next", selector, kit.Annotation(kit.DeletionPolicy, "Unowned")))
			ns.AwaitCount(workload, "2")
			ns.AwaitEvent(workload.GetName(), "Normal Restored", "Service next")

			metrics, err := env.Controller.Metrics(t.Context())
			if err != nil || metrics.Sum("servicepods_workloads_scaled_total") < 2 {
				t.Errorf("the scalings were not counted (%v)", err)
			}
		})
	}
}

// useDefaultDelay gives a selector change the time to settle that it has in an
// installation. The test must not be parallel.
func useDefaultDelay(t *testing.T) {
	t.Helper()
	env.Outage(t)
	env.StartController(t, cluster.ControllerOptions{})
}

func TestASelectorChangeMovesBetweenWorkloads(t *testing.T) {
	useDefaultDelay(t)
	ns := env.Namespace(t, kit.ScalesDown)
	blue, green := kit.Deployment("blue", "app=blue", 2), kit.Deployment("green", "app=green", 1)
	ns.Create(blue, green, kit.Service("web", "app=blue"))

	ns.SetSelector("web", "app=grene")
	ns.SetSelector("web", "app=blue")
	ns.Settle()
	ns.AssertCount(blue, "2")
	for _, event := range ns.Events("blue") {
		if event.Reason == "ScaledDown" {
			t.Error("a typo that was mended at once scaled the workload down")
		}
	}

	ns.SetSelector("web", "app=green")
	ns.AwaitSelector("web")
	ns.AssertCount(blue, "0, was 2")
	ns.SetSelector("web", "app=blue")
	ns.AwaitCount(blue, "2")
	ns.AwaitCount(green, "0, was 1")
}

func TestAServiceThatIsMadeAgainAtOnceGetsItsWorkloadBack(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown)
	web := kit.Deployment("web", "app=web", 2)
	ns.Create(web, kit.Service("web", "app=web"))
	for range 5 {
		ns.DeleteAndAwait("web")
		ns.Create(kit.Service("web", "app=web"))
	}
	ns.AwaitCount(web, "2")
}

func TestTwoServicesDeletedTogetherStoreTheCountOnce(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown)
	db, ordinary, headless := dbSet(2), kit.Service("db", "app=db"), kit.Service("members", "app=db")
	ns.Create(db, ordinary, headless)
	ns.Kubectl("", "delete", "services", "--all")
	ns.AwaitGone(ordinary, headless)
	ns.AssertCount(db, "0, was 2")
}

func TestWhatIsNotScaledDown(t *testing.T) {
	t.Parallel()
	kept := kit.Deployment("db", "app=db", 1)
	kept.Annotations = map[string]string{"helm.sh/resource-policy": "keep"}
	withClaims := dbSet(1)
	withClaims.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenScaled: "Delete"}
	withClaims.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}},
	}}}
	const member = "statefulset.kubernetes.io/pod-name=db-0"
	for name, tc := range map[string]struct {
		workload         client.Object
		selector, second string
		reason           string
		opts             []client.DeleteOption
	}{
		"a member's Service":         {workload: dbSet(1), selector: "app=db," + member, reason: "TemplateNotSelected"},
		"a second Service":           {workload: kit.Deployment("db", "app=db", 1), selector: "app=db", second: "app=db", reason: "SelectedByOtherService"},
		"a second, for a member":     {workload: dbSet(1), selector: "app=db", second: member, reason: "SelectedByOtherService"},
		"a second, by a pod's label": {workload: dbSet(1), selector: "app=db", second: "apps.kubernetes.io/pod-index=0", reason: "SelectedByOtherService"},
		"a keep mark":                {workload: kept, selector: "app=db", reason: "Keep"},
		"one on the template":        {workload: kit.Deployment("db", "app=db", 1, kit.Annotation(kit.Keep, "true")), selector: "app=db", reason: "Keep"},
		"claims that would go":       {workload: withClaims, selector: "app=db", reason: "WouldLoseClaims"},
		"orphaning": {
			workload: dbSet(1), selector: "app=db", reason: "Orphaned", opts: []client.DeleteOption{client.PropagationPolicy(metav1.DeletePropagationOrphan)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t, kit.ScalesDown)
			ns.Create(tc.workload, kit.Service("front", tc.selector), kit.Service("second", tc.second))
			ns.AwaitReadyPods("app=db", 1)
			ns.DeleteAndAwait("front", tc.opts...)
			ns.AssertCount(tc.workload, "1")
			ns.AwaitEvent("front", "WorkloadsSpared", " db ("+tc.reason+")")
			metrics, err := env.Controller.Metrics(t.Context())
			if err != nil || metrics.Sum("servicepods_workloads_spared_total", `reason="`+tc.reason+`"`) == 0 {
				t.Errorf("the spared workload was not counted (%v)", err)
			}
		})
	}
}

// The retired selector does not select those pods, so its own list does not show them.
func TestAServiceOfAnOlderRevisionSparesTheDeployment(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown)
	web := kit.Deployment("web", "app=web", 1)
	web.Spec.Template.Labels["version"] = "1"
	ns.Create(web, kit.Service("old", "version=1"), kit.Service("next", "version=2"))
	ns.AwaitReadyPods("app=web", 1)
	ns.Patch(web, `{"spec":{"paused":true,"template":{"metadata":{"labels":{"version":"2"}}}}}`)
	ns.DeleteAndAwait("next")
	ns.AssertCount(web, "1")
	ns.AwaitEvent("next", "WorkloadsSpared", "selected by Service old")
}

func TestLeavingScalesNothing(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown)
	web, api, slow := kit.Deployment("web", "app=web", 1), kit.Deployment("api", "app=api", 1), kit.Deployment("slow", "app=slow", 1)
	ns.Create(web, api, slow, kit.Service("web", "app=web"), kit.Service("api", "app=api"), kit.Service("slow", "app=slow", kit.Annotation(kit.DeletionDelay, "1h")))
	const optOut = `{"metadata":{"labels":{"` + kit.Enabled + `":"false"}}}`
	ns.Patch(ns.Service("web"), optOut)
	ns.DeleteAndAwait("web")
	ns.DeleteAndAwait("slow")
	ns.AssertCount(slow, "1, scheduled")

	ns.Patch(ns.Object(), optOut)
	ns.DeleteAndAwait("api")
	ns.AwaitCount(slow, "1")
	ns.AssertCount(web, "1")
	ns.AssertCount(api, "1")
}

func TestADelayedScaleDown(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown, kit.Annotation(kit.DeletionDelay, "1h"))
	web := kit.Deployment("web", "app=web", 2)
	ns.Create(web, kit.Service("web", "app=web"))
	ns.DeleteAndAwait("web")
	ns.AssertCount(web, "2, scheduled")
	ns.AwaitEvent("web", "ScaleDownScheduled")

	ns.Create(kit.Service("web", "app=web", kit.Annotation(kit.DeletionDelay, "2s")))
	ns.AwaitCount(web, "2")
	ns.AwaitEvent("web", "ScaleDownCancelled", "Service web")

	ns.DeleteAndAwait("web")
	ns.AwaitCount(web, "0, was 2")
	ns.AwaitEvent("web", "ScaledDown", "DelayElapsed")
}

// A Deployment's annotations are copied to its ReplicaSet, and a rollback copies them back.
func TestARollbackBringsBackNeitherScheduleNorCount(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown, kit.Annotation(kit.DeletionDelay, "3s"))
	web := kit.Deployment("web", "app=web", 2)
	ns.Create(web, kit.Service("web", "app=web"))
	ns.AwaitReadyPods("app=web", 2)
	ns.DeleteAndAwait("web")
	ns.AwaitCount(web, "0, was 2")
	ns.AwaitReadyPods("app=web", 0)
	ns.Kubectl("", "scale", "deployment/web", "--replicas=1")
	ns.AwaitCount(web, "1")

	ns.Kubectl("", "set", "image", "deployment/web", "app=app.invalid/app:2")
	ns.Kubectl("", "rollout", "status", "deployment/web")
	ns.Kubectl("", "rollout", "undo", "deployment/web")
	ns.AwaitCount(web, "1, scheduled")
	ns.Settle()
	ns.AssertCount(web, "1, scheduled")
}
