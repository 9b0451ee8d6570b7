package reconciler

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"servicepods.io/servicepods/internal/listwatch"
	"servicepods.io/servicepods/internal/plan"
	"servicepods.io/servicepods/internal/scale"
	"servicepods.io/servicepods/internal/state"
)

// reconcileMarked restores a namespace's workloads, scales them down when their delay
// is over, and removes our annotations. It goes through the same stages as Reconcile.
func (r *reconciler) reconcileMarked(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var seen plan.Scalings
	var namespace *state.Namespace
	r.cluster.View(request.Namespace, func(ix *state.Index) { seen, namespace = r.planner.Marked(ix, ix), ix.Namespace() })
	if namespace == nil || len(seen) == 0 {
		r.services.forget(request)
		return reconcile.Result{}, nil
	}
	tracked := r.services.track(request, "")
	timer := &tracked.timers.marked

	due := timer.due(seen, namespace, r.clock.Now())
	if r.planner.Settings.DryRun {
		logMarkedDryRun(ctx, due.scalings, &tracked.reported)
	}
	if r.planner.Settings.DryRun || len(due.scalings) == 0 {
		return due.requeue.result(r.clock.Now()), nil
	}
	live, err := r.confirmMarked(ctx, due)
	done := result{err: err}
	if err == nil {
		due.scalings, due.confirmedAt = timer.due(live, namespace, r.clock.Now()).scalings, r.clock.Now()
		done.pods = r.writePods(ctx, due)
	}
	countMissingRight(done.err)
	return timer.record(due, done, r.clock.Now())
}

// confirmMarked plans again for the workloads that are due, from consistent reads. A
// new leader's cache may still show the Service that gave one up, or not show a restriction.
func (r *reconciler) confirmMarked(ctx context.Context, due writes) (plan.Scalings, error) {
	if len(due.scalings.With(plan.DisownReplicas)) == len(due.scalings) {
		return due.scalings, nil // each rests on its workload alone, and reads it
	}
	live, services := &state.Index{}, &state.Index{}
	live.Put(due.namespace)
	for _, one := range due.scalings {
		workload, err := scale.Read(ctx, r.apps, one.Workload)
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return nil, err
		}
		live.Put(workload)
		if workload.Scale != nil && workload.Scale.Schedule != nil {
			if err := r.listPodsOf(ctx, workload, live); err != nil {
				return nil, err
			}
		}
	}
	if err := r.confirmNamespace(ctx, due.namespace); err != nil {
		return nil, err
	}
	if _, err := listwatch.Services(r.client, due.namespace.Name).List(ctx, "", services.Put); err != nil {
		return nil, err
	}
	return r.planner.Marked(live, services), nil
}
