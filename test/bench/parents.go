package main

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// A parent is a kind of object that gets one pod, labelled app=<its name>.
type parent struct {
	name     string
	build    func(name string) client.Object
	list     client.ObjectList
	deletion metav1.DeletionPropagation
	// ownPod is the pod that the client creates itself, in a namespace that has
	// opted out. It is nil where a controller does that.
	ownPod func(owner client.Object) *corev1.Pod
}

// The places in parents.
const (
	ours = iota
	replicaSet
	// byHand is the least that Kubernetes takes for a Service and then its pod: no
	// webhook, no watch to wait for, no event and no condition.
	byHand
)

const ourName = "servicepods"

// parents all have the same pod, which is servicepods' placeholder.
type parents [3]parent

func newParents(placeholder corev1.PodSpec) parents {
	template := func(name string) corev1.PodTemplateSpec {
		return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: kit.Labels("app=" + name)}, Spec: *placeholder.DeepCopy()}
	}
	service := func(name string) client.Object { return kit.Service(name, "app="+name) }
	return parents{
		ours: {name: ourName, build: service, list: &corev1.ServiceList{}, deletion: metav1.DeletePropagationBackground},
		replicaSet: {
			name: "ReplicaSet", list: &appsv1.ReplicaSetList{}, deletion: metav1.DeletePropagationForeground,
			build: func(name string) client.Object {
				return &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.ReplicaSetSpec{
					Selector: &metav1.LabelSelector{MatchLabels: kit.Labels("app=" + name)}, Template: template(name),
				}}
			},
		},
		byHand: {
			name: "Service and pod by hand", build: service, list: &corev1.ServiceList{}, deletion: metav1.DeletePropagationBackground,
			ownPod: func(owner client.Object) *corev1.Pod {
				t := template(owner.GetName())
				t.Namespace, t.Name = owner.GetNamespace(), owner.GetName()
				t.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Service", Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}}
				return &corev1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}
			},
		},
	}
}

// placeholderSpec has servicepods create a pod, and returns its spec less what
// admission added.
func (r *rig) placeholderSpec(ctx context.Context) (corev1.PodSpec, error) {
	namespace, err := r.newNamespace(ctx, parent{})
	if err != nil {
		return corev1.PodSpec{}, err
	}
	c, pods := client.NewNamespacedClient(r.Client, namespace), &corev1.PodList{}
	if err := c.Create(ctx, kit.Service("sample", "app=sample")); err != nil {
		return corev1.PodSpec{}, err
	}
	if err := cluster.Await(ctx, "a placeholder", func(ctx context.Context) error {
		if err := c.List(ctx, pods); err != nil || len(pods.Items) > 0 {
			return err
		}
		return errors.New("there is no pod")
	}); err != nil {
		return corev1.PodSpec{}, err
	}
	spec := pods.Items[0].Spec
	spec.Tolerations, spec.Priority, spec.PreemptionPolicy, spec.ServiceAccountName, spec.DeprecatedServiceAccount = nil, nil, nil, "", ""
	return spec, nil
}

// newNamespace returns a namespace in which the parent's pods can be created.
func (r *rig) newNamespace(ctx context.Context, p parent) (string, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "bench-"}}
	if p.ownPod != nil {
		namespace.Labels = map[string]string{kit.Enabled: "false"}
	}
	if err := r.Client.Create(ctx, namespace); err != nil {
		return "", err
	}
	return namespace.Name, cluster.Await(ctx, "the default ServiceAccount", func(ctx context.Context) error {
		return r.Client.Get(ctx, client.ObjectKey{Namespace: namespace.Name, Name: "default"}, &corev1.ServiceAccount{})
	})
}

func (p parent) in(namespace, name string) client.Object {
	object := p.build(name)
	object.SetNamespace(namespace)
	return object
}

// addPod does nothing where a controller creates the pod.
func (r *rig) addPod(ctx context.Context, p parent, owner client.Object) error {
	if p.ownPod == nil {
		return nil
	}
	return r.Client.Create(ctx, p.ownPod(owner))
}

// watchBoth watches a namespace's pods, and its parents of one kind.
func (r *rig) watchBoth(ctx context.Context, p parent, namespace string) (pods, owners watch.Interface, err error) {
	if pods, err = r.Client.Watch(ctx, &corev1.PodList{}, client.InNamespace(namespace)); err != nil {
		return nil, nil, err
	}
	if owners, err = r.Client.Watch(ctx, p.list, client.InNamespace(namespace)); err != nil {
		pods.Stop()
		return nil, nil, err
	}
	return pods, owners, nil
}
