package wake

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"servicepods.io/servicepods/internal/marks"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/printable"
	"servicepods.io/servicepods/internal/scale"
	"servicepods.io/servicepods/internal/state"
	"servicepods.io/servicepods/internal/wake/call"
)

// contestedAfter is how many recent wakes of a Service make the next one worth a warning.
const contestedAfter = 2

// wakesAtOnce is how many of one visit's writes are in flight.
const wakesAtOnce = 8

// visit starts the workloads that the planner names, if any. The cache may be behind, so
// a holder asks for as long as a visitor waits, and the leader follows up a visit that was only seen.
func (h *handler) visit(ctx context.Context, from caller, visit call.Visit) (outcome call.Outcome, err error) {
	var service *state.Service
	var namespace *state.Namespace
	var wakes plan.Actions
	cause := plan.Why{Reason: plan.Visited, Text: describe(visit)}
	h.cluster.View(from.pod.Namespace, func(ix *state.Index) {
		if held, ok := h.planner.Held(ix, visit.Service); ok && h.planner.IsBound(ix) {
			service, namespace, wakes = held.Service, ix.Namespace(), h.planner.WokenBy(held, time.Now(), cause, !visit.Seen)
		}
	})
	switch {
	case service == nil, len(wakes) == 0 && !visit.Seen && !visit.RelayFailed:
		return outcome, nil
	case !from.writes.Allow():
		return outcome, errTooMany
	case visit.RelayFailed:
		h.warn(service, eventWakeBlocked, "Connections are held in vain: the holder cannot reach the Service's ready pods; a NetworkPolicy must allow that, and they must listen on the target port")
		return outcome, h.noteVisit(ctx, from.pod, namespace, "the holder could not relay for Service "+service.Name)
	}
	if len(wakes) > 0 {
		if outcome.Scaled, err = h.wake(ctx, service, namespace, wakes); err != nil {
			return outcome, err
		}
		if i := slices.IndexFunc(wakes, func(a plan.Action) bool { return a.Sleep == nil }); i >= 0 && visit.Wakes >= contestedAfter {
			h.warn(service, eventKeepsBeingUndone, fmt.Sprintf("Something keeps scaling %s to zero after a wake, as an autoscaler or a downscaler may", wakes[i].Workload))
		}
	}
	if visit.Seen {
		err = h.noteVisit(ctx, from.pod, namespace, cause.Text)
	}
	return outcome, err
}

// wake makes the writes side by side, and fails unless one of them is accepted.
func (h *handler) wake(ctx context.Context, service *state.Service, namespace *state.Namespace, wakes plan.Actions) (scaled bool, err error) {
	if err := h.confirm(ctx, service, namespace); err != nil {
		return false, err
	}
	var writes errgroup.Group
	var accepted atomic.Bool
	writes.SetLimit(wakesAtOnce)
	for _, a := range wakes {
		writes.Go(func() error {
			switch err := scale.WriteSleep(ctx, h.client, a); {
			case err == nil:
				accepted.Store(true)
				h.reportWake(service, a)
			case !apierrors.IsConflict(err) && !apierrors.IsNotFound(err):
				h.warn(service, eventWakeBlocked, "Connections are held in vain: "+printable.Message(err.Error(), state.MessageLimit))
			}
			return nil
		})
	}
	if _ = writes.Wait(); !accepted.Load() {
		return false, errUnavailable
	}
	return true, nil
}

// noteVisit tells the leader, which may be another replica, to start the namespace's clock again.
func (h *handler) noteVisit(ctx context.Context, holder *state.Pod, namespace *state.Namespace, cause string) error {
	if namespace.Choices.SleepAfter == 0 {
		return nil
	}
	patch := scale.Annotation(marks.LastVisit, new(marks.Visit{Time: time.Now().UTC(), Cause: cause}.String())).MergePatch("")
	if _, err := h.client.CoreV1().Pods(holder.Namespace).Patch(ctx, holder.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: marks.FieldManager}); err != nil {
		return fmt.Errorf("recording a visit on pod %s: %w", holder.Name, err)
	}
	return nil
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
