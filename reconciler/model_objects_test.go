package reconciler_test

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// The product sees the world only as the API objects that are made here.

const namespaceName, nodeName = "shop", "node"

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespaceName, Name: name}
}

func at(second int) metav1.Time { return metav1.Unix(int64(second), 0) }

func enabledLabel(value string) pairs {
	if value == "" {
		return nil
	}
	return pairs{keyEnabled: value}
}

func (o owner) references() []metav1.OwnerReference {
	if o == (owner{}) {
		return nil
	}
	return []metav1.OwnerReference{{Kind: o.kind, Name: o.name, UID: types.UID(o.uid), Controller: new(o.isController())}}
}

func (n namespace) object() *corev1.Namespace {
	o := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceName, UID: namespaceName, Labels: enabledLabel(n.enabled), Annotations: n.annotations}}
	if n.terminating {
		o.DeletionTimestamp = new(at(1))
	}
	return o
}

func (s *service) object() *corev1.Service {
	o := &corev1.Service{ObjectMeta: named(s.name), Spec: corev1.ServiceSpec{Selector: s.selector, Ports: []corev1.ServicePort{{Port: s.port}}}}
	o.UID, o.ResourceVersion, o.CreationTimestamp = types.UID(s.uid), strconv.Itoa(s.version), at(s.created)
	o.Labels, o.Annotations = enabledLabel(s.enabled), s.annotations
	if s.deleted != 0 {
		o.DeletionTimestamp = new(at(s.deleted))
	}
	if s.finalizer {
		o.Finalizers = append(o.Finalizers, ourFinalizer)
	}
	if s.orphaned {
		o.Finalizers = append(o.Finalizers, metav1.FinalizerOrphanDependents)
	}
	if s.held {
		o.Finalizers = append(o.Finalizers, "example.com/hold")
	}
	o.OwnerReferences = s.owner.references()
	manage := func(owns bool, second int, fields string) {
		if owns {
			o.ManagedFields = append(o.ManagedFields, metav1.ManagedFieldsEntry{Manager: "kubectl", Time: new(at(second)), FieldsV1: metav1.NewFieldsV1(fields)})
		}
	}
	manage(len(s.selector) > 0, s.selectorSet, `{"f:spec":{"f:selector":{}}}`)
	manage(true, s.typeSet, `{"f:spec":{"f:type":{}}}`)
	manage(s.copiedOriginal, s.created, `{"f:metadata":{"f:annotations":{"f:`+keyOriginal+`":{}}}}`)
	if s.externalName {
		o.Spec.Type = corev1.ServiceTypeExternalName
	}
	if s.backed != nil {
		o.Status.Conditions = []metav1.Condition{*s.backed}
	}
	if s.serving != nil {
		o.Status.Conditions = append(o.Status.Conditions, *s.serving)
	}
	if s.headless {
		o.Spec.ClusterIP = corev1.ClusterIPNone
	}
	if o.Spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}; s.dualStack {
		o.Spec.IPFamilies = append(o.Spec.IPFamilies, corev1.IPv6Protocol)
	}
	if s.yielded != "" {
		o.Status.Conditions = append(o.Status.Conditions, metav1.Condition{Type: "servicepods.io/Yielded", Message: s.yielded})
	}
	if s.swept != "" {
		o.Status.Conditions = append(o.Status.Conditions, metav1.Condition{Type: "servicepods.io/Swept", Message: s.swept})
	}
	return o
}

func (p *pod) object() *corev1.Pod {
	o := &corev1.Pod{ObjectMeta: named(p.name)}
	o.UID, o.ResourceVersion, o.CreationTimestamp = types.UID(p.uid), strconv.Itoa(p.version), at(p.created)
	o.Labels, o.Annotations, o.OwnerReferences = p.labels, p.annotations, p.owner.references()
	if p.terminating {
		o.DeletionTimestamp = new(at(p.created))
	}
	if p.request != nil {
		o.Spec = p.request.Spec
	}
	if p.isHolder() {
		// One that is starting runs, and has yet to reach the controller.
		o.Status.Phase = corev1.PodRunning
		o.Spec.NodeName, o.Status.PodIPs = nodeName, []corev1.PodIP{{IP: p.address("IPv4")}, {IP: p.address("IPv6")}}
	}
	switch p.phase {
	case ready:
		o.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	case unschedulable:
		o.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable}}
	case crashing:
		o.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
	case finished:
		o.Status.Phase = corev1.PodFailed
	}
	return o
}

