package main

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"servicepods.io/servicepods/test/kit"
)

//go:embed pod.yaml
var podYAML []byte

// fixture is a cluster in use: every Service has a Deployment, its ReplicaSet, their
// ready pods and an EndpointSlice.
type fixture struct {
	services, perNamespace, podsEach int
	// pod has been through the API server, for its defaults and managed fields.
	pod *corev1.Pod
}

func (f *fixture) pods() int { return f.services * f.podsEach }

func (f *fixture) namespace(service int) string {
	return fmt.Sprintf("team-%d", service/f.perNamespace)
}

// selector has one label of its own, and one that every Service shares.
func selector(service int) string {
	return fmt.Sprintf("app.kubernetes.io/instance=shop,app.kubernetes.io/name=%s", appName(service))
}

func appName(service int) string { return fmt.Sprintf("checkout-%d", service) }

// load creates the Services through the API, and writes the rest straight to
// etcd as the API server would have, which is some twenty times as fast.
func (f *fixture) load(ctx context.Context, r *rig) error {
	if err := inParallel(ctx, (f.services+f.perNamespace-1)/f.perNamespace, func(ctx context.Context, i int) error {
		return r.createNamespace(ctx, f.namespace(i*f.perNamespace))
	}); err != nil {
		return err
	}
	if err := f.admitPod(ctx, r); err != nil {
		return err
	}
	// Services first, while the API server's heap is small and its requests quick.
	if err := inParallel(ctx, f.services, func(ctx context.Context, i int) error {
		service := kit.Service(appName(i), selector(i))
		service.Namespace, service.Labels = f.namespace(i), f.labels(i)
		return r.Client.Create(ctx, service)
	}); err != nil {
		return err
	}
	return inParallel(ctx, f.services, func(ctx context.Context, i int) error {
		objects := []client.Object{f.deployment(i), f.replicaSet(i), f.slice(appName(i), i*f.podsEach, f.podsEach)}
		for member := range f.podsEach {
			objects = append(objects, f.newPod(i*f.podsEach+member, true))
		}
		return r.store(ctx, objects...)
	})
}

func (f *fixture) admitPod(ctx context.Context, r *rig) error {
	f.pod = &corev1.Pod{}
	if err := yaml.UnmarshalStrict(podYAML, f.pod); err != nil {
		return err
	}
	status := f.pod.Status
	f.pod.Namespace = f.namespace(0)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: f.pod.Namespace, Name: "default"}}
	if err := errors.Join(r.Client.Create(ctx, account), r.Client.Create(ctx, f.pod, client.FieldOwner("kube-controller-manager"))); err != nil {
		return err
	}
	status.QOSClass = f.pod.Status.QOSClass
	f.pod.Status = status
	if err := r.Client.Status().Update(ctx, f.pod, client.FieldOwner("kubelet")); err != nil {
		return err
	}
	return r.Client.Delete(ctx, f.pod.DeepCopy(), client.GracePeriodSeconds(0))
}

func (f *fixture) labels(service int) map[string]string {
	labels := maps.Clone(f.pod.Labels)
	maps.Copy(labels, kit.Labels(selector(service)))
	labels[appsv1.DefaultDeploymentUniqueLabelKey] = fmt.Sprintf("7d9f%06x", service)
	return labels
}

func (f *fixture) meta(service int, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: f.namespace(service), Name: name, UID: uuid.NewUUID(), CreationTimestamp: f.pod.CreationTimestamp, Labels: f.labels(service)}
}

func replicaSetName(service int) string { return fmt.Sprintf("%s-7d9f%06x", appName(service), service) }

func (f *fixture) podName(n int) string {
	return fmt.Sprintf("%s-%05x", replicaSetName(n/f.podsEach), n%f.podsEach)
}

func fixedUID(group, n int) types.UID {
	return types.UID(fmt.Sprintf("%08x-0000-4000-8000-%012x", group, n))
}

func podIP(n int) string {
	return netip.AddrFrom4([4]byte{10, 128 + byte(n>>16), byte(n >> 8), byte(n)}).String()
}

