package main

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/kit"
)

// tenant is a namespace on a rig without a controller manager, and a client for it.
type tenant struct {
	client.Client
	rig       *rig
	namespace string
}

func (r *rig) newTenant(ctx context.Context) (tenant, error) {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "tenant-"}}
	if err := r.Client.Create(ctx, namespace); err != nil {
		return tenant{}, err
	}
	t := tenant{Client: client.NewNamespacedClient(r.Client, namespace.Name), rig: r, namespace: namespace.Name}
	return t, t.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}})
}

// headless builds a Service that needs no address: allocating one slows with
// every one in use.
func headless(name, selector string) *corev1.Service {
	service := kit.Service(name, selector)
	service.Spec.ClusterIP = corev1.ClusterIPNone
	return service
}

func webName(i int) string { return fmt.Sprintf("web-%d", i) }

// addServices creates n Services, each with a selector of its own.
func (t tenant) addServices(ctx context.Context, n int) error {
	return inParallel(ctx, n, func(ctx context.Context, i int) error {
		return t.Create(ctx, headless(webName(i), "app="+webName(i)))
	})
}

// addServicesWithPods gives each Service a bare pod of the same name, and waits
// until the controller has seen both.
func (t tenant) addServicesWithPods(ctx context.Context, n int) error {
	if err := inParallel(ctx, n, func(ctx context.Context, i int) error {
		return t.Create(ctx, kit.Pod(webName(i), "app="+webName(i)))
	}); err != nil {
		return err
	}
	if err := t.addServices(ctx, n); err != nil {
		return err
	}
	return t.awaitReason(ctx, podsNotReady, n)
}

// backedReason is a reason of the Backed condition. With no node, no pod is ever ready.
type backedReason string

const (
	podsNotReady      backedReason = "PodsNotReady"
	sharedPlaceholder backedReason = "SharedPlaceholder"
	podStarting       backedReason = "PodStarting"
	createFailed      backedReason = "CreateFailed"
	creationDisabled  backedReason = "CreationDisabled"
	disruptionBudget  backedReason = "DisruptionBudget"
)

// awaitReason waits until at least n Services show the reason.
func (t tenant) awaitReason(ctx context.Context, reason backedReason, n int) error {
	return pollController(ctx, time.Second/4, fmt.Sprintf("%d Services to show %s", n, reason), func(ctx context.Context) error {
		var services corev1.ServiceList
		if err := t.List(ctx, &services); err != nil {
			return err
		}
		showing := 0
		for _, service := range services.Items {
			backed := meta.FindStatusCondition(service.Status.Conditions, kit.Backed)
			if backed != nil && backedReason(backed.Reason) == reason {
				showing++
			}
		}
		if showing < n {
			return fmt.Errorf("%d do", showing)
		}
		return nil
	})
}

// awaitNone waits until the namespace has no object of the list's kind.
func (t tenant) awaitNone(ctx context.Context, what string, list client.ObjectList) error {
	return pollController(ctx, 25*time.Millisecond, "the "+what+" to go", func(ctx context.Context) error {
		if err := t.List(ctx, list, client.Limit(1)); err != nil || meta.LenList(list) == 0 {
			return err
		}
		return fmt.Errorf("there are still %s", what)
	})
}

// etcdPrefix is where the API server keeps one kind.
type etcdPrefix string

const (
	storedServices etcdPrefix = "/registry/services/specs/"
	storedPods     etcdPrefix = "/registry/pods/"
	storedBudgets  etcdPrefix = "/registry/poddisruptionbudgets/"
)

// erase removes the tenant's objects straight from etcd, which is quick and needs
// nothing of a controller that may have frozen.
func (t tenant) erase(ctx context.Context, kinds ...etcdPrefix) error {
	for _, kind := range kinds {
		if _, err := t.rig.etcd.Delete(ctx, string(kind)+t.namespace+"/", clientv3.WithPrefix()); err != nil {
			return err
		}
	}
	return nil
}
