package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

const (
	serving    = metav1.ConditionTrue
	notServing = metav1.ConditionFalse
)

// manualPod creates a pod whose status the test writes, as a kubelet would.
func manualPod(t *testing.T, ns *kit.Namespace, name string, volumes ...corev1.Volume) *corev1.Pod {
	t.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "manual"}}
	must(t, client.IgnoreAlreadyExists(env.Client.Create(t.Context(), node)))
	pod := kit.Pod(name, "app=web")
	pod.Spec.NodeName, pod.Spec.InitContainers = node.Name, []corev1.Container{{Name: "migrate", Image: "app.invalid/migrate:1"}}
	pod.Spec.Volumes = volumes
	ns.Create(pod)
	return pod
}

// report sets the status of a manualPod's container, or of its init container.
func report(t *testing.T, ns *kit.Namespace, pod *corev1.Pod, container corev1.ContainerStatus) {
	t.Helper()
	ready := corev1.ConditionFalse
	if container.Ready {
		ready = corev1.ConditionTrue
	}
	before := pod.DeepCopy()
	pod.Status.Phase, pod.Status.PodIP, pod.Status.PodIPs = corev1.PodRunning, "10.99.0.1", []corev1.PodIP{{IP: "10.99.0.1"}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}
	if container.Name == "migrate" {
		pod.Status.Phase, pod.Status.InitContainerStatuses = corev1.PodPending, []corev1.ContainerStatus{container}
	} else {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{container}
	}
	must(t, ns.Client.Status().Patch(t.Context(), pod, client.MergeFrom(before)))
}

func waitingFor(container, reason, message string) corev1.ContainerStatus {
	return corev1.ContainerStatus{
		Name: container, Image: "app.invalid/" + container + ":1",
		State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}},
	}
}

// Each fault is diagnosed under every creation policy, and with no name for a restricted Service.
func TestEveryReason(t *testing.T) {
	t.Parallel()
	simulated := func(fate cluster.Fate) func(*testing.T, *kit.Namespace) {
		return func(_ *testing.T, ns *kit.Namespace) { ns.Create(kit.Pod("shop-1", "app=web", kit.Simulate(fate))) }
	}
	for reason, c := range map[string]struct {
		cause func(*testing.T, *kit.Namespace)
		says  string
	}{
		"NoPods": {func(*testing.T, *kit.Namespace) {}, "no pod or workload matches"},
		"SelectorMismatch": {
			func(_ *testing.T, ns *kit.Namespace) { ns.Create(kit.Deployment("shop", "app=wbe", 1)) },
			"app=web; Deployment shop has app=wbe",
		},
		"ScaledToZero": {func(_ *testing.T, ns *kit.Namespace) { ns.Create(kit.Deployment("shop", "app=web", 0)) }, "Deployment shop is scaled to zero"},
		"PodsRefused": {func(t *testing.T, ns *kit.Namespace) {
			imposeQuota(t, ns, "requests.cpu=1")
			ns.Create(kit.Deployment("shop", "app=web", 1))
		}, "is forbidden: failed quota"},
		"Unschedulable":   {simulated(cluster.Unschedulable), "pod shop-1 cannot be scheduled: 0/1 nodes"},
		"ImagePullFailed": {simulated(cluster.PullFailure), "pod shop-1 cannot pull image app.invalid/app:1 for container app"},
		"CrashLooping":    {simulated(cluster.CrashLoop), "pod shop-1 keeps crashing in container app"},
		"ConfigError": {func(t *testing.T, ns *kit.Namespace) {
			report(t, ns, manualPod(t, ns, "shop-1"), waitingFor("migrate", "CreateContainerConfigError", `secret "db" not found`))
		}, `pod shop-1 cannot start container migrate: secret "db" not found`},
		"PortMismatch": {simulated(cluster.Ready), "pod shop-1 does not declare the target port www"},
		"Starting":     {func(t *testing.T, ns *kit.Namespace) { manualPod(t, ns, "shop-1") }, "pod shop-1 is starting"},
		"Stuck": {func(t *testing.T, ns *kit.Namespace) {
			// No event follows, so it is a timer that ends the minute.
			ns.ReportUnmounted(manualPod(t, ns, "shop-1", kit.SecretVolume("shop-db")), 55*time.Second)
		}, "pod shop-1 has waited over 1 min for its volumes (Secret shop-db)"},
		"NotReady": {simulated(cluster.Unready), "pod shop-1 is running, and is not ready"},
		"Finished": {simulated(cluster.Succeeded), "pod shop-1 has finished"},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			service := func(name string, opts ...kit.Option) *corev1.Service {
				s := kit.Service(name, "app=web", opts...)
				if reason == "PortMismatch" {
					s.Spec.Ports[0].TargetPort = intstr.FromString("www")
				}
				return s
			}
			policies := []string{"Never", "IfNoWorkload", "IfNoPods", "IfNoneReady"}
			for _, policy := range policies {
				ns.Create(service(strings.ToLower(policy), creation(policy)))
			}
			editor(t, ns).create(service("theirs")).accepted()
			// The Services come first, so the cause has to wake them.
			ns.AwaitServing("never", notServing, "NoPods")
			c.cause(t, ns)
			for _, policy := range policies {
				ns.AwaitServing(strings.ToLower(policy), notServing, reason, c.says)
			}
			ns.AwaitServing("theirs", notServing, reason)
			for _, condition := range ns.Service("theirs").Status.Conditions {
				for _, secret := range []string{"shop", "wbe", "app.invalid", "quota", "secret", "0/1", "migrate"} {
					if strings.Contains(condition.Message, secret) {
						t.Errorf("the restricted Service's %s says %q", condition.Type, condition.Message)
					}
				}
			}
		})
	}
}