func nodeName(n int) string { return fmt.Sprintf("worker-%d.eu-west.example.internal", n%5000) }

func (f *fixture) newPod(n int, ready bool) *corev1.Pod {
	pod, service := f.pod.DeepCopy(), n/f.podsEach
	meta := f.meta(service, f.podName(n))
	meta.UID, meta.Annotations, meta.ManagedFields = fixedUID(1, n), pod.Annotations, pod.ManagedFields
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: replicaSetName(service), UID: fixedUID(2, service), Controller: new(true)}}
	if n%3 == 0 { // labels of its own, as a StatefulSet gives
		meta.Labels[appsv1.StatefulSetPodNameLabel], meta.Labels[appsv1.PodIndexLabel] = meta.Name, fmt.Sprint(n%f.podsEach)
	}
	pod.ObjectMeta, pod.Spec.NodeName = meta, nodeName(n)
	pod.Status.PodIP, pod.Status.PodIPs = podIP(n), []corev1.PodIP{{IP: podIP(n)}}
	for i, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady && !ready {
			pod.Status.Conditions[i].Status = corev1.ConditionFalse
		}
	}
	return pod
}

func (f *fixture) deployment(service int) *appsv1.Deployment {
	meta, set := f.meta(service, appName(service)), f.replicaSet(service).Spec
	meta.UID = fixedUID(3, service)
	delete(set.Template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return &appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: set.Replicas, Selector: set.Selector, Template: set.Template}}
}

func (f *fixture) replicaSet(service int) *appsv1.ReplicaSet {
	meta := f.meta(service, replicaSetName(service))
	meta.UID = fixedUID(2, service)
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "Deployment", Name: appName(service), UID: fixedUID(3, service), Controller: new(true)}}
	return &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{
		Replicas: new(int32(f.podsEach)),
		Selector: &metav1.LabelSelector{MatchLabels: kit.Labels(selector(service))},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: meta.Labels, Annotations: f.pod.Annotations}, Spec: f.pod.Spec},
	}}
}

// slice gives a Service the endpoints of count pods, from the first on.
func (f *fixture) slice(service string, first, count int) *discoveryv1.EndpointSlice {
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  f.meta(first/f.podsEach, fmt.Sprintf("%s-%05x", service, first)),
		AddressType: discoveryv1.AddressTypeIPv4,
		Ports:       []discoveryv1.EndpointPort{{Name: new("http"), Port: new(int32(8080)), Protocol: new(corev1.ProtocolTCP)}},
	}
	slice.Labels[discoveryv1.LabelServiceName] = service
	slice.Labels[discoveryv1.LabelManagedBy] = "endpointslice-controller.k8s.io"
	for n := first; n < first+count; n++ {
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{
			Addresses: []string{podIP(n)}, NodeName: new(nodeName(n)), Zone: new("eu-west-1a"),
			Conditions: discoveryv1.EndpointConditions{Ready: new(true), Serving: new(true), Terminating: new(false)},
			TargetRef:  &corev1.ObjectReference{Kind: "Pod", Namespace: slice.Namespace, Name: f.podName(n), UID: fixedUID(1, n)},
		})
	}
	return slice
}

// store writes objects to etcd in one transaction.
func (r *rig) store(ctx context.Context, objects ...client.Object) error {
	puts := make([]clientv3.Op, len(objects))
	for i, object := range objects {
		kind, err := apiutil.GVKForObject(object, scheme.Scheme)
		if err != nil {
			return err
		}
		object.GetObjectKind().SetGroupVersionKind(kind)
		var encoded bytes.Buffer
		if err := protobuf.NewSerializer(scheme.Scheme, scheme.Scheme).Encode(object, &encoded); err != nil {
			return err
		}
		puts[i] = clientv3.OpPut(fmt.Sprintf("/registry/%ss/%s/%s", strings.ToLower(kind.Kind), object.GetNamespace(), object.GetName()), encoded.String())
	}
	_, err := r.etcd.Txn(ctx).Then(puts...).Commit()
	return err
}
