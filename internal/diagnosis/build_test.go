package diagnosis

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"servicepods.io/servicepods/internal/labelset"
	"servicepods.io/servicepods/internal/state"
)

// These build the rows of the tables, as API objects. Unless a row says otherwise,
// the Service is "front" and selects app=web, and pods have that label.

type objects = []runtime.Object

func diagnose(service *corev1.Service, around objects) Diagnosis {
	ix, ready := &state.Index{}, NoEndpoint
	for _, object := range around {
		record := state.NewRecord(object)
		if pod, ok := record.(*state.Pod); ok && pod.Ready {
			ready = PodEndpoint
		}
		ix.Put(record)
	}
	record := state.NewService(service)
	return Of(ix, record, ready).WithRemarks(PortRemarks(ix, record))
}

func selecting(selector labelset.Set, targets ...string) *corev1.Service {
	s := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "front"}, Spec: corev1.ServiceSpec{Selector: selector.Map()}}
	for _, target := range targets {
		s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Port: 80, TargetPort: intstr.Parse(target)})
	}
	return s
}

func front(targets ...string) *corev1.Service { return selecting("app=web", targets...) }

func saying(reason Reason, message string) *corev1.Service {
	s := front()
	s.Status.Conditions = []metav1.Condition{{Type: "servicepods.io/Serving", Status: metav1.ConditionFalse, Reason: string(reason), Message: message}}
	return s
}

type podOption func(*corev1.Pod)

// pod is running, and is not ready.
func pod(name string, options ...podOption) *corev1.Pod {
	p := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": "web"}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app"}}},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{Name: "app", Image: "web:1"}}},
	}
	for _, option := range options {
		option(p)
	}
	return p
}

func ready(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	p.Status.ContainerStatuses[0].Ready = true
}

func unschedulable(p *corev1.Pod) {
	p.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: "0/3 nodes are available"},
	}}
}

func pending(p *corev1.Pod)     { p.Status = corev1.PodStatus{Phase: corev1.PodPending} }
func evicted(p *corev1.Pod)     { p.Status.Phase = corev1.PodFailed }
func terminating(p *corev1.Pod) { p.DeletionTimestamp = &metav1.Time{Time: restart} }

func labelled(labels labelset.Set) podOption { return func(p *corev1.Pod) { p.Labels = labels.Map() } }

func declaring(name string, protocol corev1.Protocol) podOption {
	return func(p *corev1.Pod) {
		p.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: name, Protocol: protocol}}
	}
}

func waiting(reason, message string) podOption {
	return func(p *corev1.Pod) {
		p.Status.ContainerStatuses[0].State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: message}}
	}
}

// restart is when a container that has crashed runs again. Its last run took 30 s.
var restart = time.Unix(1000, 0)

func exit(code int32, reason string) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: reason, Message: "password=secret", StartedAt: metav1.Unix(900, 0), FinishedAt: metav1.Unix(930, 0),
	}}
}

func exited(code int32, reason string) podOption {
	return func(p *corev1.Pod) { p.Status.ContainerStatuses[0].State = exit(code, reason) }
}

func backingOff(code int32, reason string) podOption {
	return func(p *corev1.Pod) {
		waiting("CrashLoopBackOff", "back-off 20s")(p)
		p.Status.ContainerStatuses[0].LastTerminationState = exit(code, reason)
	}
}

func restarted(p *corev1.Pod) {
	c := &p.Status.ContainerStatuses[0]
	c.State, c.LastTerminationState = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(restart)}}, exit(1, "Error")
}

// inInit makes what the options before it did to the container true of an init container.
func inInit(p *corev1.Pod) {
	p.Spec.InitContainers, p.Spec.Containers = p.Spec.Containers, []corev1.Container{{Name: "app"}}
	p.Spec.InitContainers[0].Name = "migrate"
	p.Status.Phase, p.Status.InitContainerStatuses = corev1.PodPending, p.Status.ContainerStatuses
	p.Status.InitContainerStatuses[0].Name, p.Status.ContainerStatuses = "migrate", []corev1.ContainerStatus{{Name: "app"}}
	waiting("PodInitializing", "")(p)
}

func sidecar(p *corev1.Pod) {
	p.Spec.InitContainers[0].RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
}

func longLived(p *corev1.Pod) {
	p.Status.ContainerStatuses[0].LastTerminationState.Terminated.StartedAt = metav1.Unix(1, 0)
}

func template(labels labelset.Set) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels.Map()}}
}

func deployment(name string, labels labelset.Set, replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{Replicas: &replicas, Template: template(labels)}}
}

func refused(message string) *appsv1.Deployment {
	d := deployment("web", "app=web", 1)
	d.Status.Conditions = []appsv1.DeploymentCondition{{Type: "ReplicaFailure", Status: "True", Reason: "FailedCreate", Message: message}}
	return d
}

func controlledBy(kind string) []metav1.OwnerReference {
	return []metav1.OwnerReference{{Kind: kind, Name: "web", Controller: new(true)}}
}

func replicaSetOfWeb(labels labelset.Set, replicas int32) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "a-7d9", OwnerReferences: controlledBy("Deployment")},
		Spec:       appsv1.ReplicaSetSpec{Replicas: &replicas, Template: template(labels)},
	}
}

// rollout is the ReplicaSet of an Argo Rollout.
func rollout(replicas int32) *appsv1.ReplicaSet {
	set := replicaSetOfWeb("app=web", replicas)
	set.OwnerReferences = controlledBy("Rollout")
	return set
}

func statefulSet(status appsv1.StatefulSetStatus) *appsv1.StatefulSet {
	return &appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{Template: template("app=web")}, Status: status}
}
