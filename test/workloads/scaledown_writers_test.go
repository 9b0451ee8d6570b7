package workloads

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// These tests are about the others who write a workload's replicas.

// helmUpgrade installs or upgrades a release that holds these objects.
func helmUpgrade(t *testing.T, ns *kit.Namespace, objects ...client.Object) {
	t.Helper()
	chart := t.TempDir()
	must(t, os.Mkdir(filepath.Join(chart, "templates"), 0o700))
	must(t, os.WriteFile(filepath.Join(chart, "Chart.yaml"), []byte(`{"apiVersion":"v2","name":"shop","version":"1.0.0"}`), 0o600))
	for i, object := range objects {
		must(t, os.WriteFile(filepath.Join(chart, "templates", fmt.Sprint(i, ".yaml")), []byte(kit.JSON(t, object)), 0o600))
	}
	helm, err := toolchain.Path(t.Context(), toolchain.Helm)
	must(t, err)
	_, err = env.Exec(t.Context(), "", helm, "upgrade", "--install", "shop", chart, "--namespace="+ns.Name)
	must(t, err)
}

// awaitDisowned waits for the write that follows each change of a count.
func awaitDisowned(t *testing.T, ns *kit.Namespace, workloads ...client.Object) {
	t.Helper()
	for _, workload := range workloads {
		kit.Eventually(t, "servicepods to give up the spec of "+workload.GetName(), func() error {
			stored := workload.DeepCopyObject().(client.Object)
			must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(workload), stored))
			if slices.ContainsFunc(stored.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
				return entry.Manager == "servicepods" && strings.Contains(entry.FieldsV1.GetRawString(), `"f:spec"`)
			}) {
				return errors.New("it owns a field")
			}
			return nil
		})
	}
}

func TestOneHelmUpgradeRelabelsTemplateAndService(t *testing.T) {
	useDefaultDelay(t)
	ns := env.Namespace(t, kit.ScalesDown)
	web := kit.Deployment("web", "app=web", 2)
	for _, version := range []string{"1", "2"} {
		web.Spec.Template.Labels["version"] = version
		helmUpgrade(t, ns, web, kit.Service("web", "app=web,version="+version))
		ns.AwaitSelector("web")
		ns.AwaitReadyPods("version="+version, 2)
	}
	must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(web), web))
	// Each change of the spec or the annotations counts, so nothing was scaled and put back.
	if web.Generation != 2 || kit.Count(web) != "2" {
		t.Errorf("the Deployment has generation %d and count %q", web.Generation, kit.Count(web))
	}
}

func TestBesideHelm(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown)
	web, service := kit.Deployment("web", "app=web", 2), kit.Service("web", "app=web")
	helmUpgrade(t, ns, web, service)
	helmUpgrade(t, ns, web)
	ns.AwaitGone(service)
	ns.AssertCount(web, "0, was 2")
	awaitDisowned(t, ns, web)

	// The chart names a count, so the next upgrade sets it.
	helmUpgrade(t, ns, kit.Deployment("web", "app=web", 3))
	ns.AwaitCount(web, "3")

	ns.Create(kit.Service("other", "app=web"))
	ns.DeleteAndAwait("other")
	ns.Create(kit.Service("other", "app=web"))
	ns.AwaitCount(web, "3")
	awaitDisowned(t, ns, web)
	helmUpgrade(t, ns, kit.Deployment("web", "app=web", 1))
	ns.Settle()
	ns.AssertCount(web, "1")
}

func TestBesideServerSideApply(t *testing.T) {
	t.Parallel()
	apply := func(t *testing.T, ns *kit.Namespace, replicas *int32) {
		t.Helper()
		web := kit.Deployment("web", "app=web", 0)
		web.Spec.Replicas = replicas
		ns.Kubectl(kit.JSON(t, web), "apply", "--server-side", "--field-manager=gitops", "-f", "-") // fails the test on a conflict
	}
	web := kit.Deployment("web", "app=web", 0)

	t.Run("with replicas", func(t *testing.T) {
		t.Parallel()
		ns := env.Namespace(t, kit.ScalesDown)
		apply(t, ns, new(int32(2)))
		ns.Create(kit.Service("web", "app=web"))
		ns.DeleteAndAwait("web")
		ns.AssertCount(web, "0, was 2")
		awaitDisowned(t, ns, web)
		apply(t, ns, new(int32(2)))
		ns.AwaitCount(web, "2")

		ns.Create(kit.Service("web", "app=web"))
		ns.DeleteAndAwait("web")
		ns.Create(kit.Service("web", "app=web"))
		ns.AwaitCount(web, "2")
		awaitDisowned(t, ns, web)
		apply(t, ns, new(int32(3)))
		ns.AssertCount(web, "3")
	})
	t.Run("without", func(t *testing.T) {
		t.Parallel()
		ns := env.Namespace(t, kit.ScalesDown)
		apply(t, ns, nil)
		ns.Kubectl("", "scale", "deployment/web", "--replicas=2")
		ns.Create(kit.Service("web", "app=web"))
		ns.DeleteAndAwait("web")
		awaitDisowned(t, ns, web)
		apply(t, ns, nil)
		ns.AssertCount(web, "0, was 2")

		ns.Create(kit.Service("web", "app=web"))
		ns.AwaitCount(web, "2")
		awaitDisowned(t, ns, web)
		apply(t, ns, nil)
		ns.AssertCount(web, "2")
	})
}

func TestBesideAPerson(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown)
	web := kit.Deployment("web", "app=web", 2)
	ns.Create(web, kit.Service("web", "app=web"))
	ns.DeleteAndAwait("web")
	ns.Kubectl("", "scale", "deployment/web", "--replicas=1")
	ns.AwaitCount(web, "1")

	// What a person has put at zero is theirs to bring back.
	ns.Kubectl("", "scale", "deployment/web", "--replicas=0")
	ns.Create(kit.Service("web", "app=web"))
	ns.DeleteAndAwait("web")
	ns.Create(kit.Service("web", "app=web"))
	ns.Settle()
	ns.AssertCount(web, "0")
}

// The cluster has no metrics, so the real controller is seen by its keeping to minReplicas.
func autoscaler(deployment string, least int32) *autoscalingv2.HorizontalPodAutoscaler {
	return &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: metav1.ObjectMeta{Name: deployment}, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
		ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: deployment},
		MinReplicas:    &least, MaxReplicas: 5,
	}}
}

func awaitStandingBack(t *testing.T, ns *kit.Namespace, hpa *autoscalingv2.HorizontalPodAutoscaler) {
	t.Helper()
	kit.Eventually(t, "the autoscaler to stand back", func() error {
		must(t, ns.Client.Get(t.Context(), client.ObjectKeyFromObject(hpa), hpa))
		if !slices.ContainsFunc(hpa.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool { return c.Reason == "ScalingDisabled" }) {
			return fmt.Errorf("its conditions are %v", hpa.Status.Conditions)
		}
		return nil
	})
}

func TestBesideAnAutoscaler(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.ScalesDown)
	web, hpa := kit.Deployment("web", "app=web", 1), autoscaler("web", 2)
	ns.Create(web, hpa, kit.Service("web", "app=web"))
	ns.AwaitCount(web, "2")

	ns.DeleteAndAwait("web")
	ns.Patch(hpa, `{"spec":{"minReplicas":3}}`)
	awaitStandingBack(t, ns, hpa)
	ns.AssertCount(web, "0, was 2")

	ns.Create(kit.Service("web", "app=web"))
	ns.AwaitEvent("web", "Restored", "back to 2")
	ns.AwaitCount(web, "3")
}
