package diagnosis

import (
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/state"
)

type row struct {
	name    string
	service *corev1.Service
	around  objects
	// want is "Reason: message", "serving: message", or empty for no diagnosis.
	want string
}

func check(t *testing.T, rows []row) {
	t.Helper()
	for _, tc := range rows {
		d, got := diagnose(tc.service, tc.around), ""
		switch {
		case d.Serving:
			got = "serving: " + d.Message
		case d.Reason != "":
			got = string(d.Reason) + ": " + d.Message
		}
		if got != tc.want {
			t.Errorf("%s:\n got %q\nwant %q", tc.name, got, tc.want)
		}
	}
}

const noPods = "NoPods: no pod or workload matches the selector"

func TestFaultsOfPods(t *testing.T) {
	check(t, []row{
		{"none", front(), nil, noPods},
		{"one that is going", front(), objects{pod("a", terminating)}, noPods},
		{"ready", front(), objects{pod("a", ready), pod("b", backingOff(1, "Error"))}, "serving: "},
		{"unready", front(), objects{pod("a")}, "NotReady: pod a is running, and is not ready"},
		{"pending", front(), objects{pod("a", pending)}, "Starting: pod a is starting"},
		{"being created", front(), objects{pod("a", waiting("ContainerCreating", ""))}, "Starting: pod a is starting"},
		{"unschedulable", front(), objects{pod("a", unschedulable)}, "Unschedulable: pod a cannot be scheduled: 0/3 nodes are available"},
		{"a failed pull", front(), objects{pod("a", waiting("ErrImagePull", "not found"))}, "ImagePullFailed: pod a cannot pull image web:1 for container app: not found"},
		{"a bad image name", front(), objects{pod("a", waiting("InvalidImageName", ""))}, "ImagePullFailed: pod a cannot pull image web:1 for container app"},
		{"a missing Secret", front(), objects{pod("a", waiting("CreateContainerConfigError", `secret "db" not found`))}, `ConfigError: pod a cannot start container app: secret "db" not found`},
		{"the kubelet's own hook fails", front(), objects{pod("a", waiting("PreCreateHookError", "no CPU set"))}, "ConfigError: pod a cannot start container app: no CPU set"},
		{"an exit restarts every container", front(), objects{pod("a", backingOff(137, "RestartingAllContainers"), waiting("RestartingAllContainers", ""))}, "CrashLooping: pod a keeps crashing in container app: exit code 137 (RestartingAllContainers)"},
		{"a crash", front(), objects{pod("a", exited(2, "Error"))}, "CrashLooping: pod a keeps crashing in container app: exit code 2"},
		{"out of memory", front(), objects{pod("a", backingOff(137, "OOMKilled"))}, "CrashLooping: pod a keeps crashing in container app: exit code 137 (OOMKilled)"},
		{"no such command", front(), objects{pod("a", backingOff(128, "StartError"), waiting("RunContainerError", "exec: no"))}, "CrashLooping: pod a keeps crashing in container app: exit code 128 (StartError)"},
		{"an old crash", front(), objects{pod("a", restarted)}, "NotReady: pod a is running, and is not ready"},
		{"finished", front(), objects{pod("a", evicted)}, "Finished: pod a has finished"},

		{"an init container runs", front(), objects{pod("a", inInit)}, "Starting: pod a is starting"},
		{"it is done at the second try", front(), objects{pod("a", backingOff(1, "Error"), exited(0, "Completed"), inInit)}, "Starting: pod a is starting"},
		{"a sidecar that keeps ending well", front(), objects{pod("a", backingOff(0, "Completed"), exited(0, "Completed"), inInit, sidecar)}, "CrashLooping: pod a keeps crashing in container migrate: exit code 0 (Completed)"},
		{"it crashes", front(), objects{pod("a", backingOff(3, "Error"), inInit)}, "CrashLooping: pod a keeps crashing in container migrate: exit code 3"},
		{"it cannot be pulled", front(), objects{pod("a", waiting("ImagePullBackOff", ""), inInit)}, "ImagePullFailed: pod a cannot pull image web:1 for container migrate"},

		{"an undeclared name", front("http"), objects{pod("a", ready, declaring("web", ""))}, "PortMismatch: pod a does not declare the target port http"},
		{"another protocol", front("http"), objects{pod("a", ready, declaring("http", "UDP"))}, "PortMismatch: pod a does not declare the target port http"},
		{"a declared name", front("http"), objects{pod("a", ready, declaring("http", ""))}, "serving: "},
		{"an undeclared number", front("8080"), objects{pod("a", ready)}, "serving: "},
		{"one port of two", front("http", "metrics"), objects{pod("a", ready, declaring("http", ""))}, "serving: no pod declares the target port metrics"},
		{"an init container's port", front("http"), objects{pod("a", declaring("http", ""), inInit)}, "PortMismatch: pod a does not declare the target port http"},
		{"a sidecar's port", front("http"), objects{pod("a", declaring("http", ""), inInit, sidecar)}, "Starting: pod a is starting"},
		{"the pod with the port is on its way", front("http"), objects{pod("a", ready), pod("b", declaring("http", ""), pending)}, "Starting: pod b is starting"},
	})
}

