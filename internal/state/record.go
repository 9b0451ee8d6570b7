// Package state holds what the planner reads: small records of API objects,
// indexed by namespace so that selectors and pods find each other without a
// scan. It does no I/O. A record is never changed once it is in an Index.
package state

import (
	"reflect"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Kind is the API kind that a record stands for.
type Kind string

// The kinds that the planner reads.
const (
	KindNamespace             Kind = "Namespace"
	KindService               Kind = "Service"
	KindPod                   Kind = "Pod"
	KindSlice                 Kind = "EndpointSlice"
	KindDeployment            Kind = "Deployment"
	KindReplicationController Kind = "ReplicationController"
	KindJob                   Kind = "Job"
	KindCronJob               Kind = "CronJob"
	KindReplicaSet            Kind = "ReplicaSet"
	KindStatefulSet           Kind = "StatefulSet"
	KindDaemonSet             Kind = "DaemonSet"
	KindBudget                Kind = "PodDisruptionBudget"
	KindTemplate              Kind = "PodTemplate"
	KindNetworkPolicy         Kind = "NetworkPolicy"
	KindBinding               Kind = "RoleBinding"
)

// ForKubectl names an object of this kind as kubectl takes it: deployment/web.
func (k Kind) ForKubectl(name string) string { return strings.ToLower(string(k)) + "/" + name }

// Plural names objects of this kind in a sentence.
func (k Kind) Plural() string {
	if k == KindNetworkPolicy {
		return "NetworkPolicies"
	}
	return string(k) + "s"
}

// Key identifies a record. A Namespace record lives in its own namespace.
type Key struct {
	Kind      Kind
	Namespace string
	Name      string
}

// Record is the part of an API object that the planner reads.
type Record interface {
	Key() Key
}

// NewRecord returns the record of an API object, or nil for a kind that the
// planner does not read.
func NewRecord(object runtime.Object) Record {
	switch o := object.(type) {
	case *corev1.Namespace:
		return NewNamespace(o)
	case *corev1.Service:
		return NewService(o)
	case *corev1.Pod:
		return NewPod(o)
	case *corev1.PodTemplate:
		return newTemplate(o)
	case *discoveryv1.EndpointSlice:
		return NewSlice(o)
	case *appsv1.Deployment:
		return newDeployment(o)
	case *appsv1.ReplicaSet:
		return newReplicaSet(o)
	case *corev1.ReplicationController:
		return newReplicationController(o)
	case *appsv1.StatefulSet:
		return newStatefulSet(o)
	case *appsv1.DaemonSet:
		return newDaemonSet(o)
	case *batchv1.Job:
		return newJob(o)
	case *batchv1.CronJob:
		return newCronJob(o)
	case *policyv1.PodDisruptionBudget:
		return newBudget(o)
	case *networkingv1.NetworkPolicy:
		return newNetworkPolicy(o)
	case *rbacv1.RoleBinding:
		return NewBinding(o)
	}
	return nil
}

// Equivalent reports whether no plan can tell two records apart. Most changes
// to pods and workloads are of that sort.
func Equivalent(a, b Record) bool {
	if first, ok := a.(*Workload); ok {
		second, alsoOK := b.(*Workload)
		return alsoOK && reflect.DeepEqual(first.unversioned(), second.unversioned())
	}
	first, ok := a.(*Pod)
	second, alsoOK := b.(*Pod)
	if !ok || !alsoOK {
		return reflect.DeepEqual(a, b)
	}
	sameVersion := *first
	sameVersion.ResourceVersion = second.ResourceVersion
	return reflect.DeepEqual(&sameVersion, second)
}
