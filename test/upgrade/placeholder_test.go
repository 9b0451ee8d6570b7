//go:build upgrade

package upgrade

import (
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
	"servicepods.io/servicepods/test/toolchain"
)

// During an upgrade, or with --placeholder-image pinned, an older image runs in
// the pod that this controller makes.
func TestTheFirstReleasesPlaceholderRunsInOurPod(t *testing.T) {
	release, err := toolchain.ReleaseAt(t.Context(), firstRelease)
	must(t, err)
	env := &kit.Env{}
	env.Cluster, err = cluster.Start(t.Context(), cluster.Options{Workloads: true})
	must(t, err)
	t.Cleanup(env.Stop)
	env.Installation, err = env.Install(t.Context())
	must(t, err)
	env.StartController(t, cluster.ControllerOptions{})
	ns := env.Namespace(t, kit.Label("pod-security.kubernetes.io/enforce", "restricted"))
	closed := corev1.ServicePort{Name: "postgres", Port: 5432}

	answers := func(t *testing.T, service *corev1.Service, more ...corev1.ServicePort) {
		free, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		service.Spec.Ports = append([]corev1.ServicePort{{Name: "http", Port: 80, TargetPort: intstr.FromInt(free.Addr().(*net.TCPAddr).Port)}}, more...)
		ns.Create(service)
		pod := ns.AwaitOurPod(service.Name)
		must(t, free.Close())
		runContainer(t, env, release.Binary, pod)
		response, err := http.Get("http://" + free.Addr().String())
		must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		must(t, err)
		if response.StatusCode != http.StatusServiceUnavailable || !strings.Contains(string(body), ns.Name+"/"+service.Name) {
			t.Errorf("got %s %q", response.Status, body)
		}
	}
	t.Run("with an open port", func(t *testing.T) { answers(t, kit.Service("web", "app=web"), closed) })
	t.Run("as a holder", func(t *testing.T) {
		answers(t, kit.Service("shop", "app=shop", kit.Annotation(kit.CreationPolicy, "OnDemand")))
		if ns.AwaitOurPod("shop").Spec.Containers[0].ReadinessProbe.HTTPGet == nil {
			t.Error("the pod is no holder, or would be ready with an image that wakes nothing")
		}
	})
	t.Run("with no open port", func(t *testing.T) {
		db := kit.Service("db", "app=db")
		db.Spec.Ports = []corev1.ServicePort{closed}
		ns.Create(db)
		pod := ns.AwaitOurPod("db")
		runContainer(t, env, release.Binary, pod)
		if probe := pod.Spec.Containers[0].ReadinessProbe; probe != nil {
			t.Errorf("the pod would never pass its probe %v", probe)
		}
	})
}

// runContainer runs a binary with the pod's arguments and environment, but on
// loopback. It has to keep running until the test ends.
func runContainer(t *testing.T, env *kit.Env, binary string, pod *corev1.Pod) {
	container := pod.Spec.Containers[0]
	if len(container.Command) > 0 || container.Lifecycle != nil || len(pod.Spec.InitContainers) > 0 {
		t.Fatalf("the pod runs more than the image's entry point: %+v", pod.Spec)
	}
	args := []string{"-i"}
	for _, variable := range container.Env {
		args = append(args, variable.Name+"="+variable.Value)
	}
	args = slices.Concat(args, []string{binary}, container.Args, []string{"--bind-host=127.0.0.1"})
	process, err := env.Run("env", args...)
	must(t, err)
	t.Cleanup(func() {
		if !process.Running() {
			t.Errorf("the placeholder exited:\n%s", process.Log())
		}
		must(t, process.Stop())
	})
	must(t, process.AwaitLog(t.Context(), "Standing in for Service"))
}
