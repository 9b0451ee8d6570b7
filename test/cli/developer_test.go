package cli

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func eventAbout(pod *corev1.Pod, eventType, reason, message string) *corev1.Event {
	return &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: pod.Name + "-"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           eventType, Reason: reason, Message: message, LastTimestamp: metav1.Now(),
	}
}

func ingressTo(name, service string, port int32) *networkingv1.Ingress {
	backend := &networkingv1.IngressServiceBackend{Name: service, Port: networkingv1.ServiceBackendPort{Number: port}}
	return &networkingv1.Ingress{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       networkingv1.IngressSpec{DefaultBackend: &networkingv1.IngressBackend{Service: backend}},
	}
}

func TestStatusForADeveloper(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	pod := kit.Pod("checkout-5d8f7c9b64-x2x9z", "app=checkout", kit.Simulate(cluster.Unready))
	ns.Create(pod, kit.Service("checkout", "app=checkout"), kit.Pod("web-1", "app=web"), kit.Service("web", "app=web"), kit.Service("idle", "app=idle"),
		kit.Service("notice", "app=notice", kit.Annotation(kit.PodTemplate, "page")), ingressTo("front", "wbe", 80), ingressTo("side", "web", 8080))
	rpc := kit.Service("rpc", "app=web")
	rpc.Spec.Ports = append(rpc.Spec.Ports, corev1.ServicePort{Name: "grpc", Port: 81, TargetPort: intstr.FromString("grpc")})
	ns.Create(rpc)
	const remark = "rpc Serving 1 pod is ready Warning: no pod declares the target port grpc"
	const failure = `Readiness probe failed: Get "http://192.0.2.1:8081/ready": dial tcp 192.0.2.1:8081: connect: connection refused`
	ns.Create(eventAbout(pod, corev1.EventTypeWarning, "Unhealthy", failure+"\x1b[2J"), eventAbout(pod, corev1.EventTypeNormal, "Later", "no warning"))
	ns.AwaitServing("checkout", metav1.ConditionFalse, "NotReady")
	ns.AwaitServing("web", metav1.ConditionTrue, "")
	ns.AwaitServing("rpc", metav1.ConditionTrue, "")
	ns.AwaitBacked("idle", metav1.ConditionTrue, "Placeholder")
	ns.AwaitBacked("notice", metav1.ConditionFalse, "TemplateNotFound")

	developer := ns.UserWithRole("edit")
	status := func(args ...string) string {
		t.Helper()
		out := run(t, developer, 0, "", append([]string{"status", "-n", ns.Name}, args...)...)
		t.Logf("status %s\n%s", strings.Join(args, " "), out.Stdout)
		if out.Stderr != "" {
			t.Errorf("noise: %s", out.Stderr)
		}
		for line := range strings.SplitSeq(out.Stdout, "\n") {
			if len(line) > 100 || strings.Contains(line, "\x1b") || strings.Contains(line, "IfNoWorkload") {
				t.Errorf("too wide, not plain, or a policy: %q", line)
			}
		}
		return out.Stdout
	}
	const wrongPort = "side MissingPort the default backend leads to port 8080 of Service web, which has only 80 (http)"
	kit.WantText(t, status(), "checkout NotReady pod "+pod.Name+" is running, and is not ready Event: Unhealthy,", failure,
		"idle NoPods no pod or workload matches the selector; only a placeholder answers", "notice NotServing", remark, "web Serving 1 pod is ready",
		"front MissingService the default backend leads to Service wbe, which does not exist", wrongPort)
	kit.WantText(t, status("checkout"), "State: NotReady", failure, "IF THE SERVICE IS DELETED (ASSUMED)")
	page := status("web")
	if kit.WantText(t, page, wrongPort); strings.Contains(page, "wbe") {
		t.Errorf("another Service's Ingress is on the page:\n%s", page)
	}
	kit.WantText(t, run(t, developer, 1, "", "status", "wbe", "-n", ns.Name).Stderr, "there is no Service wbe", "though Ingress front names it")
	kit.WantText(t, run(t, developer, 0, "", "status", "-n", ns.Name, "-o", "json").Stdout,
		`"event": { "reason": "Unhealthy",`, `"name": "front", "reason": "MissingService", "service": "wbe", "port": "80"`)
	kit.WantText(t, run(t, developer, 0, "", "status", "-n", ns.Name, "-o", "wide").Stderr, "using the defaults")

	// The simulated node's addresses lead nowhere, so only a user who may not probe does so here.
	kit.WantText(t, run(t, ns.UserWithRole("view"), 0, "", "status", "web", "-n", ns.Name, "--probe").Stdout,
		"State: Serving", "Probe: port 8080 of pod web-1 was not tried: you may not get pods/proxy")
	kit.WantText(t, run(t, developer, 1, "", "status", "--probe", "--watch").Stderr, "--probe cannot be combined with --watch")

	narrow := run(t, ns.User("narrow", kit.Rule("services", "list"), kit.Rule("pods", "list")), 0, "", "status", "-n", ns.Name)
	kit.WantText(t, narrow.Stdout, "checkout NotReady", remark)
	kit.WantText(t, narrow.Stderr, "you may not list Events")

	outsider := ns.User("outsider", kit.Rule("services"))
	for _, flag := range []string{"--output=wide", "--output=json", "--probe"} {
		if out := run(t, outsider, 1, "", "status", "-n", ns.Name, flag); out.Stdout != "" || strings.Contains(out.Stderr, "checkout") {
			t.Errorf("someone with rights on Services only is told: %+v", out)
		}
	}
}