func TestKubectlWaitsForARealPod(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Service("web", "app=web"))
	ns.AwaitBacked("web", backed, "Placeholder")
	ns.AwaitServing("web", notServing, "NoPods")
	ns.Create(kit.Deployment("web", "app=web", 1))
	ns.Kubectl("", "wait", "service/web", "--for=condition="+kit.Serving, "--timeout=2m")
	ns.AwaitServing("web", serving, "ExistingPods")
}

func TestAStatefulSetThatGetsNoPodIsRefused(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	imposeQuota(t, ns, "pods=0")
	ns.Create(kit.StatefulSet("db", "app=db", 1), kit.Service("db", "app=db"))
	ns.AwaitServing("db", notServing, "PodsRefused", "StatefulSet db", "its events say why")
}

func TestAWebhooksRefusalStaysOneShortLine(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Webhook(kit.Webhook{
		Resource: "pods", Operations: []admissionv1.OperationType{admissionv1.Create},
		Handle: kit.Deny("\x1b[2J\nno pods today" + strings.Repeat("!", 20_000)),
	})
	kit.AwaitRefusal(t, func() error { return ns.Client.Create(t.Context(), kit.Pod("probe", ""), client.DryRunAll) })
	ns.Create(kit.Deployment("web", "app=web", 1), kit.Service("web", "app=web"))
	message := ns.AwaitServing("web", notServing, "PodsRefused", "no pods today").Message
	if len(message) > 600 || strings.ContainsAny(message, "\x1b\n") {
		t.Errorf("the message is %.700q", message)
	}
}

func TestAHealthyRolloutWritesNothing(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Deployment("web", "app=web", 1), kit.Service("web", "app=web"))
	ns.AwaitServing("web", serving, "ExistingPods")
	writes := ns.ConditionWrites(t, "web")
	for i := range 3 {
		ns.Kubectl("", "set", "image", "deployment/web", fmt.Sprint("app=app.invalid/app:", i+2))
		ns.Kubectl("", "rollout", "status", "deployment/web", "--timeout=2m")
	}
	ns.Settle()
	assertEqual(t, "writes", writes(), nil)
}

func TestACrashLoopIsWrittenOnce(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	pod := manualPod(t, ns, "web-1")
	ns.Create(kit.Service("web", "app=web"))
	exit := func(code int32) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code, Reason: "Error", Message: "password=secret"}}
	}
	// The node's clock is ahead. The last run was long, so that no slowness can make an unready one look like a recovery.
	later := metav1.NewTime(time.Now().Add(time.Hour))
	running := func(ready bool) corev1.ContainerStatus {
		last := exit(3)
		last.Terminated.StartedAt, last.Terminated.FinishedAt = metav1.NewTime(later.Add(-5*time.Minute)), later
		return corev1.ContainerStatus{Name: "app", Ready: ready, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: later}}, LastTerminationState: last}
	}
	report(t, ns, pod, corev1.ContainerStatus{Name: "app", State: exit(3)})
	message := ns.AwaitServing("web", notServing, "CrashLooping").Message
	assertEqual(t, "the message", message, "pod web-1 keeps crashing in container app: exit code 3")

	writes := ns.ConditionWrites(t, "web")
	backOff := waitingFor("app", "CrashLoopBackOff", "back-off 20s restarting failed container")
	backOff.LastTerminationState = exit(137)
	for _, status := range []corev1.ContainerStatus{running(false), {Name: "app", State: exit(137)}, backOff} {
		report(t, ns, pod, status)
		ns.Settle()
	}
	assertEqual(t, "writes", writes(), nil)

	// No event follows this one, so it is a timer that ends the doubt.
	report(t, ns, pod, running(true))
	ns.AwaitServing("web", serving, "ExistingPods")
}

