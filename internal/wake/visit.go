package wake

import (
	"context"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/scale"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake/call"
)

// contestedAfter is how many recent wakes of a Service make the next one worth a warning.
const contestedAfter = 2

// visit scales up the workloads that the planner names, if any. A holder asks until the
// application is ready, and for some seconds in any case, since the cache may be behind.
func (h *handler) visit(ctx context.Context, from caller, visit call.Visit) (outcome call.Outcome, err error) {
	var service *state.Service
	var namespace *state.Namespace
	var wakes []plan.Wake
	h.cluster.View(from.pod.Namespace, func(ix *state.Index) {
		if held, ok := h.planner.Held(ix, visit.Service); ok {
			service, namespace, wakes = held.Service, ix.Namespace(), held.Wakes()
		}
	})
	switch {
	case service != nil && visit.RelayFailed:
		h.warn(service, eventWakeBlocked, "Connections are held in vain: the holder cannot reach the Service's ready pods; a NetworkPolicy must allow that, and they must listen on the target port")
		return outcome, nil
	case len(wakes) == 0:
		return outcome, nil
	case !from.writes.Allow():
		return outcome, errTooMany
	}
	if err := h.confirm(ctx, service, namespace); err != nil {
		return outcome, err
	}

	for _, wake := range wakes {
		switch err := scale.Write(ctx, h.client.AppsV1(), wake.Workload, scale.Change{Replicas: &wake.Replicas}); {
		case err == nil:
			outcome.Scaled = true
			h.reportWake(service, wake, visit)
		case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
			h.warn(service, eventWakeBlocked, "Connections are held in vain: "+printable.Message(err.Error(), state.MessageLimit))
		}
	}
	if !outcome.Scaled {
		return outcome, errUnavailable
	}
	if visit.Wakes >= contestedAfter {
		h.warn(service, eventKeepsBeingUndone, fmt.Sprintf("Something keeps scaling %s to zero after a wake, as an autoscaler or a downscaler may", wakes[0].Workload))
	}
	return outcome, nil
}

// confirm keeps a replica whose cache is behind from waking for a Service that has
// since been restricted, or whose policy has changed.
func (h *handler) confirm(ctx context.Context, service *state.Service, namespace *state.Namespace) error {
	liveService, err := h.client.CoreV1().Services(service.Namespace).Get(ctx, service.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return errUnavailable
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
