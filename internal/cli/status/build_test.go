package status

import (
	"context"
	"errors"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/fake"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/internal/cli/probe"
	"servicepods.io/servicepods/internal/cli/snapshot"
	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/state"
)

// These build the rows of the tables. Everything is in namespace shop and has the label
// app=web, and the user may not read the controller's settings.

type objects = []runtime.Object

type noController struct{ client.Reader }

func (noController) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return apierrors.NewForbidden(appsv1.Resource("deployments"), "", errors.New("no"))
}

// shown returns the text of the report on one line. It probes unless check is nil.
func shown(t *testing.T, check probe.Check, all objects) string {
	t.Helper()
	reader := &snapshot.Reader{Clientset: fake.NewClientset(all...), Client: noController{}, Warn: t.Errorf, Quiet: true}
	report, err := Read(t.Context(), reader, snapshot.Scope{Namespace: "shop"})
	if err == nil && check != nil {
		err = report.Probe(t.Context(), reader, check)
	}
	var text strings.Builder
	if err := errors.Join(err, report.WriteText(&text, false)); err != nil {
		t.Fatal(err)
	}
	return strings.TrimPrefix(strings.Join(strings.Fields(text.String()), " "), "NAME STATE CAUSE ")
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "shop", Name: name, UID: types.UID(name), Labels: map[string]string{"app": "web"}}
}

func with[T any](object *T, change func(*T)) *T {
	change(object)
	return object
}

// web is a Service whose ports, from 80 up, lead to the targets.
func web(targets ...string) *corev1.Service {
	s := &corev1.Service{ObjectMeta: named("web"), Spec: corev1.ServiceSpec{Selector: map[string]string{"app": "web"}}}
	for i, target := range targets {
		s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: "p" + target, Port: 80 + int32(i), TargetPort: intstr.Parse(target)})
	}
	return s
}

func unready(name string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: named(name),
		Spec: corev1.PodSpec{Containers: []corev1.Container{{
			Name: "app", Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}, {Name: "admin", ContainerPort: 9090}},
		}}},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, PodIPs: []corev1.PodIP{{IP: "192.0.2.1"}}, ContainerStatuses: []corev1.ContainerStatus{{Name: "app"}},
		},
	}
}

func ready(name string) *corev1.Pod {
	pod := unready(name)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	return pod
}

func crashing(name string) *corev1.Pod {
	pod := unready(name)
	pod.Status.ContainerStatuses[0].State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}
	return pod
}

func placeholder() *corev1.Pod {
	pod := ready("stand-in")
	pod.Annotations = map[string]string{marks.CreatedFor: "web"}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: "web", UID: "web", Controller: new(true)}}
	pod.Spec.Containers[0].Name, pod.Spec.Containers[0].Args = state.PlaceholderContainer, []string{state.PlaceholderContainer}
	return pod
}

func endpoint(pod string) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta: named(pod),
		Endpoints:  []discoveryv1.Endpoint{{Addresses: []string{"192.0.2.1"}, TargetRef: &corev1.ObjectReference{Kind: "Pod", Name: pod}}},
	}
	slice.Labels = map[string]string{discoveryv1.LabelServiceName: "web", discoveryv1.LabelManagedBy: state.SliceController}
	return slice
}

func holderSlice() *discoveryv1.EndpointSlice {
	return with(endpoint("holder"), func(s *discoveryv1.EndpointSlice) { s.Labels[discoveryv1.LabelManagedBy] = marks.SliceManager })
}

func atZero() *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: named("web"), Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: named("").Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: named(""), Spec: unready("").Spec},
	}}
}