func TestFaultsOfWorkloads(t *testing.T) {
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "train"}, Spec: batchv1.JobSpec{Template: template("app=web")},
		Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{{Type: "Complete", Status: "True"}}},
	}
	retrying := &batchv1.Job{Spec: job.Spec, Status: batchv1.JobStatus{Failed: 1}}
	cronJob := &batchv1.CronJob{Spec: batchv1.CronJobSpec{JobTemplate: batchv1.JobTemplateSpec{Spec: job.Spec}}}
	external := &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{discoveryv1.LabelServiceName: "front"}},
		Endpoints:  []discoveryv1.Endpoint{{Addresses: []string{"192.0.2.1"}}},
	}
	withImage := front()
	withImage.Annotations = map[string]string{"servicepods.io/image": "web:1"}
	check(t, []row{
		{"at zero", front(), objects{deployment("web", "app=web", 0), replicaSetOfWeb("app=web", 0)}, "ScaledToZero: Deployment web is scaled to zero"},
		{"at zero, with an evicted pod", front(), objects{deployment("web", "app=web", 0), pod("a", evicted)}, "ScaledToZero: Deployment web is scaled to zero"},
		{"a Rollout at zero", front(), objects{rollout(0)}, "ScaledToZero: ReplicaSet a-7d9 is scaled to zero by its controller, Rollout web"},
		{"with the Deployment whose template it borrows", front(), objects{deployment("a", "app=web", 0), rollout(0)}, "ScaledToZero: ReplicaSet a-7d9 is scaled to zero by its controller, Rollout web"},
		{"one of two at zero", front(), objects{deployment("blue", "app=web", 0), deployment("green", "app=web", 1)}, "Starting: Deployment green has no pod yet"},
		{"before its pod", front(), objects{deployment("web", "app=web", 1), replicaSetOfWeb("app=web", 1)}, "Starting: Deployment web has no pod yet"},
		{"refused", front(), objects{refused("exceeded quota")}, "PodsRefused: Deployment web cannot create a pod: exceeded quota"},
		{"refused, and serving", front(), objects{refused("exceeded quota"), pod("a", ready)}, "serving: "},
		{"a StatefulSet before its pod", front(), objects{statefulSet(appsv1.StatefulSetStatus{})}, "Starting: StatefulSet db has no pod yet"},
		{"one that was found refused", saying(PodsRefused, ""), objects{statefulSet(appsv1.StatefulSetStatus{})}, "PodsRefused: StatefulSet db gets no pod; its events say why"},
		{"a Job and its pod", front(), objects{job, pod("a", evicted)}, "Finished: pod a has finished"},
		{"a Job that backs off", front(), objects{retrying, pod("a", evicted)}, "Finished: pod a has finished"},
		{"a Job whose pod is gone", front(), objects{job}, "Finished: Job train has finished"},

		{"a member that the set does not have", selecting("statefulset.kubernetes.io/pod-name=db-7"), objects{statefulSet(appsv1.StatefulSetStatus{Replicas: 1, ReadyReplicas: 1})}, ""},
		{"a CronJob between runs", front(), objects{cronJob}, ""},
		{"an external address", front(), objects{external}, ""},
		{"a pod of ours is to come", withImage, nil, ""},
	})
	if later := diagnose(front(), objects{statefulSet(appsv1.StatefulSetStatus{})}).IfItLasts; later == nil || later.Reason != PodsRefused {
		t.Errorf("a StatefulSet that goes on with no pod is %+v", later)
	}
}