func TestThePlaceholderIsToldTheReason(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, creation("IfNoneReady"))
	ns.Create(kit.Service("web", "app=web"))
	placeholder := ns.AwaitOurPod("web")
	assertEqual(t, "the first reason", placeholder.Annotations[kit.Diagnosis], "NoPods")
	shows := func(reason string) {
		kit.Eventually(t, "the placeholder's annotation", func() error { return differs(ns.AwaitOurPod("web").Annotations[kit.Diagnosis], reason) })
	}

	deployment := kit.Deployment("web", "app=web", 0, kit.Simulate(cluster.PullFailure))
	ns.Create(deployment)
	shows("ScaledToZero")
	ns.Patch(deployment, `{"spec":{"replicas":1}}`)
	shows("ImagePullFailed")
	ns.Annotate(placeholder, kit.Diagnosis, "<script>")
	shows("ImagePullFailed")
	ns.AssertKept(placeholder)
}

func TestADryRunWarnsOfANearMiss(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.Deployment("blue", "app=shop,colour=blue", 1), kit.Deployment("green", "app=shop,colour=green", 0))
	dryRun := func(r requester, selector string) func() answer {
		return func() answer { return r.dryRun().create(kit.Service("web", selector)) }
	}
	awaitPreview(t, dryRun(admin(t, ns), "app=shop,colour=gren"), "web: SelectorMismatch: the selector has colour=gren; Deployment green has colour=green")

	blind := awaitPreview(t, dryRun(editor(t, ns), "app=shop,colour=gren"), "SelectorMismatch", "may have a typo")
	assertEqual(t, "names a label or a workload", strings.Contains(blind.text(), "green"), false)
	for _, selector := range []string{"app=shop,colour=blue", "app=shop,colour=green", "app=other"} {
		assertEqual(t, "a false alarm for "+selector, strings.Contains(dryRun(admin(t, ns), selector)().accepted().text(), "SelectorMismatch"), false)
	}
}

func TestAServiceThatServesRemarksOnItsPorts(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	web := kit.Deployment("web", "app=web,role=main", 1)
	web.Spec.Template.Spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80}}
	service := kit.Service("web", "app=web")
	ns.Create(web, service)
	editor(t, ns).create(kit.Service("theirs", "app=web")).accepted()
	ns.AwaitServing("web", serving, "ExistingPods", "no pod declares the target port 8080, only 80")
	awaitPreview(t, func() answer { return admin(t, ns).dryRun().create(kit.Service("next", "app=web")) }, "next: no pod declares the target port 8080, only 80")
	const plain = "pods that servicepods did not create are ready"
	assertEqual(t, "the restricted Service's message", ns.AwaitServing("theirs", serving, "ExistingPods").Message, plain)

	ns.Patch(service, `{"spec":{"ports":[{"name":"http","port":80,"targetPort":80}]}}`)
	// It has no pod, so only its own events can bring the remark and take it away.
	backup := kit.CronJob("backup")
	backup.Spec.JobTemplate.Spec.Template.Labels = kit.Labels("app=web")
	ns.Create(backup)
	ns.AwaitServing("web", serving, "ExistingPods", "CronJob backup is selected too, and does not declare the target port 80")
	ns.Delete(backup)
	kit.Eventually(t, "the remark to go", func() error { return differs(ns.AwaitServing("web", serving, "ExistingPods").Message, plain) })
}

func TestBesideAWorkloadAPlaceholderNeedsAPortToAnswerOn(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, creation("IfNoneReady"))
	db := kit.Service("db", "app=db")
	db.Spec.Ports = []corev1.ServicePort{{Port: 5432}}
	ns.Create(db)
	placeholder := ns.AwaitOurPod("db")
	ns.Create(kit.StatefulSet("db", "app=db", 0))
	ns.AwaitGone(placeholder)
	ns.AwaitBacked("db", unbacked, "WorkloadExists")
	ns.Patch(db, `{"spec":{"ports":[{"name":"sql","port":5432},{"name":"http","port":80}]}}`)
	ns.AwaitOurPod("db")
}

func TestAPlaceholderLeavesAHeadlessServiceForItsFirstMember(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t, creation("IfNoneReady"))
	headless := kit.Service("peers", "app=db")
	headless.Spec.ClusterIP = corev1.ClusterIPNone
	ns.Create(headless, kit.Service("db", "app=db"))
	first, second := ns.AwaitOurPod("peers"), ns.AwaitOurPod("db")
	ns.Create(kit.Pod("db-0", "app=db", kit.Simulate(cluster.Unready)))
	// The other Service's placeholder would be among its addresses too.
	ns.AwaitGone(first, second)
	ns.AwaitServing("peers", notServing, "NotReady")
}
