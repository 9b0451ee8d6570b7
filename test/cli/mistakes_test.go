package cli

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

func TestPlanWarnsOfMistakesInTheFiles(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	listening := func(name string, port int32) *appsv1.Deployment {
		d := kit.Deployment(name, "app="+name, 1)
		d.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "web", ContainerPort: port}}
		return d
	}
	targeting := func(name, target string) *corev1.Service {
		s := kit.Service(name, "app="+name)
		s.Spec.Ports[0].TargetPort = intstr.Parse(target)
		return s
	}
	ns.Kubectl(manifests(t, listening("live", 80), targeting("live", "80"), listening("odd", 80), targeting("odd", "81")), "apply", "-f", "-")
	ns.AwaitServing("live", metav1.ConditionTrue, "ExistingPods")

	for name, c := range map[string]struct {
		files []client.Object
		// want is empty for no warning, not even of odd, which no row touches.
		want string
	}{
		"a namesake":                {[]client.Object{kit.Deployment("api", "app=llm,tier=gpu", 1), kit.Service("api", "app=api,tier=web")}, "/api: SelectorMismatch: the selector has app=api,tier=web; Deployment api has app=llm, tier=gpu"},
		"a wrong number":            {[]client.Object{listening("api", 80), targeting("api", "8111")}, "/api: no pod declares the target port 8111, only 80"},
		"a wrong name":              {[]client.Object{listening("api", 80), targeting("api", "http")}, "/api: no pod declares the target port http"},
		"a right name":              {[]client.Object{listening("api", 80), targeting("api", "web")}, ""},
		"a workload moves its port": {[]client.Object{listening("live", 8080)}, "/live: no pod declares the target port 80, only 8080"},
		"its Service follows":       {[]client.Object{listening("live", 8080), targeting("live", "8080")}, ""},
		"a worker joins":            {[]client.Object{kit.Deployment("worker", "app=live,role=worker", 1)}, "/live: Deployment worker is selected too"},
	} {
		if got := plan(t, env.User, ns, manifests(t, c.files...)).stderr; !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestStatusKnowsThatAPodIsStuck(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	pod := kit.Pod("api-1", "app=api")
	// The simulated node leaves alone a pod that is on another.
	pod.Spec.NodeName, pod.Spec.Volumes = "unmounting", []corev1.Volume{kit.SecretVolume("db")}
	if err := client.IgnoreAlreadyExists(env.Client.Create(t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: pod.Spec.NodeName}})); err != nil {
		t.Fatal(err)
	}
	ns.Create(pod, kit.Service("api", "app=api"))
	ns.ReportUnmounted(pod, time.Minute)
	kit.WantText(t, run(t, env.User, 0, "", "status", "api", "-n", ns.Name).Stdout, "Stuck", "its volumes (Secret db)")
}
