package e2e

import (
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

func TestOurPodFitsALimitRange(t *testing.T) {
	t.Parallel()
	for name, limits := range map[string]corev1.LimitRangeItem{
		"minimums":                        {Min: amountsOf("cpu=50m,memory=96Mi")}, // cert-manager/cert-manager 892
		"a default limit below a request": {Default: amountsOf("cpu=4m,memory=12Mi")},
		"maximums":                        {Max: amountsOf("cpu=100m,memory=24Mi")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			limits.Type = corev1.LimitTypeContainer
			ns.Create(&corev1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "limits"}, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{limits}}})
			kit.Eventually(t, "the LimitRange to be in force", func() error {
				probe := kit.Pod("probe", "")
				admin(t, ns).dryRun().create(probe).accepted()
				return kit.Lacking(probe.Annotations["kubernetes.io/limit-ranger"], "LimitRanger")
			})
			ns.Create(kit.Service("placeholder", "app=placeholder"), kit.Service("image", "app=image", ownImage))
			ns.AwaitBacked("placeholder", backed, "Placeholder")
			ns.AwaitBacked("image", backed, "CreatedPod")
		})
	}
}

func TestAPlaceholderFitsAComputeQuota(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	imposeQuota(t, ns, "requests.cpu=1,requests.memory=1Gi,limits.cpu=1,limits.memory=1Gi")
	ns.Create(kit.Service("web", "app=web"))
	ns.AwaitBacked("web", backed, "Placeholder")
}

// An autoscaler needs requests too: kubernetes/kubernetes 107676.
func TestTheImageSampleHasRequests(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	imposeQuota(t, ns, "requests.cpu=1")
	root, err := toolchain.Root()
	must(t, err)
	name := ns.Kubectl("", "apply", "-f", filepath.Join(root, "config/samples/image.yaml"), "-o=jsonpath={.metadata.name}").Stdout
	ns.AwaitBacked(name, backed, "CreatedPod")
	resources := ns.AwaitOurPod(name).Spec.Containers[0].Resources
	if resources.Requests.Cpu().IsZero() || resources.Requests.Memory().IsZero() || len(resources.Limits) > 0 {
		t.Errorf("resources %v, want requests and no limit", resources)
	}
}

// OpenShift refuses a user ID that is not the namespace's.
func TestAPlaceholderNamesNoUser(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Service("web", "app=web"))
	spec := ns.AwaitOurPod("web").Spec
	pod, container := spec.SecurityContext, spec.Containers[0].SecurityContext
	assertEqual(t, "IDs", []*int64{pod.RunAsUser, pod.RunAsGroup, pod.FSGroup, container.RunAsUser, container.RunAsGroup}, make([]*int64, 5))
	assertEqual(t, "runAsNonRoot", pod.RunAsNonRoot, new(true))
}

func TestOverridesLabelAndAnnotateAPlaceholder(t *testing.T) {
	runWith(t, `--placeholder-overrides={"labels":{"team":"platform","app":"loses"},"annotations":{"sidecar.istio.io/inject":"false"}}`)
	ns := env.Namespace(t)
	ns.Create(kit.Service("web", "app=web"), kit.Service("image", "app=image", ownImage))
	ns.AwaitBacked("web", backed, "Placeholder")
	placeholder, program := ns.AwaitOurPod("web"), ns.AwaitOurPod("image")
	assertEqual(t, "the placeholder's labels", placeholder.Labels, kit.Labels("app=web,team=platform"))
	assertEqual(t, "the placeholder's annotation", placeholder.Annotations["sidecar.istio.io/inject"], "false")
	assertEqual(t, "the program's labels", program.Labels, kit.Labels("app=image"))
	assertEqual(t, "the program's annotation", program.Annotations["sidecar.istio.io/inject"], "")

	// The added label must not bring it into another Service's traffic.
	ns.Create(kit.Pod("real", "team=platform"), kit.Service("team", "team=platform"))
	ns.AwaitGone(placeholder)
	ns.AwaitBacked("web", unbacked, "SelectedByOtherService")
}
