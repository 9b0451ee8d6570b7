package wake

import (
	"context"
	"fmt"
	"reflect"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/scale"
	"servicepods.io/servicepods/internal/state"
)

// wake scales up the workload that the planner names, if any. A placeholder asks
// until it gets no error, and for some seconds in any case, since the cache may be behind.
func (h *handler) wake(ctx context.Context, from caller) error {
	var workload *state.Workload
	var namespace *state.Namespace
	h.cluster.View(from.service.Namespace, func(ix *state.Index) {
		workload, namespace = h.planner.WorkloadToWake(ix, from.service, from.pod), ix.Namespace()
	})
	switch {
	case workload == nil:
		return nil
	case !from.writes.Allow():
		return errTooMany
	}
	if err := h.confirm(ctx, from.service, namespace); err != nil {
		return err
	}

	replicas := workload.Scale.WakeReplicas
	if err := scale.Write(ctx, h.client.AppsV1(), workload, scale.Change{Replicas: &replicas}); err != nil {
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			h.warn(from, printable.Message(err.Error(), state.MessageLimit))
		}
		return errUnavailable
	}
	workloadsWoken.Inc()
	h.log.Info("Woke a workload", "namespace", workload.Namespace, "name", from.service.Name, "workload", workload.String(), "replicas", replicas)
	h.event(from.service, corev1.EventTypeNormal, eventScaledUp, fmt.Sprintf("Scaled %s to %d for a connection", workload, replicas))
	return nil
}

// confirm keeps a replica whose cache is behind from waking for a Service that has
// since been restricted, or whose policy has changed.
func (h *handler) confirm(ctx context.Context, service *state.Service, namespace *state.Namespace) error {
	liveService, err := h.client.CoreV1().Services(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return errStranger
	}
	if err != nil {
		return fmt.Errorf("reading Service %s: %w", service.Name, err)
	}
	liveNamespace, err := h.client.CoreV1().Namespaces().Get(ctx, service.Namespace, metav1.GetOptions{})
	if err != nil {
		return fmt.Errorf("reading Namespace %s: %w", service.Namespace, err)
	}
	if !state.NewService(liveService).SameButForStatus(service) || !reflect.DeepEqual(state.NewNamespace(liveNamespace), namespace) {
		return errUnavailable
	}
	return nil
}
