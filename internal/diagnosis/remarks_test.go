package diagnosis

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/marks"
)

func container(name string, numbers ...int32) corev1.Container {
	c := corev1.Container{Name: name}
	for _, number := range numbers {
		c.Ports = append(c.Ports, corev1.ContainerPort{Name: fmt.Sprint("p", number), ContainerPort: number})
	}
	return c
}

func running(containers ...corev1.Container) podOption {
	return func(p *corev1.Pod) { p.Spec.Containers = containers }
}

func server(name string, replicas int32, numbers ...int32) *appsv1.Deployment {
	d := deployment(name, "app=web", replicas)
	d.Spec.Template.Spec.Containers = []corev1.Container{container("app", numbers...)}
	return d
}

func TestRemarks(t *testing.T) {
	const quiet, wrong = "serving: ", "serving: no pod declares the target port 8111, only 80"
	const stray = " is selected too, and does not declare the target port 80"
	on80, web := pod("a", ready, running(container("app", 80))), server("web", 1, 80)
	udp, headless := front("80"), front("80")
	udp.Spec.Ports[0].Protocol, headless.Spec.ClusterIP = corev1.ProtocolUDP, corev1.ClusterIPNone
	sleeping := server("worker", 0)
	sleeping.Annotations = map[string]string{marks.Asleep: `{"since":"2026-01-01T00:00:00Z","replicas":1}`}
	migration := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "migrate"}, Spec: batchv1.JobSpec{Template: template("app=web")}}
	migrated := migration.DeepCopy()
	migrated.Status.Conditions = []batchv1.JobCondition{{Type: "Complete", Status: "True"}}
	backup := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "backup"}, Spec: batchv1.CronJobSpec{JobTemplate: batchv1.JobTemplateSpec{Spec: migration.Spec}}}
	var replicas, fleet objects
	for i := range mostExamined + 1 {
		replicas = append(replicas, pod(fmt.Sprint("r", i), ready, running(container("app", 81))))
		fleet = append(fleet, server(fmt.Sprint("d", i), 1))
	}
	check(t, []row{
		{"a number that is not declared", front("8111"), objects{on80}, wrong},
		{"one port of two", front("80", "8111"), objects{on80}, wrong},
		{"none, which is the Service's own", front(""), objects{pod("a", ready, running(container("app", 8080, 443)))}, "serving: no pod declares the target port 80, only 443, 8080"},
		{"another protocol", udp, objects{on80}, "serving: no pod declares the target port 80/UDP, only 80"},
		{"beside a helper that has no port", front("8111"), objects{pod("a", ready, running(container("app", 80), container("logs")))}, wrong},
		{"behind a mesh's proxy", front("8111"), objects{pod("a", ready, running(container("istio-proxy"), container("app", 80)))}, wrong},
		{"at zero", front("8111"), objects{server("web", 0, 80)}, "ScaledToZero: Deployment web is scaled to zero; no pod declares the target port 8111, only 80"},
		{"too many pods to read", front("8111"), append(replicas, web), wrong},
		{"a fault comes first", front("8111"), objects{pod("a", running(container("app", 80)))}, "NotReady: pod a is running, and is not ready"},

		{"a number that is declared", front("80"), objects{on80}, quiet},
		{"by a sidecar", front("9187"), objects{pod("a", ready, running(container("app", 80), container("exporter", 9187)))}, quiet},
		{"by one that admission adds", front("3500"), objects{web, pod("a", ready, running(container("app", 80), container("daprd", 3500)))}, quiet},
		{"by the new pod of a rollout", front("8111"), objects{on80, pod("b", running(container("app", 8111)))}, quiet},
		{"only an exporter declares a port", front("8111"), objects{pod("a", ready, running(container("app"), container("exporter", 9187)))}, quiet},
		{"only a mesh's proxy does", front("8111"), objects{pod("a", ready, running(container("linkerd-proxy", 4143), container("app")))}, quiet},
		{"a gateway that is only the proxy", front("8111"), objects{pod("a", ready, running(container("istio-proxy", 15090)))}, quiet},
		{"only a worker declares one", front("8111"), objects{on80, pod("b", ready)}, quiet},
		{"a template that we do not read", front("p80"), objects{server("web", 0), rollout(0)}, "ScaledToZero: ReplicaSet a-7d9 is scaled to zero by its controller, Rollout web"},

		{"a worker", front("80"), objects{on80, web, server("worker", 1)}, "serving: Deployment worker" + stray},
		{"with a port of its own", front("80", "9090"), objects{pod("a", ready), server("web", 1, 80, 9090), server("worker", 1, 9090)}, "serving: Deployment worker" + stray},
		{"that sleeps", front("80"), objects{on80, web, sleeping}, "serving: Deployment worker" + stray},
		{"a migration", front("80"), objects{on80, web, migration}, "serving: Job migrate" + stray},
		{"a CronJob between runs", front("80"), objects{on80, web, backup}, "serving: CronJob backup" + stray},

		{"a worker that is stopped", front("80"), objects{on80, web, server("worker", 0)}, quiet},
		{"a migration that is over", front("80"), objects{on80, web, migrated}, quiet},
		{"a named port leaves the worker out", front("p80"), objects{on80, web, server("worker", 1)}, quiet},
		{"a headless Service for several programs", headless, objects{on80, web, server("worker", 1)}, quiet},
		{"versions of one program", front("80"), objects{on80, web, server("canary", 1, 80), replicaSetOfWeb("app=web", 1)}, quiet},
		{"neither declares it", front("80"), objects{pod("a", ready), server("web", 1), server("canary", 1)}, quiet},
		{"a Rollout", front("80"), objects{on80, web, rollout(1)}, quiet},
		{"too many workloads to read", front("80"), slices.Concat(fleet, objects{on80, web}), quiet},
	})
}
