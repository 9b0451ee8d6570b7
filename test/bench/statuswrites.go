package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"servicepods.io/servicepods/test/cluster"
	"servicepods.io/servicepods/test/kit"
)

// benchStatusWrites counts what it takes from one apply of a Service and its Deployment
// until that is ready, with the default flags.
func benchStatusWrites(ctx context.Context, _ size, out *report) error {
	r, err := startRig(ctx, true)
	if err != nil {
		return err
	}
	defer r.Stop()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "worker"}}
	if err := errors.Join(r.install(ctx), r.Client.Create(ctx, node)); err != nil {
		return err
	}
	if _, err := r.startReadyController(ctx, cluster.ControllerOptions{}); err != nil {
		return err
	}
	var writes series
	for range rounds {
		n, err := r.countStatusWrites(ctx, node.Name)
		if err != nil {
			return err
		}
		writes = append(writes, float64(n))
	}
	out.state("Status writes for a Service, from its creation to a ready Deployment", writes, "", 3)
	return nil
}

func (r *rig) countStatusWrites(ctx context.Context, node string) (int, error) {
	const replicas = 3
	namespace, err := r.newNamespace(ctx, parent{})
	if err != nil {
		return 0, err
	}
	services, err := r.Client.Watch(ctx, &corev1.ServiceList{}, client.InNamespace(namespace))
	if err != nil {
		return 0, err
	}
	defer services.Stop()
	c, deployment := client.NewNamespacedClient(r.Client, namespace), kit.Deployment("web", "app=web", replicas)
	deployment.Spec.Template.Spec.NodeName = node
	if err := errors.Join(c.Create(ctx, kit.Service("web", "app=web")), c.Create(ctx, deployment)); err != nil {
		return 0, err
	}

	// Each stage is slow enough to be written, and the pods pass it one after another.
	for _, ready := range []corev1.ConditionStatus{corev1.ConditionFalse, corev1.ConditionTrue} {
		var pods corev1.PodList
		time.Sleep(2 * time.Second)
		if err := c.List(ctx, &pods); err != nil || len(pods.Items) != replicas {
			return 0, errors.Join(err, fmt.Errorf("there are %d pods", len(pods.Items)))
		}
		for i, pod := range pods.Items {
			time.Sleep(2 * time.Second)
			pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, PodIP: podIP(i), Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: ready}}}
			if err := c.Status().Update(ctx, &pod); err != nil {
				return 0, err
			}
		}
	}
	if err := errors.Join(r.awaitQuiet(ctx), c.Delete(ctx, kit.Service("web", ""))); err != nil {
		return 0, err
	}

	writes := 0
	for event := range services.ResultChan() {
		service, ok := event.Object.(*corev1.Service)
		switch {
		case !ok:
		case service.DeletionTimestamp != nil && meta.IsStatusConditionTrue(service.Status.Conditions, kit.Serving):
			return writes, nil
		case event.Type == watch.Deleted:
			return 0, errors.New("the Service was never serving")
		case event.Type == watch.Modified:
			writes++
		}
	}
	return 0, errors.New("the watch of Services ended")
}
