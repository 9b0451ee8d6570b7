package main

import (
	"context"
	"fmt"
	"runtime/debug"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// fillStockCache takes a kubeconfig, and caches the kinds that servicepods
// watches the way a controller does by default.
func fillStockCache(ctx context.Context, args []string) error { return fillCache(ctx, args[0], nil) }

// fillTrimmedCache does so as a careful author would: with a transform that keeps
// only what servicepods reads, and with servicepods' own pace of garbage collection.
func fillTrimmedCache(ctx context.Context, args []string) error {
	debug.SetGCPercent(10)
	return fillCache(ctx, args[0], trim)
}

// fillCache prints "synced", and later "changed" for each pod that does.
func fillCache(ctx context.Context, kubeconfig string, transform toolscache.TransformFunc) error {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	all, err := cache.New(config, cache.Options{DefaultTransform: transform})
	if err != nil {
		return err
	}
	var informer cache.Informer
	for _, kind := range []client.Object{
		&corev1.Namespace{}, &corev1.Service{}, &corev1.PodTemplate{}, &discoveryv1.EndpointSlice{}, &policyv1.PodDisruptionBudget{},
		&appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{},
		&corev1.ReplicationController{}, &batchv1.Job{}, &batchv1.CronJob{}, &corev1.Pod{},
	} {
		if informer, err = all.GetInformer(ctx, kind); err != nil {
			return err
		}
	}
	if _, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{UpdateFunc: func(old, updated any) {
		if old.(*corev1.Pod).ResourceVersion != updated.(*corev1.Pod).ResourceVersion {
			fmt.Println("changed")
		}
	}}); err != nil {
		return err
	}
	go func() {
		if all.WaitForCacheSync(ctx) {
			fmt.Println("synced")
		}
	}()
	return all.Start(ctx)
}

// trim handles the kinds that the fixture has many of. None of its annotations is one that we read.
func trim(object any) (any, error) {
	switch o := object.(type) {
	case *corev1.Pod:
		*o = corev1.Pod{ObjectMeta: trimMeta(o.ObjectMeta, o.Labels), Spec: trimPodSpec(o.Spec), Status: trimPodStatus(o.Status)}
	case *corev1.Service:
		o.ManagedFields, o.Labels = nil, nil
	case *appsv1.Deployment:
		o.ObjectMeta, o.Spec.Template = trimMeta(o.ObjectMeta, nil), trimTemplate(o.Spec.Template)
	case *appsv1.ReplicaSet:
		o.ObjectMeta, o.Spec.Template = trimMeta(o.ObjectMeta, nil), trimTemplate(o.Spec.Template)
	case *discoveryv1.EndpointSlice:
		o.ObjectMeta = trimMeta(o.ObjectMeta, map[string]string{
			discoveryv1.LabelServiceName: o.Labels[discoveryv1.LabelServiceName], discoveryv1.LabelManagedBy: o.Labels[discoveryv1.LabelManagedBy],
		})
		for i, e := range o.Endpoints {
			o.Endpoints[i] = discoveryv1.Endpoint{
				Addresses: e.Addresses, NodeName: e.NodeName, Conditions: discoveryv1.EndpointConditions{Ready: e.Conditions.Ready},
				TargetRef: &corev1.ObjectReference{Name: e.TargetRef.Name},
			}
		}
	}
	return object, nil
}

func trimMeta(m metav1.ObjectMeta, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: m.Namespace, Name: m.Name, UID: m.UID, ResourceVersion: m.ResourceVersion, Labels: labels,
		CreationTimestamp: m.CreationTimestamp, DeletionTimestamp: m.DeletionTimestamp, OwnerReferences: m.OwnerReferences,
	}
}

func trimTemplate(t corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: t.Labels}}
}

func trimPodSpec(spec corev1.PodSpec) corev1.PodSpec {
	var ports []corev1.ContainerPort
	for _, container := range spec.Containers {
		ports = append(ports, container.Ports...)
	}
	return corev1.PodSpec{Containers: []corev1.Container{{Ports: ports}}}
}

// trimPodStatus is for pods whose containers all run, which leaves nothing to read in their statuses.
func trimPodStatus(status corev1.PodStatus) corev1.PodStatus {
	trimmed := corev1.PodStatus{Phase: status.Phase}
	for _, c := range status.Conditions {
		if c.Type == corev1.PodReady {
			trimmed.Conditions = []corev1.PodCondition{{Type: c.Type, Status: c.Status}}
		}
	}
	return trimmed
}
