package e2e

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func TestAddCreatesAPod(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	s := kit.Service("web", "app=web,tier=front", kit.Label("team", "shop"))
	ns.Create(s)
	ns.Kubectl("", "wait", "service/web", "--for=condition="+kit.Backed, "--timeout="+cluster.Patience.String())
	ns.AwaitBacked("web", backed, "Placeholder")

	pod := ns.AwaitOurPod("web")
	assertEqual(t, "labels", pod.Labels, s.Spec.Selector)
	if !metav1.IsControlledBy(pod, s) {
		t.Errorf("owners %v, want the Service as controller", pod.OwnerReferences)
	}
	ns.AwaitEvent("web", "Normal PodCreated", pod.Name)

	deleteService(ns, "web")
	ns.AwaitGone(pod)
	ns.AwaitEvent("web", "Normal PodDeleted", pod.Name, "ServiceDeleted")
}

func TestAddPrintsEveryEndpoint(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	awaitLine := func(pod *corev1.Pod, parts ...string) []string {
		t.Helper()
		parts = append(parts, ns.Name, "Endpoint", `"pod":"`+pod.Name+`"`, pod.Status.PodIP, "8080", cluster.NodeName)
		must(t, env.Controller.AwaitLog(t.Context(), parts...))
		return env.Controller.LogLines(parts...)
	}
	ns.Create(kit.Pod("one", "app=web"), kit.Pod("two", "app=web"))
	pods := ns.AwaitReadyPods("app=web", 2)
	steady, changing := &pods[0], &pods[1]
	ns.Create(kit.Service("web", "app=web"))
	ns.AwaitBacked("web", backed, "ExistingPods")
	awaitLine(steady, `"ready":true`)
	awaitLine(changing, `"ready":true`)

	ns.Annotate(changing, cluster.SimulateKey, string(cluster.Unready))
	awaitLine(changing, `"ready":false`)
	ns.Delete(changing)
	awaitLine(changing, "removed")

	assertEqual(t, "lines about the endpoint that did not change", len(awaitLine(steady)), 1)
	assertNoPodFor(t, ns, "web")
}

func TestBackedFollowsTheEndpoints(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	pod := kit.Pod("one", "app=web", kit.Simulate(cluster.Unready))
	ns.Create(pod, kit.Service("web", "app=web"))
	ns.AwaitBacked("web", unbacked, "PodsNotReady")
	admin(t, ns).patchStatus("web", merge(`{"status":{"conditions":[
		{"type":"example.com/Other","status":"True","reason":"Set","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"}]}}`)).accepted()
	ns.AwaitBacked("web", unbacked, "PodsNotReady")

	ns.Annotate(pod, cluster.SimulateKey, string(cluster.Ready))
	ns.AwaitBacked("web", backed, "ExistingPods")
	assertEqual(t, "conditions, with another's", len(ns.Service("web").Status.Conditions), 3)

	ns.Delete(pod)
	ns.AwaitBacked("web", backed, "Placeholder")
}

func TestPlaceholderIsHarmless(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, kit.Label("pod-security.kubernetes.io/enforce", "restricted"))
	if err := ns.Client.Create(t.Context(), kit.Pod("lax", "")); err == nil {
		t.Fatal("the namespace does not enforce the restricted level")
	}
	s := kit.Service("web", "app=web")
	s.Spec.Ports = append(s.Spec.Ports,
		corev1.ServicePort{Name: "low", Port: 81},
		corev1.ServicePort{Name: "named", Port: 9000, TargetPort: intstr.FromString("admin")})
	ns.Create(s)
	ns.AwaitBacked("web", backed, "Placeholder")

	pod := ns.AwaitOurPod("web")
	container := pod.Spec.Containers[0]
	assertEqual(t, "image", container.Image, "servicepods:0.3.0")
	for _, volume := range pod.Spec.Volumes {
		if volume.DownwardAPI == nil {
			t.Errorf("volume %s could hold a token", volume.Name)
		}
	}
	assertEqual(t, "safe-to-evict", pod.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"], "true")
	for _, amounts := range []corev1.ResourceList{container.Resources.Requests, container.Resources.Limits} {
		if amounts.Cpu().IsZero() || amounts.Memory().IsZero() || amounts.Memory().Value() > 128<<20 {
			t.Errorf("resources %v, want small amounts of CPU and memory", amounts)
		}
	}
	ports := []int32{8080, 81}
	for _, port := range container.Ports {
		if port.Name == "admin" {
			ports = append(ports, port.ContainerPort)
		}
	}
	assertEqual(t, "target ports that resolve", len(ports), 3)
	awaitListening(t, ns, "web", ports...)
}

// awaitListening waits until the Service's one placeholder is told to listen on the ports.
func awaitListening(t *testing.T, ns *kit.Namespace, service string, ports ...int32) {
	t.Helper()
	var flags []string
	for _, port := range ports {
		flags = append(flags, fmt.Sprintf(`"--port=%d"`, port))
	}
	kit.Eventually(t, fmt.Sprintf("the placeholder of %s to listen on %v", service, ports), func() error {
		return kit.Lacking(fmt.Sprintf("%q", ns.AwaitOurPod(service).Spec.Containers[0].Args), flags...)
	})
}
