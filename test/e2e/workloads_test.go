package e2e

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

func replicationControllerOf(name, labels string, replicas int32) *corev1.ReplicationController {
	return &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       corev1.ReplicationControllerSpec{Replicas: &replicas, Template: &kit.Deployment(name, labels, replicas).Spec.Template},
	}
}

func jobSpecOf(labels string, opts ...kit.Option) batchv1.JobSpec {
	template := kit.Deployment("", labels, 1, opts...).Spec.Template
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return batchv1.JobSpec{Template: template}
}

var ownImage = kit.Annotation(kit.Image, "app.invalid/own:1")

func TestEveryWorkloadWithholdsAPlaceholder(t *testing.T) {
	t.Parallel()
	paused := kit.Deployment("idle", "app=web", 1)
	paused.Spec.Paused = true // so it gets no ReplicaSet
	suspended := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "idle"}, Spec: jobSpecOf("app=web")}
	suspended.Spec.Suspend = new(true)
	for kind, workload := range map[string]client.Object{
		"Deployment":            paused,
		"ReplicationController": replicationControllerOf("idle", "app=web", 0), // openshift/origin 9473
		"Job":                   suspended,
		"CronJob": &batchv1.CronJob{
			ObjectMeta: metav1.ObjectMeta{Name: "idle"},
			Spec:       batchv1.CronJobSpec{Schedule: "@yearly", Suspend: new(true), JobTemplate: batchv1.JobTemplateSpec{Spec: jobSpecOf("app=web")}},
		},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			ns.Create(workload, kit.Service("web", "app=web"))
			ns.AwaitBacked("web", unbacked, "WorkloadExists", kind+" idle")
			awaitNoPodFor(t, ns, "web")

			ns.Annotate(named("web"), kit.Image, "app.invalid/own:1")
			ns.AwaitBacked("web", backed, "CreatedPod")
		})
	}
}

func TestAPlaceholderComesWhenTheWorkloadGoes(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	workload := replicationControllerOf("idle", "app=web", 0)
	ns.Create(workload, kit.Service("web", "app=web"))
	ns.AwaitBacked("web", unbacked, "WorkloadExists")
	ns.Delete(workload, client.PropagationPolicy(metav1.DeletePropagationBackground))
	ns.AwaitBacked("web", backed, "Placeholder")
}

// As in zalando/postgres-operator 2687: an operator labels the roles at run time.
func TestNoPlaceholderPosesAsAMember(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Create(kit.StatefulSet("db", "app=db", 1))
	member := ns.AwaitReadyPods("app=db", 1)
	ns.Create(kit.Service("replicas", "app=db,role=replica"))
	ns.AwaitBacked("replicas", unbacked, "WorkloadExists", "StatefulSet db")
	assertEqual(t, "members", kit.Names(ns.Pods("app=db")), kit.Names(member))

	ns.Annotate(named("replicas"), kit.Image, "app.invalid/own:1")
	ns.AwaitBacked("replicas", backed, "CreatedPod")
}

func TestACompletedJobGetsNoPlaceholder(t *testing.T) {
	t.Parallel()
	for name, selector := range map[string]string{"old label": "job-name=train", "new label": batchv1.JobNameLabel + "=train"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			service := kit.Service("train", selector)
			service.Spec.ClusterIP = corev1.ClusterIPNone
			ns.Create(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "train"}, Spec: jobSpecOf("", kit.Simulate(cluster.Succeeded))}, service)
			ns.Kubectl("", "wait", "job/train", "--for=condition=Complete", "--timeout=2m")
			ns.AwaitBacked("train", unbacked, "WorkloadExists", "Job train")
			awaitNoPodFor(t, ns, "train")
		})
	}
}

// As in cilium/cilium 19701.
func TestAGlobalServiceGetsNoPlaceholder(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	for name, key := range map[string]string{"new": "service.cilium.io/global", "old": "io.cilium/global-service"} {
		ns.Create(kit.Service(name, "app="+name, kit.Annotation(key, "true")))
		ns.AwaitBacked(name, unbacked, "RemoteBackends")
		assertNoPodFor(t, ns, name)
	}
	ns.Annotate(named("new"), "service.cilium.io/global", "false")
	ns.AwaitBacked("new", backed, "Placeholder")
	ns.Annotate(named("old"), kit.Image, "app.invalid/own:1")
	ns.AwaitBacked("old", backed, "CreatedPod")
}