func TestTheFaultToMendFirstIsNamed(t *testing.T) {
	// The names run against the order, so that they cannot be what decides.
	faults := objects{
		refused("no"), pod("g", unschedulable), pod("f", waiting("ErrImagePull", "")), pod("e", backingOff(1, "Error")),
		pod("d", waiting("CreateContainerConfigError", "")), pod("b", pending), pod("c"), pod("a", evicted),
	}
	for i, want := range []Reason{PodsRefused, Unschedulable, ImagePullFailed, CrashLooping, ConfigError, Starting, NotReady, Finished} {
		if got := diagnose(front(), faults[i:]).Reason; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestRetriesAndReplicasChangeNothing(t *testing.T) {
	const crash, pull = "pod b keeps crashing in container app: exit code 1", "pod b cannot pull image web:1 for container app: not found"
	check(t, []row{
		{"another exit code", saying(CrashLooping, crash), objects{pod("b", exited(137, "Error"))}, "CrashLooping: " + crash},
		{"another replica", saying(CrashLooping, crash), objects{pod("a", exited(1, "Error")), pod("b", backingOff(1, "Error"))}, "CrashLooping: " + crash},
		{"the pull backs off", saying(ImagePullFailed, pull), objects{pod("b", waiting("ImagePullBackOff", "Back-off"))}, "ImagePullFailed: " + pull},
		{"replicas start one by one", saying(Starting, "pod b is starting"), objects{pod("a", pending), pod("b")}, "NotReady: pod b is running, and is not ready"},
		{"the runtime tries another container", saying(ConfigError, "pod b cannot start container app: no command for 1a"), objects{pod("b", waiting("CreateContainerError", "no command for 2b"))}, "ConfigError: pod b cannot start container app: no command for 1a"},
		{"the pod is replaced", saying(CrashLooping, crash), objects{pod("c", exited(2, "Error"))}, "CrashLooping: pod c keeps crashing in container app: exit code 2"},
		{"the next object is missing", saying(ConfigError, "pod b cannot start container app: one"), objects{pod("b", waiting("CreateContainerConfigError", "two"))}, "ConfigError: pod b cannot start container app: two"},
	})

	for _, tc := range []struct {
		name    string
		service *corev1.Service
		around  objects
		want    time.Duration
	}{
		{"ready for a moment", saying(CrashLooping, crash), objects{pod("b", restarted, ready)}, 10 * time.Second},
		{"unready, as it was for 30 s before", saying(CrashLooping, crash), objects{pod("b", restarted)}, 70 * time.Second},
		{"in an init container", saying(CrashLooping, crash), objects{pod("b", restarted, inInit)}, 70 * time.Second},
		{"while another replica is down", saying(CrashLooping, crash), objects{pod("a", backingOff(1, "Error")), pod("b", restarted)}, 70 * time.Second},
		{"where the condition names no pod", saying(CrashLooping, CrashLooping.Sentence()), objects{pod("b", restarted)}, 70 * time.Second},
		{"after one crash in a long life", saying(CrashLooping, crash), objects{pod("b", restarted, longLived)}, 0},
		{"a mended pod is ready", saying(CrashLooping, crash), objects{pod("b", restarted, ready), pod("c", ready)}, 0},
		{"a worse fault", saying(CrashLooping, crash), objects{pod("b", restarted), pod("c", unschedulable)}, 0},
		{"there was no crash loop", saying(NotReady, ""), objects{pod("b", restarted, ready)}, 0},
	} {
		var got time.Duration
		d := diagnose(tc.service, tc.around)
		if !d.DoubtedUntil.IsZero() {
			got = d.DoubtedUntil.Sub(restart)
		}
		if got != tc.want || d.DoubtedFor != tc.want {
			t.Errorf("%s: doubted for %s by the node's clock and %s by ours, want %s", tc.name, got, d.DoubtedFor, tc.want)
		}
	}
}

func TestOthersTextStaysOneShortLine(t *testing.T) {
	hostile := "\x1b[2J\nforged\u202e" + strings.Repeat("x", 100_000)
	for _, object := range (objects{refused(hostile), pod("a", waiting("ErrImagePull", hostile)), pod("a", waiting("CreateContainerError", hostile)), pod("a", exited(1, hostile))}) {
		message := diagnose(front(), objects{object}).Message
		if len(message) > state.MessageLimit+100 || strings.ContainsAny(message, "\x1b\n\u202e") || !strings.Contains(message, "forged") || strings.Contains(message, "secret") {
			t.Errorf("got %.700q", message)
		}
	}
}

func TestNextCommand(t *testing.T) {
	renamed := func(p *corev1.Pod) { p.Status.ContainerStatuses[0].Name = "$(reboot)" }
	operated := deployment("db", "app=web", 0)
	operated.OwnerReferences = controlledBy("$(reboot)")
	for want, around := range map[string]objects{
		"describe rollout/web":              {rollout(0)},
		"describe deployment/db":            {operated},
		"get pods --show-labels":            nil,
		"edit service/front":                {deployment("web", "app=wbe", 1)},
		"scale deployment/web --replicas=1": {deployment("web", "app=web", 0)},
		"describe deployment/web":           {refused("no")},
		"logs pod/a -c app --previous":      {pod("a", backingOff(1, "Error"))},
		"describe pod/a":                    {pod("a", unschedulable)},
		"describe pod/b":                    {pod("b", backingOff(1, "Error"), renamed)},
	} {
		if got := diagnose(front(), around).NextCommand(state.NewService(front())); got != "kubectl -n shop "+want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