func (s *slice) object(name string) *discoveryv1.EndpointSlice {
	o := &discoveryv1.EndpointSlice{ObjectMeta: named(name)}
	o.Labels = pairs{discoveryv1.LabelServiceName: s.service}
	o.Ports = []discoveryv1.EndpointPort{{Port: &s.port}}
	switch {
	case s.isOurs():
		o.Labels[discoveryv1.LabelManagedBy], o.OwnerReferences = ourManager, s.owner.references()
		o.UID, o.ResourceVersion, o.AddressType = types.UID(s.uid), strconv.Itoa(s.version), discoveryv1.AddressType(s.family)
	case !s.external:
		o.Labels[discoveryv1.LabelManagedBy] = "endpointslice-controller.k8s.io"
	}
	for _, e := range s.endpoints {
		address := discoveryv1.Endpoint{Addresses: []string{"192.0.2.1"}, Conditions: discoveryv1.EndpointConditions{Ready: &e.ready}}
		if e.pod != "" {
			address.TargetRef = &corev1.ObjectReference{Kind: "Pod", Name: e.pod}
		}
		if s.isOurs() {
			address.Addresses, address.NodeName, address.Hostname = []string{s.address}, new(nodeName), &s.hostname
		}
		o.Endpoints = append(o.Endpoints, address)
	}
	return o
}

func (w *workload) object() runtime.Object {
	pods := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: w.labels}}
	if w.templateKept {
		pods.Annotations = pairs{keyHelm: "keep"}
	}
	if w.port != 0 {
		pods.Spec.Containers = []corev1.Container{{Name: "main", Ports: []corev1.ContainerPort{{ContainerPort: w.port}}}}
	}
	selector := &metav1.LabelSelector{MatchLabels: w.labels}
	count := func(from stage) int32 {
		if w.stage >= from {
			return 1
		}
		return 0
	}
	desired, existing, ready := count(hasNoPods), count(hasUnreadyPods), count(up)
	failure := corev1.ConditionFalse
	if w.stage == refusedPods {
		failure = corev1.ConditionTrue
	}
	refusal := when(w.overQuota, "exceeded quota: pods, requested: pods=1, used: pods=1, limited: pods=1")
	meta := named(w.name)
	switch w.kind {
	case "Deployment":
		return &appsv1.Deployment{
			ObjectMeta: w.metadata(), Spec: appsv1.DeploymentSpec{Replicas: new(w.replicas), Selector: selector, Template: pods},
			Status: appsv1.DeploymentStatus{Replicas: existing, ReadyReplicas: ready, Conditions: []appsv1.DeploymentCondition{{Type: "ReplicaFailure", Status: failure, Message: refusal}}},
		}
	case "ReplicationController":
		return &corev1.ReplicationController{
			ObjectMeta: meta, Spec: corev1.ReplicationControllerSpec{Replicas: &desired, Selector: w.labels, Template: &pods},
			Status: corev1.ReplicationControllerStatus{
				Replicas: existing, ReadyReplicas: ready, Conditions: []corev1.ReplicationControllerCondition{{Type: "ReplicaFailure", Status: failure, Message: refusal}},
			},
		}
	case "StatefulSet":
		set := &appsv1.StatefulSet{
			ObjectMeta: w.metadata(), Spec: appsv1.StatefulSetSpec{Replicas: new(w.replicas), ServiceName: w.subdomain, Selector: selector, Template: pods},
			Status: appsv1.StatefulSetStatus{Replicas: existing, ReadyReplicas: ready},
		}
		w.addClaims(&set.Spec)
		return set
	case "DaemonSet":
		return &appsv1.DaemonSet{
			ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: pods},
			Status: appsv1.DaemonSetStatus{DesiredNumberScheduled: desired, CurrentNumberScheduled: existing, NumberReady: ready},
		}
	case "Job":
		meta.OwnerReferences = w.owner.references()
		return &batchv1.Job{
			ObjectMeta: meta, Spec: batchv1.JobSpec{Parallelism: &desired, Selector: selector, Template: pods},
			Status: batchv1.JobStatus{Active: existing, Ready: &ready},
		}
	case "CronJob":
		return &batchv1.CronJob{
			ObjectMeta: w.metadata(), Spec: batchv1.CronJobSpec{Suspend: new(w.replicas == 0), JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: pods}}},
		}
	}
	return &appsv1.ReplicaSet{
		ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: &desired, Selector: selector, Template: pods},
		Status: appsv1.ReplicaSetStatus{Replicas: existing, ReadyReplicas: ready, Conditions: []appsv1.ReplicaSetCondition{{Type: "ReplicaFailure", Status: failure, Message: refusal}}},
	}
}

func (b *budget) object(name string) *policyv1.PodDisruptionBudget {
	o := &policyv1.PodDisruptionBudget{ObjectMeta: named(name)}
	if b.none {
		return o
	}
	o.Spec.Selector = &metav1.LabelSelector{MatchLabels: b.selector}
	if b.unless != "" {
		o.Spec.Selector.MatchExpressions = []metav1.LabelSelectorRequirement{{Key: b.unless, Operator: metav1.LabelSelectorOpDoesNotExist}}
	}
	return o
}

func (n *networkPolicy) object(name string) *networkingv1.NetworkPolicy {
	return &networkingv1.NetworkPolicy{ObjectMeta: named(name), Spec: networkingv1.NetworkPolicySpec{PodSelector: metav1.LabelSelector{MatchLabels: n.selector}}}
}

func (t *template) object(name string) *corev1.PodTemplate {
	return &corev1.PodTemplate{ObjectMeta: named(name), Template: corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: t.labels},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: t.image}}},
	}}
}
