package reconciler

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/state"
)

// reconcileSchedules deletes a namespace's scheduled pods when their time comes,
// or takes the annotation off. It goes through the same stages as Reconcile. One
// list of the Services serves all the pods that are due.
func (r *reconciler) reconcileSchedules(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var seen plan.Schedules
	var namespace *state.Namespace
	r.cluster.View(request.Namespace, func(ix *state.Index) { seen, namespace = r.planner.Schedules(ix, ix), ix.Namespace() })
	if namespace == nil || len(seen.Pending)+len(seen.Cancel) == 0 {
		r.services.forget(request)
		return reconcile.Result{}, nil
	}
	timer := &r.services.track(request, "").timers.schedules

	due := timer.due(seen, namespace, r.clock.Now())
	if r.planner.Settings.DryRun {
		for _, verdict := range due.sweep.Delete {
			log.FromContext(ctx).Info("Dry run: would delete pod", "pod", verdict.Pod.Name, "reason", verdict.Reason)
		}
		return due.requeue.result(r.clock.Now()), nil
	}
	due, err := r.confirmSchedules(ctx, due, seen.Claimants)
	done := result{err: err}
	if err == nil {
		done.pods = r.writePods(ctx, due)
	}
	countMissingRight(done.err)
	return timer.record(seen, due, done, r.clock.Now())
}

// confirmSchedules makes the reads that a sweep does. The pods need none: each
// write names the version that was judged.
func (r *reconciler) confirmSchedules(ctx context.Context, due writes, claimants []*state.Service) (writes, error) {
	if len(due.cancel)+len(due.sweep.Delete) == 0 {
		return due, nil
	}
	if err := r.confirmNamespace(ctx, due.namespace); err != nil {
		return due, err
	}
	// A new leader's cache may still show the Service that gave the pod up.
	for _, claimant := range claimants {
		if err := r.confirmService(ctx, claimant); err != nil {
			return due, err
		}
	}
	if len(due.sweep.Delete) > 0 {
		pods, services := &state.Index{}, &state.Index{}
		if _, err := listwatch.Services(r.client, due.namespace.Name).List(ctx, "", services.Put); err != nil {
			return due, err
		}
		pods.Put(due.namespace)
		for _, verdict := range due.sweep.Delete {
			pods.Put(verdict.Pod)
		}
		live := r.planner.Schedules(pods, services)
		due.sweep.Delete, due.cancel = live.Pending, append(due.cancel, live.Cancel...)
	}
	due.confirmedAt = r.clock.Now()
	return due, nil
}
